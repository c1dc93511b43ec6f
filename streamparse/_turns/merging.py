"""An outbox that merges the deltas of one block or field."""

import math
from collections.abc import Iterable

from msgspec.structs import replace

from .._conversation.claim import Outbox
from .._model.events import BlockDone, Event, FieldDelta, InputDelta, TextDelta, ThinkingDelta
from .signals import Clock

Delta = TextDelta | ThinkingDelta | InputDelta | FieldDelta

MOST_CHARACTERS = 256 * 1024


class MergingOutbox(Outbox):
    def __init__(self, interval: float, now: Clock) -> None:
        super().__init__()
        self._interval, self._now = interval, now
        # With `fields=True`, raw and decoded deltas alternate, so each type merges by itself.
        self._runs: dict[type, tuple[Delta, list[str]]] = {}
        self._held_characters = 0
        self._quiet_until = -math.inf

    def put(self, events: Iterable[Event]) -> None:
        for event in events:
            if not isinstance(event, Delta):
                self.flush()
                if isinstance(event, BlockDone):  # the next block may have the same index
                    self._runs.clear()
                self.append(event)
            elif (run := self._runs.get(type(event))) and _continues(run[0], event):
                self._hold(piece_of(event), run[1])
            else:
                self.flush()
                self._runs = {
                    k: run for k, run in self._runs.items() if run[0].index == event.index
                }
                self._runs[type(event)] = event, []
                self._release(event)

    def flush(self) -> None:
        self.due, self._held_characters = math.inf, 0
        for first, pieces in self._runs.values():
            if pieces:
                key = "fragment" if isinstance(first, InputDelta) else "text"
                self._release(replace(first, **{key: "".join(pieces)}))
                pieces.clear()

    def _hold(self, piece: str, pieces: list[str]) -> None:
        pieces.append(piece)
        self.due = self._quiet_until
        self._held_characters += len(piece)
        if self._held_characters > MOST_CHARACTERS:
            self.flush()

    def _release(self, delta: Delta) -> None:
        self.append(delta)
        self._quiet_until = self._now() + self._interval


def piece_of(delta: Delta) -> str:
    return delta.fragment if isinstance(delta, InputDelta) else delta.text


def _continues(first: Delta, delta: Delta) -> bool:
    if type(first) is FieldDelta and type(delta) is FieldDelta and first.path != delta.path:
        return False
    return first.index == delta.index
