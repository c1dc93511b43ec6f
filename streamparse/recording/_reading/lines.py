"""Whole lines from chunks, in batches."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from ..._decoding import strict_json
from ..._model.errors import LimitError, TruncatedError, excerpt
from ..._model.wire import JSONObject
from .._items import MOST_HELD, Chunk, FileFormatError


class Lines(Struct):
    data: bytes
    first_number: int = 1
    at: float | None = None
    is_unterminated: bool = False
    """Whether this is a last line with no line end, and so perhaps cut."""

    def numbered(self) -> Iterator[tuple[int, bytes]]:
        for number, line in enumerate(self.data.split(b"\n"), self.first_number):
            if line := line.strip():
                yield number, line


def in_lines(chunks: Iterable[Chunk]) -> Iterator[Lines]:
    held, number, at = bytearray(), 1, None
    for data, at in chunks:
        lines, line_end, rest = data.rpartition(b"\n")
        if line_end:
            yield Lines(b"".join((held, lines)), number, at)
            number += lines.count(b"\n") + 1
            held.clear()
        held += rest
        if len(held) > MOST_HELD:
            raise LimitError(f"line {number} is longer than {MOST_HELD:,} bytes")
    if held:
        yield Lines(bytes(held), number, at, is_unterminated=True)


def objects(batches: Iterable[Lines]) -> Iterator[tuple[JSONObject, float | None]]:
    """Each line's JSON object, and when it came."""
    for batch in batches:
        for number, line in batch.numbered():
            try:
                value = strict_json.decode(line)
            except ValueError as error:
                if batch.is_unterminated:
                    raise TruncatedError(f"the file ends inside line {number}") from None
                raise FileFormatError(
                    f"line {number} is not JSON ({error}): {excerpt(line)}"
                ) from None
            if not isinstance(value, dict):
                raise FileFormatError(f"line {number} is no JSON object: {excerpt(line)}")
            yield value, batch.at
