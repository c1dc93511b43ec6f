"""JSON Lines of stream events, or of whole messages."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby

from msgspec.structs import replace

from ...._decoding.sse import frame_of
from ..._items import JSON, SSE, Chunk, Head, Item, Remark, whole
from ..._secrets import RequestSecrets
from ..lines import Lines, Stray
from . import sse

_MESSAGE_FRAME = b"event: message\n"
_ERROR_FRAMES = (b"event: error\n", b"data")  # an error body may have no type
_MESSAGE_START = re.compile(rb'{"type": ?"message_start"')
_clean = RequestSecrets(()).clean_bytes


def read(batches: Iterable[Lines], head: Head) -> Iterator[Item]:
    remarks: list[Remark] = []
    for item in _responses(chain.from_iterable(_frames(b, remarks) for b in batches), head):
        yield from remarks
        remarks.clear()
        yield item
    yield from remarks


def _responses(frames: Iterable[Chunk], head: Head) -> Iterator[Item]:
    for is_message, run in groupby(frames, _is_message):
        if is_message:
            for frame, at in run:
                body = frame.partition(b"data: ")[2].rstrip()
                yield from whole(replace(head, headers=head.headers | JSON), body, at)
        else:
            yield from sse.read(run, replace(head, headers=head.headers | SSE))


def _frames(batch: Lines, remarks: list[Remark]) -> list[Chunk]:
    frames = []
    for number, line in batch.numbered():
        frame = frame_of(line)
        if not frame.startswith(b"data"):  # it has a type
            frames.append(frame)
        elif retry := _MESSAGE_START.search(line, 1):
            cut = b"data: " + line[: retry.start()] if line.startswith(b"{") else b""
            frames.append(cut + frame_of(line[retry.start() :]))
        elif line.startswith(b"{") or b'"type"' in line:
            frames.append(frame)
        else:
            remarks.append(Stray(number, line).remark())
    frames = [_clean(frame) if frame.startswith(_ERROR_FRAMES) else frame for frame in frames]
    joined = b"".join(frames)
    if batch.is_unterminated and joined.startswith(b"data"):
        return [Chunk(joined.rstrip(), batch.at)]  # unreadable, so it reads as a cut
    if _MESSAGE_FRAME in joined:
        return [Chunk(frame, batch.at) for frame in frames]
    return [Chunk(joined, batch.at)] if joined else []


def _is_message(chunk: Chunk) -> bool:
    return chunk.data.startswith(_MESSAGE_FRAME)
