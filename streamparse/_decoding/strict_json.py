"""Whole JSON texts to values that are safe to hand out: valid Unicode, and not too deep."""

import gc
import json
import math
from typing import Any

import msgspec

from .._model.errors import LimitError
from .._model.limits import MAX_DEPTH
from .._model.wire import sdk_to_dict

_decode = msgspec.json.Decoder().decode
decode_scalar = _decode
"""The quick way for a string, number or literal, which cannot nest. It refuses bad Unicode."""
_encode = msgspec.json.Encoder(enc_hook=sdk_to_dict).encode
_TOO_DEEP = f"JSON is nested more than {MAX_DEPTH} levels deep"


class Unfinished(ValueError):
    """The text is the beginning of a JSON value."""


def decode(data: bytes | str) -> Any:
    """One RFC 8259 value, or `ValueError`. Bad UTF-8 and lone surrogates become U+FFFD."""
    value, is_clean = decode_keeping_surrogates(data)
    return value if is_clean else scrub(value)


def decode_keeping_surrogates(data: bytes | str) -> tuple[Any, bool]:
    """The value, and whether it is sure to be free of lone surrogates."""
    try:
        try:
            value, is_clean = _decode(data), True
        except ValueError as refusal:
            value, is_clean = _decode_bad_unicode(data, refusal), False
    except RecursionError:
        raise LimitError(_TOO_DEEP) from None
    if len(data) > 2 * MAX_DEPTH:  # a shorter text cannot nest too deeply
        _check_depth(value)
    return value, is_clean


def encode(value: Any) -> bytes:
    """JSON for plain values and SDK objects. Lone surrogates are kept, as escapes."""
    try:
        try:
            return _encode(value)
        except UnicodeEncodeError:
            return json.dumps(value, default=sdk_to_dict).encode()
    except RecursionError:
        raise LimitError(_TOO_DEEP) from None


def scrub(value: Any) -> Any:
    """A copy of a JSON value in which every string is valid Unicode."""
    return json.loads(_join_surrogates(json.dumps(value, ensure_ascii=False)))


def pair_up(piece: str, is_last: bool = False) -> tuple[str, str]:
    """A piece of text as valid Unicode, and the high surrogate at its end that must wait."""
    if not is_last and "\ud800" <= piece[-1:] <= "\udbff":
        return _join_surrogates(piece[:-1]), piece[-1]
    return _join_surrogates(piece), ""


def _join_surrogates(text: str) -> str:
    """Join the halves that stand side by side, and turn the others into U+FFFD."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def _decode_bad_unicode(data: bytes | str, refusal: ValueError) -> Any:
    """msgspec refuses bad Unicode, which the standard library lets through."""
    text = data if isinstance(data, str) else data.decode(errors="replace")
    try:
        return json.loads(text, parse_constant=finite, parse_float=finite)
    except ValueError as error:
        kind = Unfinished if "truncated" in str(refusal) else ValueError
        raise kind(str(error)) from None


def finite(literal: str) -> float:
    if not math.isfinite(number := float(literal)):
        raise ValueError(f"{literal[:40]} is not a finite number")
    return number


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        # The children of every dict and list in this level, without a Python loop over them.
        if not (level := gc.get_referents(*level)):
            return
    raise LimitError(_TOO_DEEP)
