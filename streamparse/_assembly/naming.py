"""The ids of one message's client calls. Gateways leave them out, or use one again and again."""

import re

from .._decoding import strict_json
from .._decoding.copyable import Copyable
from .._model.blocks import ToolCall
from .._model.events import Event
from .calls import CallTable
from .options import Options

ILLEGAL_IN_ID = re.compile(r"[^A-Za-z0-9_-]")
_LONGEST_STEM = 48


class Naming(Copyable):
    def __init__(self, message_id: str, calls: CallTable, options: Options) -> None:
        self.ids: set[str] = set()
        """Of this message's calls, of any kind."""
        self.given: dict[str, str] = {}
        """For each new id, the one that the wire gave, which may be empty."""
        self._message_id = message_id
        self._calls = calls
        self._options = options

    def id_for(self, given: str | None, out: list[Event]) -> str:
        """The same stream after the same history gets the same ids, so a retry does too."""
        if given and not self._is_taken(given):
            return given
        stem = given or f"call_{self._message_id}"
        new = ILLEGAL_IN_ID.sub("_", stem)[:_LONGEST_STEM].rstrip("_")
        suffix = f"_{self._calls.known_ids + len(self.ids) + 1}"
        new += suffix
        while self._is_taken(new):
            new += suffix
        if given:
            detail = f"the id {given!r} is in use, so the call is {new!r}"
            out.append(self._options.notice("repeated_call", detail))
        else:
            out.append(self._options.notice("missing_id", f"a call has no id, so it is {new!r}"))
        self.given[new] = given or ""
        return new

    def copies(self) -> dict[str, str]:
        """The calls that only repeat a waiting one under its id, each with the id of that one."""
        firsts: dict[tuple[str, str, bytes], str] = {}
        for given in set(self.given.values()):
            if (first := self._calls.get(given)) and not self._calls.is_running(given):
                firsts[_likeness(given, first)] = given
        copies = {}
        for call in self._calls.tentative:
            if self.given.get(call.id):
                original = firsts.setdefault(_likeness(self.given[call.id], call), call.id)
                if original != call.id:
                    copies[call.id] = original
        return copies

    def _is_taken(self, call_id: str) -> bool:
        return call_id in self.ids or self._calls.knows(call_id)


def _likeness(given_id: str, call: ToolCall) -> tuple[str, str, bytes]:
    return given_id, call.name, strict_json.encode([call.type, call.input, call.extra])
