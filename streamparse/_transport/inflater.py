"""Undoing compression in bounded pieces, so that a parser's limits stop a compression bomb.

An HTTP client may inflate a whole chunk at once, and a few hundred bytes can hold gigabytes.
"""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from importlib import import_module
from itertools import chain
from typing import Any

from .._model.errors import LimitError, ProtocolError, TruncatedError
from .._model.limits import MIB
from .source import READ_SIZE

GZIP_MAGIC = b"\x1f\x8b"
_WITH_HEADER = zlib.MAX_WBITS | 32  # gzip's or zlib's
_MOST_LAYERS = 5
_MOST_PADDING = 16 * MIB
# Not every library can limit its output, so these get their input in steps. Four bytes of
# Zstandard give 128 KiB at most, and a dozen of Brotli 16 MiB.
_ZSTD_STEP = 128
_BROTLI_STEP = 8


def codings_in(header: str) -> list[str]:
    """The layers that a `content-encoding` names, outermost first. As in httpx, unknown words
    count for nothing: servers put `identity`, `none` and `utf-8` there."""
    return [name for name in header.lower().replace(",", " ").split()[::-1] if name in _CODINGS]


def inflating(codings: Iterable[str]) -> Callable[[bytes], Iterator[bytes]]:
    """For one body: a function from each chunk to its pieces. It raises as `Inflater.feed` does."""
    names = list(codings)
    layers = [Inflater(name) for name in names[:_MOST_LAYERS]]

    def feed(chunk: bytes) -> Iterator[bytes]:
        if len(names) > _MOST_LAYERS:
            raise LimitError(f"the body has more than {_MOST_LAYERS} layers of compression")
        pieces: Iterable[bytes] = (chunk,)
        for layer in layers:
            pieces = chain.from_iterable(map(layer.feed, pieces))
        yield from pieces

    return feed


class Inflater:
    """Undoes one layer: `gzip`, `deflate`, `br` or `zstd`."""

    def __init__(self, coding: str = "gzip") -> None:
        self._coding = coding
        self._codec: _Codec | None = None
        self._padding = 0

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """Pieces of `READ_SIZE` at most. Raises `ProtocolError` for damage, and `LimitError` for
        data that goes on and on but holds nothing, which no later limit would see."""
        if not chunk:
            return
        codec = self._codec = self._codec or _CODINGS[self._coding](chunk)
        self._padding += len(chunk)
        try:
            for piece in codec.feed(chunk):
                self._padding -= 2 * len(piece)
                for start in range(0, len(piece), READ_SIZE):
                    yield piece[start : start + READ_SIZE]
        except codec.errors as error:
            raise ProtocolError(f"the body is not valid {self._coding}: {error}") from None
        if self._padding > _MOST_PADDING:
            raise LimitError(f"the {self._coding} data is far larger than what it holds")

    def finish(self) -> None:
        if self._codec and self._codec.is_unfinished:
            raise TruncatedError(f"the {self._coding} data ends early")


class _Codec:
    """By itself it passes the bytes on as they are."""

    errors: tuple[type[Exception], ...] = ()
    is_unfinished = False

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        yield chunk


class _Zlib(_Codec):
    errors = (zlib.error,)

    def __init__(self, window: int) -> None:
        self._member = zlib.decompressobj(window)
        self.is_unfinished = window < 0  # with no header, the first byte may look like padding

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        is_full = False
        while (chunk := chunk if self.is_unfinished else chunk.lstrip(b"\r\n\0")) or is_full:
            piece = self._member.decompress(chunk, READ_SIZE)
            chunk, is_full = self._member.unconsumed_tail, len(piece) == READ_SIZE
            self.is_unfinished = not self._member.eof
            if self._member.eof:  # another may follow
                chunk, is_full = self._member.unused_data, False
                self._member = zlib.decompressobj(_WITH_HEADER)
            yield piece


class _Brotli(_Codec):
    def __init__(self, library: Any) -> None:
        self.errors = (library.error,)
        self._stream = library.Decompressor()

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        stream = self._stream
        if hasattr(stream, "can_accept_more_data"):  # from version 1.2
            while piece := stream.process(chunk, output_buffer_limit=READ_SIZE):
                chunk = b""
                yield piece
        else:
            for step in _steps(chunk, _BROTLI_STEP):
                yield stream.process(step)
            while not stream.is_finished() and (piece := stream.process(b"")):
                yield piece
        self.is_unfinished = not stream.is_finished()


class _Zstandard(_Codec):
    def __init__(self, library: Any) -> None:
        self.errors = (library.ZstdError,)
        self._library = library
        self._frame: Any = None

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        for step in _steps(chunk, _ZSTD_STEP):
            while step:
                if not self.is_unfinished:
                    new = self._library.ZstdDecompressor()
                    self._frame = new.decompressobj() if hasattr(new, "decompressobj") else new
                piece = self._frame.decompress(step)
                self.is_unfinished = not self._frame.eof
                step = self._frame.unused_data  # the next frame's
                yield piece


def _steps(chunk: bytes, size: int) -> Iterator[bytes]:
    return (chunk[start : start + size] for start in range(0, len(chunk), size))


def _deflate(first_chunk: bytes) -> _Codec:
    """Some servers leave out its header."""
    has_header = first_chunk[0] & 0x8F == 8 or first_chunk[0] == GZIP_MAGIC[0]
    return _Zlib(_WITH_HEADER if has_header else -zlib.MAX_WBITS)


def _from_library(codec: Callable[[Any], _Codec], first_chunk: bytes, *modules: str) -> _Codec:
    """A client asks for these codings only if it has one of the same libraries."""
    for module in modules:
        with suppress(ImportError):
            return codec(import_module(module))
    if re.fullmatch(rb"[\s -~]+", first_chunk[:9]):
        return _Codec()  # a proxy has undone the coding, and left its header
    raise ProtocolError(f"the body is compressed: `pip install {modules[-1]}` to read it")


_CODINGS: dict[str, Callable[[bytes], _Codec]] = {
    "gzip": lambda first: _Zlib(_WITH_HEADER),
    "deflate": _deflate,
    "br": lambda first: _from_library(_Brotli, first, "brotlicffi", "brotli"),
    "zstd": lambda first: _from_library(
        _Zstandard, first, "compression.zstd", "backports.zstd", "zstandard"
    ),
}
