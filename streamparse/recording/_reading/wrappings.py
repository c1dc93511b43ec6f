"""What may stand around or before a file's content."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from itertools import chain

from ..._decoding import strict_json
from ..._decoding.sse import frame_of
from ..._model.errors import APIError, StreamError
from ..._transport import bedrock
from ..._transport.inflater import GZIP_MAGIC, Inflater
from .. import _secrets
from .._items import Chunk, FileFormatError, Head
from .peek import Peekable

SNIFF_SIZE = 12  # shorter than any event, so that sniffing never holds one back
_MOST_GZIP_LAYERS = 2
_MOST_BANNER_LINES = 1000

CASSETTE = re.compile(rb"---\r?\n|(http_)?interac|version: \d\s|recorded_")
_CONTENT = re.compile(rb'(event|data):|HTTP/\S+ \d|(http_)?interactions:|(\[\s*)?{\s*("|$)|\[\s*$')
# Those that need no second look, and UTF-16, whose NULs have an explanation of their own.
_BEGINNING = re.compile(
    rb"(event|data|id|retry)?:|[{\[]\s*([]\[{}\"]|$)|HTTP/|.?\0|\xff\xfe|\xfe\xff|"
    + CASSETTE.pattern
)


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


def without_banner(stream: Peekable) -> tuple[Peekable, int]:
    """Take off the lines of text above a log, and count them. If no log follows, they stay."""
    banner: list[Chunk] = []
    if _BEGINNING.match(start := stream.start(SNIFF_SIZE)):
        return stream, 0
    if re.match(rb"[0-9]+:[0-9]+:[a-z_]", start):
        raise FileFormatError(
            "the file holds mitmproxy's flows: convert it with "
            "`mitmdump -nr FILE --set hardump=OUT.har`"
        )
    while len(banner) < _MOST_BANNER_LINES and (line := stream.first_line()):
        if b"\0" in line:  # responses inside it would be found only by chance
            raise FileFormatError(
                "the file is binary, such as a tar, zip or packet capture: unpack it first"
            )
        if _CONTENT.match(line):
            return stream, len(banner)
        if re.search(rb'"type": ?"(message|content_block|assistant)', line):
            break
        banner.append(Chunk(line))
        stream.skip(len(line))
    return Peekable(chain(banner, stream)), 0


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
            converted += _with_errors(frames, data)
        except StreamError:
            yield Chunk(b"".join(converted), at)
            raise
        yield Chunk(b"".join(converted), at)
    frames.finish()


def _with_errors(frames: bedrock.BedrockFrames, data: bytes) -> Iterator[bytes]:
    """An exception is part of its response, so it must replay too, and a retry may follow it."""
    while True:
        try:
            yield from frames.feed(data)
            return
        except APIError as error:
            yield frame_of(strict_json.encode(error.to_body()))
            data = b""
