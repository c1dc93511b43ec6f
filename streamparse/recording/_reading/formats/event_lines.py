"""JSON Lines of stream events, or of whole messages."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby

from msgspec.structs import replace

from ...._decoding.sse import frame_of
from ..._items import JSON, SSE, Chunk, Head, Item, whole
from ..._secrets import RequestSecrets
from ..lines import Lines
from . import sse

_MESSAGE_FRAME = b"event: message\n"
_ERROR_FRAMES = (b"event: error\n", b"data")  # an error body may have no type
_clean = RequestSecrets(()).clean_bytes


def read(batches: Iterable[Lines], head: Head) -> Iterator[Item]:
    for is_message, run in groupby(chain.from_iterable(map(_frames, batches)), _is_message):
        if is_message:
            for frame, at in run:
                body = frame.partition(b"data: ")[2].rstrip()
                yield from whole(replace(head, headers=head.headers | JSON), body, at)
        else:
            yield from sse.read(run, replace(head, headers=head.headers | SSE))


def _frames(batch: Lines) -> list[Chunk]:
    frames = [frame_of(line) for line in map(bytes.strip, batch.data.split(b"\n")) if line]
    frames = [_clean(frame) if frame.startswith(_ERROR_FRAMES) else frame for frame in frames]
    joined = b"".join(frames)
    if batch.is_unterminated and joined.startswith(b"data"):
        return [Chunk(joined.rstrip(), batch.at)]  # unreadable, so it reads as a cut
    if _MESSAGE_FRAME in joined:
        return [Chunk(frame, batch.at) for frame in frames]
    return [Chunk(joined, batch.at)] if joined else []


def _is_message(chunk: Chunk) -> bool:
    return chunk.data.startswith(_MESSAGE_FRAME)
