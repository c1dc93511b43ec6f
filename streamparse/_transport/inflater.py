"""Undoing compression in bounded pieces."""

import zlib
from collections.abc import Iterator

from .._model.errors import ProtocolError, TruncatedError
from .source import READ_SIZE

GZIP_MAGIC = b"\x1f\x8b"
_GZIP = zlib.MAX_WBITS | 32  # with a gzip or a zlib header


class Inflater:
    """Undoes gzip a piece at a time, so that a parser's limits stop a body that never ends."""

    def __init__(self) -> None:
        self._member = zlib.decompressobj(_GZIP)
        self._is_inside_member = False

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        is_full = False
        while (chunk := chunk if self._is_inside_member else chunk.lstrip(b"\r\n\0")) or is_full:
            try:
                piece = self._member.decompress(chunk, READ_SIZE)
            except zlib.error as error:
                raise ProtocolError(f"the body is not valid gzip: {error}") from None
            chunk, is_full = self._member.unconsumed_tail, len(piece) == READ_SIZE
            self._is_inside_member = not self._member.eof
            if self._member.eof:  # another may follow
                chunk, is_full = self._member.unused_data, False
                self._member = zlib.decompressobj(_GZIP)
            yield piece

    def finish(self) -> None:
        if self._is_inside_member:
            raise TruncatedError("the gzip data ends early")
