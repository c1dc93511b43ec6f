"""Whole lines from chunks, in batches."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator

from msgspec import Struct

from ..._decoding import strict_json
from ..._model.errors import LimitError, TruncatedError
from ..._model.wire import JSONObject
from .._items import MOST_HELD, Chunk, Remark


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


def in_lines(chunks: Iterable[Chunk], number: int = 1) -> Iterator[Lines]:
    held, at = bytearray(), None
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


class Stray(Struct):
    """A line that is no JSON object."""

    number: int
    text: bytes

    def remark(self) -> Remark:
        # It is not quoted, since a notice may be written down and the line may hold a key.
        return Remark("stray_line", f"skipped line {self.number}, which is no JSON object")


def objects(batch: Lines) -> Iterator[JSONObject | Stray]:
    for number, line in batch.numbered():
        try:
            value = strict_json.decode(line.removeprefix(BOM_UTF8))
        except ValueError:
            if batch.is_unterminated and line.startswith(b"{"):
                raise TruncatedError(f"the file ends inside line {number}") from None
            value = None
        yield value if isinstance(value, dict) else Stray(number, line)
