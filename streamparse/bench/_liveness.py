"""Whether a response's text reaches the consumer as it arrives."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import accumulate
from typing import Any

from .._model.errors import excerpt
from ._workloads import by_event

_DATA = re.compile(rb"^data:(.*)", re.MULTILINE)
_DEEPEST = 8
# An event's other strings may match the text by chance, so a few readings stay open.
_READINGS = 8


class Watch:
    """Follows one reading of `chunks`: how many were handed over, and how much text came back."""

    def __init__(self, chunks: list[bytes]) -> None:
        self._text, self._block_starts, ends, lengths = _text_in(b"".join(chunks))
        sizes = accumulate(map(len, chunks), initial=0)
        self._due = [lengths[bisect_right(ends, size)] for size in sizes]
        self._handed = 0
        self._reached = [0]  # offsets in the text, in rising order
        self._late: tuple[int, int] | None = None

    @property
    def is_waiting(self) -> bool:
        """Text has arrived and is not delivered, and none was late so far."""
        return not self._late and self._reached[-1] < self._due[self._handed]

    def next_chunk(self) -> None:
        """The contestant gets another chunk, or learns that there is none."""
        if self.is_waiting:
            self._late = self._handed, self._reached[-1]
        self._handed = min(self._handed + 1, len(self._due) - 1)

    def on_event(self, event: object) -> None:
        """Some string in an event may be the next piece, or the block's or all the text so far."""
        if self._reached[-1] == len(self._text):
            return
        for string in _strings(event, set()):
            block = self._block_starts[bisect_right(self._block_starts, self._reached[-1]) - 1]
            starts = {0, block, *self._reached}
            if ends := {at + len(string) for at in starts if self._text.startswith(string, at)}:
                self._reached = sorted(ends.union(self._reached))[-_READINGS:]

    def fault(self) -> str | None:
        """Ask when the contestant has returned."""
        self.next_chunk()
        if not self._late:
            return None
        chunk, at = self._late
        due = self._due[chunk]
        text = f"the text {excerpt(self._text[at:due], 24)} of chunk {chunk}"
        if self._reached[-1] < due:
            return f"no event held {text}"
        return f"{text} was delivered only after the next read"


def _text_in(body: bytes) -> tuple[str, list[int], list[int], list[int]]:
    """The text; where its blocks begin; the byte at which each piece's event ends; and its length
    after no piece, one piece and so on. This leans on no contestant, ours included."""
    pieces, block_starts, ends, lengths, at = [], [0], [], [0], 0
    for frame in by_event(body):
        at += len(frame)
        if b'"text' not in frame:
            continue
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            event = json.loads(b"\n".join(_DATA.findall(frame)))
            if event["type"] == "content_block_start":
                block_starts.append(lengths[-1])
            elif isinstance(piece := event["delta"]["text"], str):
                pieces.append(piece)
                ends.append(at)
                lengths.append(lengths[-1] + len(piece))
    return "".join(pieces), block_starts, ends, lengths


def _strings(value: Any, seen: set[int], depth: int = 0) -> Iterator[str]:
    """Events have no fixed shape, so this looks through containers and objects' attributes."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, bytes):
        yield value.decode(errors="replace")
    elif value is not None and depth < _DEEPEST and id(value) not in seen:
        seen.add(id(value))
        for part in _parts(value):
            yield from _strings(part, seen, depth + 1)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return list(value.values())
    if isinstance(value, list | tuple):
        return list(value)
    slots = [name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())]
    names = [name for name in slots if not name.startswith("__")]
    attributes = getattr(value, "__dict__", {})
    if not names and not attributes:  # an extension's class may have only getters
        names = ["text", "delta"]
    return [*attributes.values(), *(getattr(value, name, None) for name in names)]
