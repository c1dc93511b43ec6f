"""The table of open calls. It belongs to the conversation, so it outlives every response."""

from collections.abc import Iterable
from itertools import groupby, islice
from typing import Literal

from msgspec import Struct

from .._model.blocks import ToolCall, ToolResult, block_from_wire
from .._model.errors import LimitError
from .._model.wire import JSONObject, answered_id, call_kind, objects_in, plain, without_voided


class _Entry(Struct, gc=False):
    call: ToolCall
    age: int
    state: Literal["tentative", "waiting", "running", "held"]


class CallTable:
    """What a response does to the table is tentative until `commit`; `roll_back` undoes it."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._opened = 0
        self._entries: dict[str, _Entry] = {}
        self._tentative: dict[str, _Entry] = {}
        self._to_restore: list[_Entry] = []
        self._used_ids: set[str] | None = None

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def pending(self) -> list[ToolCall]:
        return [entry.call for entry in self._entries.values()]

    @property
    def to_run(self) -> list[ToolCall]:
        waiting = (entry.call for entry in self._entries.values() if entry.state == "waiting")
        return [call for call in waiting if call.kind == "client"]

    @property
    def held(self) -> list[ToolCall]:
        """The client calls from before a break, which wait to hear how the resumed turn ends."""
        return [entry.call for entry in self._entries.values() if entry.state == "held"]

    @property
    def tentative(self) -> list[ToolCall]:
        """The open calls that the current response made."""
        return [entry.call for entry in self._tentative.values()]

    @property
    def known_ids(self) -> int:
        """How many ids there were before the current response."""
        return len(self._used_ids or ()) or len(self._entries) - len(self._tentative)

    def remember_ids(self) -> None:
        """From now on an id stays taken after its call has closed, as it does in a history."""
        self._used_ids = set()

    def knows(self, call_id: str) -> bool:
        return call_id in self._entries or call_id in (self._used_ids or ())

    def latest_ids(self, most: int) -> list[str]:
        return [*islice(reversed(self._entries), most)][::-1]

    def get(self, call_id: str) -> ToolCall | None:
        entry = self._entries.get(call_id)
        return entry.call if entry else None

    def is_tentative(self, call_id: str) -> bool:
        return call_id in self._tentative

    def is_running(self, call_id: str) -> bool:
        entry = self._entries.get(call_id)
        return entry is not None and entry.state == "running"

    def check_room(self) -> None:
        if len(self._entries) >= self._limit:
            raise LimitError(f"more calls are open than Limits.open_calls ({self._limit:,})")

    def open(self, call: ToolCall) -> None:
        if call.id in self._entries:
            self.close(call.id)
        self._opened += 1
        entry = _Entry(call, self._opened, "tentative")
        self._entries[call.id] = self._tentative[call.id] = entry

    def close(self, call_id: str) -> ToolCall | None:
        """Take a call out on the word of the current response, which may yet fail."""
        entry = self._entries.pop(call_id, None)
        if entry is None:
            return None
        if self._tentative.pop(call_id, None) is None:
            self._to_restore.append(entry)
        return entry.call

    def remove(self, call_id: str) -> None:
        """Take a call out for good."""
        self._entries.pop(call_id, None)
        self._tentative.pop(call_id, None)

    def answer(self, result: ToolResult) -> None:
        """Apply a result that no response carries, and so no failure takes back."""
        if not result.is_running:
            self.remove(result.tool_use_id)
        elif entry := self._entries.get(result.tool_use_id):
            entry.state = "running"

    def hold(self, calls: list[ToolCall], is_held: bool = True) -> None:
        for call in calls:
            self._entries[call.id].state = "held" if is_held else "waiting"

    def commit(self, used_ids: Iterable[str] = ()) -> None:
        """`used_ids` are of the calls, open or not, that join the history."""
        if self._used_ids is not None:
            self._used_ids.update(used_ids)
        for entry in self._tentative.values():
            if entry.state == "tentative":
                entry.state = "waiting"
        self._tentative.clear()
        self._to_restore.clear()

    def roll_back(self) -> list[ToolCall]:
        """Undo the current response, and return the calls that it had left open."""
        dropped = self.tentative
        for call in dropped:
            self.remove(call.id)
        if self._to_restore:
            entries = sorted([*self._entries.values(), *self._to_restore], key=lambda e: e.age)
            self._entries = {entry.call.id: entry for entry in entries}
            self._to_restore.clear()
        return dropped

    def load(self, messages: list[JSONObject]) -> None:
        """Open the calls that a request's `messages` leave unanswered."""
        used_ids: list[str] = []
        for _, turn in groupby(messages, key=lambda message: message.get("role")):
            blocks = [block for message in turn for block in objects_in(message.get("content"))]
            used_ids += [wire["id"] for wire in blocks if call_kind(wire)]
            for wire in without_voided(blocks):
                is_paired = call_kind(wire) or answered_id(wire)
                block = block_from_wire(plain(wire)) if is_paired else None
                if isinstance(block, ToolCall):
                    self.open(block)
                elif isinstance(block, ToolResult):
                    self.answer(block)
        self.commit(used_ids)
