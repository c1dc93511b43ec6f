"""What may stand around or before a file's content."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator

from ..._decoding import strict_json
from ..._decoding.sse import frame_of
from ..._model.errors import APIError, StreamError
from ..._transport import bedrock
from ..._transport.inflater import GZIP_MAGIC, Inflater
from .. import _secrets
from .._items import Chunk, Head
from .peek import Peekable

SNIFF_SIZE = 12  # shorter than any event, so that sniffing never holds one back
_MOST_GZIP_LAYERS = 2


def unwrapped(stream: Peekable) -> Peekable:
    """Take off gzip, a BOM, blank lines and `#` comments."""
    layers = 0
    while True:
        stream.skip_space()
        start = stream.start(SNIFF_SIZE)
        if start.startswith(GZIP_MAGIC) and (layers := layers + 1) <= _MOST_GZIP_LAYERS:
            stream = Peekable(_inflated(stream))
        elif start.startswith(BOM_UTF8):
            stream.skip(len(BOM_UTF8))
        elif start.startswith(b"#"):
            stream.skip(len(stream.first_line()))
        else:
            return stream


def read_headers(stream: Peekable, head: Head) -> None:
    head.headers = {}
    while line := stream.first_line():
        stream.skip(len(line))
        if not (text := line.decode("latin-1").strip()):
            return
        if status := re.match(r"HTTP/\S+ ([0-9]{3})", text):
            head.status_code = int(status[1])
        name, _, value = text.partition(":")
        head.headers |= _secrets.clean_headers([(name, value.strip())])


def _inflated(stream: Peekable) -> Iterator[Chunk]:
    inflater = Inflater()
    for data, at in stream:
        for piece in inflater.feed(data):
            yield Chunk(piece, at)
    inflater.finish()


def from_bedrock(stream: Iterable[Chunk]) -> Iterator[Chunk]:
    frames = bedrock.BedrockFrames()
    for data, at in stream:
        converted: list[bytes] = []
        try:
            converted += frames.feed(data)
        except APIError as error:  # it is part of the response, so it must replay too
            yield Chunk(b"".join([*converted, frame_of(strict_json.encode(error.to_body()))]), at)
            return
        except StreamError:
            yield Chunk(b"".join(converted), at)
            raise
        yield Chunk(b"".join(converted), at)
    frames.finish()
