"""Raw SSE, which may hold many responses one after another."""

import re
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
_FOREIGN_LINE = re.compile(rb"\n(?!event:|data:|\n|:|id:|retry:|\Z)(?=.*\S)")


def read(chunks: Iterable[Chunk], head: Head) -> Iterator[Item]:
    """A new response begins where `message_start` follows `message_stop` or an error, or
    where it shows a retry: it has a new id, or follows half an event.

    Chunks pass exactly as they came, except around such a place, where they are cut at frames.
    """
    yield head
    framer, has_ended, at = Framer(), False, None
    id: str | None = None
    passed = 0  # how much of what the framer holds has been given already
    line_end = b""  # completes a CR that was given, so that it does not take the next LF
    for data, at in filter(itemgetter(0), chunks):
        is_level = passed == framer.held_size
        frames, starts, had_ended = framer.feed(data), [], has_ended
        for position, kind, new_id, follows_a_cut in _turning_points(frames):
            if kind == "message_start":
                if has_ended or follows_a_cut or id not in (None, new_id):
                    starts.append(position)
                id = new_id
            has_ended = kind != "message_start"
        yield from _strays(frames)
        if is_level and not (starts or had_ended or (has_ended and framer.held_size)):
            passed, line_end = framer.held_size, b"\n" if data.endswith(b"\r") else b""
            yield Chunks.one(data, at)
        elif frames:
            for start, end in pairwise([passed, *starts, len(frames)]):
                if end > start:
                    yield Chunks.one(line_end + frames[start:end], at)
                line_end = b""
                if end < len(frames):
                    yield End(at=at)
                    yield replace(head, request=None, sent_at=None, headers_at=None)
            passed = 0
        if framer.held_size > _LONGEST_FRAME + 2:
            raise event_too_large(Limits())
    if rest := framer.held[passed:]:
        yield Chunks.one(line_end + rest, at)
    yield End(at=at)


def _turning_points(frames: bytes) -> list[tuple[int, str, str | None, bool]]:
    """Where the events that begin or end a message start. Only likely frames are decoded."""
    found = {}
    for mark in (b'"message_st', b'"error"'):
        end = 0
        while (hit := frames.find(mark, end)) >= 0:
            start, end = _frame_around(frames, hit)
            frame = frames[start : end + 2]
            own = _retry_in(frame)
            try:
                event = strict_json.decode(read_frame(frame[own:].lstrip(b"\n"))[1] or b"")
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
