"""The chunks of one assistant message, which any number of viewers follow at their own pace.

A viewer is only a position in the log. So a slow one costs no memory, and what it has missed
reaches it as a few large deltas.
"""

from collections.abc import Callable, Iterable

from .._model.wire import JSONObject
from ..ui._chunks import Chunk, Delta
from ._replaying import breaking_off

_OUTPUTS = ("tool-output-available", "tool-output-error")


class _Streak:
    """Deltas in a row for one part."""

    def __init__(self, first: Delta) -> None:
        self.kind, self.id, self.pieces = type(first), first.id, [first.delta]


class Log:
    def __init__(self, earlier: list[Chunk]) -> None:
        self.earlier = earlier
        """What earlier HTTP responses said of the same message, as before an approval."""
        self.is_closed = False
        self.listeners: list[Callable[[], None]] = []
        self.entries: list[_Streak | JSONObject | None] = []
        self._streak: _Streak | None = None
        self._progress_at: dict[str, int] = {}

    def add(self, chunks: Iterable[Chunk]) -> None:
        for chunk in chunks:
            streak = self._streak
            if not isinstance(chunk, Delta):
                self._add_whole(chunk)
            elif streak and streak.id == chunk.id and streak.kind is type(chunk):
                streak.pieces.append(chunk.delta)
            else:
                self._streak = _Streak(chunk)
                self.entries.append(self._streak)
        for listener in self.listeners:
            listener()

    def close(self, last: Iterable[Chunk] = ()) -> None:
        self.is_closed = True
        self.add(last)

    def break_off(self, why: str) -> None:
        self.close(breaking_off(self.earlier + self.merged(), why))

    def merged(self) -> list[Chunk]:
        return Cursor(self).read()

    def _add_whole(self, chunk: JSONObject) -> None:
        if chunk["type"] in _OUTPUTS:  # it replaces the call's progress, so that is not kept
            if (earlier := self._progress_at.pop(chunk["toolCallId"], None)) is not None:
                self.entries[earlier] = None
            if chunk.get("preliminary"):
                self._progress_at[chunk["toolCallId"]] = len(self.entries)
        self._streak = None
        self.entries.append(chunk)


class Cursor:
    def __init__(self, log: Log) -> None:
        self._entries = log.entries
        self._next = 0
        self._streak: _Streak | None = None
        """The last entry that was read, if it may have grown since."""
        self._pieces_read = 0

    def read(self) -> list[Chunk]:
        """All that is new, with each streak of deltas as one."""
        out: list[Chunk] = []
        while True:
            if (streak := self._streak) and (new := streak.pieces[self._pieces_read :]):
                out.append(streak.kind(streak.id, "".join(new)))
                self._pieces_read += len(new)
            if self._next == len(self._entries):
                return out
            entry, self._next = self._entries[self._next], self._next + 1
            self._streak, self._pieces_read = entry if isinstance(entry, _Streak) else None, 0
            if isinstance(entry, dict):
                out.append(entry)
