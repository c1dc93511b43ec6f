"""The saved form of a conversation. Every release must open what earlier releases saved.

These structs are the format, and nothing else uses them. A change to their fields needs a new
version, a migration here, and a file in `fixtures/`.
"""

import json
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from .._assembly.assembler import Assembler
from .._assembly.options import ParserOptions
from .._decoding import strict_json
from .._model.blocks import ToolCall, block_from_wire
from .._model.limits import Limits
from .._model.message import Message, message_from_wire
from .._model.wire import JSONObject, answered_id
from .client_options import client_objects, from_saved, to_saved
from .given import in_valid_unicode
from .history import History
from .ledger import Ledger
from .saved_v1 import from_version_1
from .settings import Settings, given_keys
from .states import Permit, Permits

FORMAT = "streamparse.conversation"
VERSION = 2
_DAMAGE = ValueError, LookupError, TypeError, AttributeError, RecursionError, ImportError


class SavedResponse(Struct):
    message: JSONObject
    """As the API spells it."""
    raw_inputs: dict[int, str]
    """The text of each cut or invalid input, by the position of its block."""
    cut: bool
    request_id: str | None

    @classmethod
    def of(cls, message: Message) -> "SavedResponse":
        raw_inputs = {
            position: block.raw_input
            for position, block in enumerate(message.content)
            if isinstance(block, ToolCall) and block.raw_input is not None
        }
        return cls(message.to_dict(), raw_inputs, message.cut, message.request_id)

    def to_message(self) -> Message:
        head = self.message.copy()
        blocks = [block_from_wire(wire) for wire in head.pop("content")]
        for position, text in self.raw_inputs.items():
            blocks[position] = replace(blocks[position], raw_input=text)
        return message_from_wire(head, tuple(blocks), self.cut, self.request_id)


class SavedLimits(Struct):
    event_bytes: int
    message_bytes: int
    blocks: int
    open_calls: int


class Saved(Struct, kw_only=True):
    format: str = FORMAT
    version: int = VERSION
    request: JSONObject
    """Without its messages."""
    changes: JSONObject
    """What the next request has in place of the values in `request`."""
    container_id: str | None
    messages: list[JSONObject]
    for_claude: bool | None
    """Whether `messages` keep Claude's rules or another server's. None if they may keep neither."""
    results: dict[str, JSONObject]
    """First results that are not in `messages` yet, by call id."""
    updates: dict[str, JSONObject]
    """The same for later results of running calls."""
    permits: dict[str, Literal["deferred", "approved", "started", "elsewhere"]]
    responses: list[SavedResponse]
    end_reason: str | None
    fields: bool
    strict: bool
    limits: SavedLimits

    def parser_options(self) -> ParserOptions:
        limits = Limits(**asdict(self.limits))
        return {"fields": self.fields, "strict": self.strict, "limits": limits}

    def to_ledger(self, assembler: Assembler) -> Ledger:
        objects = client_objects(self.request)
        request = given_keys(self.request, leave_out=objects)
        settings = Settings(request, self.changes, self.container_id, objects)
        history = History(self.messages, self.results, self.updates)
        responses = [response.to_message() for response in self.responses]
        ledger = Ledger(assembler, settings, history, responses, self.for_claude)
        ledger.set_end_reason(self.end_reason)
        waiting = {call.id for call in assembler.calls.held + assembler.calls.to_run}
        ledger.permits = Permits({id: Permit(p) for id, p in self.permits.items() if id in waiting})
        ledger.abort()  # nobody here runs the calls that had started
        assembler.earlier_message = ledger.responses[-1] if ledger.responses else None
        return ledger


def dump(ledger: Ledger) -> str:
    settings, history, options = ledger.settings, ledger.history, ledger.assembler.options
    responses, arriving = ledger.responses, ledger.assembler.response
    if arriving.is_inside_message and (message := arriving.message):
        responses = [*responses, replace(message, cut=True)]
    permits: Any = {id: p.value for id, p in ledger.permits.given.items() if p is not Permit.FREE}
    state = Saved(
        request=settings.request | to_saved(settings.objects),
        changes=settings.changes,
        container_id=settings.container_id,
        messages=history.messages,
        for_claude=history.for_claude,
        results=history.results,
        updates=history.updates,
        permits=permits,
        responses=[SavedResponse.of(message) for message in responses],
        end_reason=ledger.end_reason,
        fields=options.fields,
        strict=options.strict,
        limits=msgspec.convert(options.limits, SavedLimits, from_attributes=True),
    )
    small = msgspec.to_builtins(replace(state, messages=[]))
    return strict_json.encode(small | {"messages": state.messages}).decode()


def load(state: Any) -> Saved:
    try:
        text = state if isinstance(state, (str, bytes)) else strict_json.encode(state)
        document = in_valid_unicode(json.loads(text))  # it may nest deeper than a stream may
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise ValueError("it does not come from Conversation.state()")
        if (version := document.get("version")) == 1:
            document = from_version_1(document)
        elif version != VERSION:
            raise ValueError(
                f"it has version {version!r}, and this release reads up to {VERSION}: upgrade"
            )
        saved = msgspec.convert(document, Saved, str_keys=True)
        saved.request |= from_saved(client_objects(saved.request))
        for response in saved.responses:
            response.to_message()
        for call_id, result in [*saved.results.items(), *saved.updates.items()]:
            if (result.get("type"), answered_id(result)) != ("tool_result", call_id):
                raise ValueError(f"what it has for the call {call_id!r} is not that call's result")
    except _DAMAGE as error:
        why = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"cannot restore this conversation: {why}") from None
    return saved
