"""Raw SSE, which may hold many responses one after another."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from ..._decoding import strict_json
from ..._decoding.sse import Framer, read_frame
from ..._model.errors import LimitError
from ..._model.limits import Limits
from ..._model.wire import nested_text
from .._items import Chunk, Chunks, End, Head, Item

_LONGEST_FRAME = Limits().event_bytes


def read(chunks: Iterable[Chunk], head: Head) -> Iterator[Item]:
    """A new response begins where `message_start` follows `message_stop` or an error."""
    yield head
    framer, has_ended, at = Framer(), False, None
    for data, at in chunks:
        frames, start = framer.feed(data), 0
        for position, kind in _turning_points(frames):
            if kind != "message_start":
                has_ended = True
            elif has_ended:
                if position > start:
                    yield Chunks.one(frames[start:position], at)
                yield from (End(at=at), replace(head, request=None, sent_at=None, headers_at=None))
                has_ended, start = False, position
        if frames:
            yield Chunks.one(frames[start:], at)
        if framer.held_size > _LONGEST_FRAME + 2:
            break  # the parser refuses it, and says why
    if framer.held_size:
        yield Chunks.one(framer.held, at)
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
