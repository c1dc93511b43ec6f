"""JSON that is not in lines: pretty-printed values, one after another, and arrays of them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ...._decoding import strict_json
from ...._model.errors import LimitError, StreamError, TruncatedError, excerpt
from ..._items import FileFormatError
from ..lines import Lines

_decoder = json.JSONDecoder(parse_constant=strict_json.finite, parse_float=strict_json.finite)
_SPACE = re.compile(r"\s*")


def values(data: bytes) -> Iterator[Any]:
    """Each value in turn, with arrays opened up."""
    text, at = data.decode(errors="replace"), 0
    while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, at = _decoder.raw_decode(text, at)
        except RecursionError:
            raise LimitError("the file's JSON is nested too deeply") from None
        except ValueError as error:
            if _is_unfinished(text[at:]):
                raise TruncatedError("the file's JSON ends early") from None
            raise FileFormatError(f"the file is not valid JSON: {excerpt(str(error))}") from None
        yield from value if isinstance(value, list) else [value]


def as_lines(found: Iterator[Any]) -> Iterator[Lines]:
    """The values as JSON Lines. Those before a fault are given before it is raised."""
    lines: list[bytes] = []
    try:
        lines += map(strict_json.encode, found)
    except StreamError:
        yield Lines(b"\n".join(lines))
        raise
    yield Lines(b"\n".join(lines))


def _is_unfinished(text: str) -> bool:
    try:
        strict_json.decode(text)
    except ValueError as error:
        return isinstance(error, strict_json.Unfinished)
    return False
