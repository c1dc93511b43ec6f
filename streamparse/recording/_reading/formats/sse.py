"""Raw SSE, which may hold many responses one after another."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from operator import itemgetter

from msgspec.structs import replace

from ...._decoding import strict_json
from ...._decoding.sse import Framer, read_frame
from ...._model.errors import LimitError
from ...._model.limits import Limits
from ...._model.wire import nested_text
from ..._items import Chunk, Chunks, End, Head, Item

_LONGEST_FRAME = Limits().event_bytes


def read(chunks: Iterable[Chunk], head: Head) -> Iterator[Item]:
    """A new response begins where `message_start` follows `message_stop` or an error.

    Chunks pass exactly as they came, except around such a place, where they are cut at frames.
    """
    yield head
    framer, has_ended, at = Framer(), False, None
    passed = 0  # how much of what the framer holds has been given already
    line_end = b""  # completes a CR that was given, so that it does not take the next LF
    for data, at in filter(itemgetter(0), chunks):
        is_level = passed == framer.held_size
        frames, starts, had_ended = framer.feed(data), [], has_ended
        for position, kind in _turning_points(frames):
            if kind == "message_start" and has_ended:
                starts.append(position)
            has_ended = kind != "message_start"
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
            break  # the parser refuses it, and says why
    if rest := framer.held[passed:]:
        yield Chunks.one(line_end + rest, at)
    yield End(at=at)


def _turning_points(frames: bytes) -> list[tuple[int, str]]:
    """Where the frames that begin or end a message start. Only likely frames are decoded."""
    found = {}
    for mark in (b'"message_st', b'"error"'):
        end = 0
        while (hit := frames.find(mark, end)) >= 0:
            before = frames.rfind(b"\n\n", 0, hit)
            start, end = before + 2 if before >= 0 else 0, frames.index(b"\n\n", hit)
            try:
                event = strict_json.decode(
                    read_frame(frames[start : end + 2].lstrip(b"\n"))[1] or b""
                )
            except (ValueError, LimitError):
                continue
            if (kind := nested_text(event, "type")) in ("message_start", "message_stop", "error"):
                found[start] = kind
    return sorted(found.items())
