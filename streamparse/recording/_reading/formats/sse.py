"""Raw SSE, which may hold many responses one after another."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import pairwise
from operator import itemgetter

from msgspec.structs import replace

from ...._decoding import strict_json
from ...._decoding.sse import Framer, event_too_large, read_frame
from ...._model.errors import LimitError
from ...._model.limits import Limits
from ...._model.wire import nested_text
from ..._items import Chunk, Chunks, End, Head, Item, Remark

_LONGEST_FRAME = Limits().event_bytes
_MOST_USUAL_LINES = 8
_FOREIGN_LINE = re.compile(rb"\n(?!event:|data:|\n|:|id:|retry:|\Z)(?=.*\S)")


def read(chunks: Iterable[Chunk], head: Head, keeps_chunks: bool = False) -> Iterator[Item]:
    """A new response begins where `message_start` follows `message_stop` or an error, or
    where it shows a retry: it has a new id, or follows half an event.

    An unfinished frame waits, since the next response may begin inside it. With `keeps_chunks`
    the whole of its first chunk waits too, so that chunks are cut only between responses.
    """
    yield head
    framer, waiting, has_ended, at = Framer(), _Waiting(), False, None
    id: str | None = None
    try:
        for chunk in filter(itemgetter(0), chunks):
            waiting.add(chunk)
            frames, starts, at = framer.feed(chunk.data), [], chunk.at
            for position, kind, new_id, follows_a_cut in _turning_points(frames):
                if kind == "message_start":
                    if has_ended or follows_a_cut or id not in (None, new_id):
                        starts.append(position)
                    id = new_id
                has_ended = kind != "message_start"
            yield from _strays(frames)
            if not (starts or framer.held_size):
                yield from waiting.take()
            elif frames:
                bounds = [*starts, len(frames), len(frames) + framer.held_size]
                *tails, unfinished = waiting.tails([b - a for a, b in pairwise(bounds)])
                for tail in tails:
                    yield from waiting.take(tail)
                    yield End(at=at)
                    yield replace(head, request=None, sent_at=None, headers_at=None)
                yield from waiting.take(unfinished, keeps_chunks)
            elif framer.held_lines > _MOST_USUAL_LINES and b"\n" in chunk.data:
                yield from waiting.take(waiting.last_lines(), keeps_chunks)  # the stream runs on
            if framer.held_size > _LONGEST_FRAME + 2:
                raise event_too_large(Limits())
    except (Exception, KeyboardInterrupt):
        yield from waiting.take()
        raise
    yield from waiting.take()
    yield End(at=at)


class _Waiting:
    """The chunks that have not been given yet, as they came."""

    def __init__(self) -> None:
        self._chunks: deque[Chunk] = deque()
        self._size = 0

    def add(self, chunk: Chunk) -> None:
        self._chunks.append(chunk)
        self._size += len(chunk.data)

    def take(self, leaving: int = 0, keeps_chunks: bool = False) -> Iterator[Chunks]:
        """All but the last `leaving` bytes."""
        while (size := self._size - leaving) > 0:
            data, at = self._chunks[0]
            if len(data) <= size:
                self._chunks.popleft()
            elif keeps_chunks:
                return
            else:
                data, self._chunks[0] = data[:size], Chunk(data[size:], at)
            self._size -= len(data)
            yield Chunks.one(data, at)

    def tails(self, sizes: list[int]) -> list[int]:
        """How far from the end each of the last parts begins. In `sizes`, a CRLF counts as one."""
        data, end, tails = self._joined(), self._size, []
        for size in reversed(sizes):
            start = end
            while start and (lacking := size - (end - start - data.count(b"\r\n", start, end))):
                start = max(start - lacking, 0)
            end = start - (start > 0 and data.startswith(b"\r\n", start - 1))
            tails.append(self._size - end)
        return tails[::-1]

    def last_lines(self) -> int:
        """The size of the last lines, as far as a retry may begin in them."""
        lines = self._joined().rsplit(b"\n", 3)[-3:]
        return len(last if b"message_start" in (last := b"\n".join(lines)) else lines[-1])

    def _joined(self) -> bytes:
        return b"".join(data for data, _ in self._chunks)


def _turning_points(frames: bytes) -> list[tuple[int, str, str | None, bool]]:
    """Where the events that begin or end a message start. Only likely frames are decoded."""
    found = {}
    for mark in (b'"message_st', b'"error"'):
        end = 0
        while (hit := frames.find(mark, end)) >= 0:
            start, end = _frame_around(frames, hit)
            frame = frames[start : end + 2]
            own = _retry_in(frame) or len(frame) - len(frame.lstrip(b"\n"))
            try:
                event = strict_json.decode(read_frame(frame[own:])[1] or b"")
            except (ValueError, LimitError):
                continue
            if (kind := nested_text(event, "type")) in ("message_start", "message_stop", "error"):
                id = nested_text(event, "message", "id")
                found[start + own] = (start + own, kind, id, b"data:" in frame[:own])
    return sorted(found.values())


def _retry_in(frame: bytes) -> int:
    """Where `message_start` begins, or 0. What was cut before it may lack even its line end."""
    is_plain = frame.count(b"data:") == 1 and not _FOREIGN_LINE.search(b"\n" + frame)
    if is_plain or b'"message_start"' not in frame:
        return 0
    named = max(frame.rfind(b"event: message_start"), frame.rfind(b"event:message_start"))
    return named if named >= 0 else max(frame.rfind(b'data: {"'), frame.rfind(b'data:{"'), 0)


def _strays(frames: bytes) -> Iterator[Remark]:
    """The standard ignores a foreign line in an event, so the parser reports only the others."""
    frames, end = b"\n" + frames, 0
    while hit := _FOREIGN_LINE.search(frames, end):
        start, end = _frame_around(frames, hit.end())
        if b"data:" in frames[start:end] and start + _retry_in(frames[start:end]) <= hit.end():
            yield Remark("stray_line", "skipped a line that is no part of an event")


def _frame_around(frames: bytes, position: int) -> tuple[int, int]:
    before = frames.rfind(b"\n\n", 0, position)
    return before + 2 if before >= 0 else 0, frames.index(b"\n\n", position)
