"""What a tool gives, as the content of its result."""

import json
from collections.abc import Collection, Iterator
from typing import Any

import msgspec

from .._model.wire import is_result_block, nested


def as_content(value: Any) -> Any:
    """A string or content blocks as they are, and anything else as JSON text."""
    if isinstance(value, str):
        return str.__str__(value)  # for a subclass
    if isinstance(value, Iterator) and not hasattr(value, "read"):
        value = list(value)
    if nested(value, "source") and is_result_block(value):  # as text, a file is of no use
        return [value]
    if isinstance(value, list | tuple) and not hasattr(value, "_asdict"):
        if any(map(is_result_block, value)):
            return value
        value = [_with_field_names(row) for row in value]
    try:
        data = msgspec.to_builtins(_with_field_names(value), enc_hook=_as_data)
    except RecursionError:
        raise ValueError("the value contains itself, or is nested too deeply") from None
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"))  # it takes more kinds of key


def _with_field_names(row: Any) -> Any:
    """For named tuples, and the rows of SQLAlchemy."""
    as_dict = getattr(row, "_asdict", None)
    return as_dict() if as_dict else row


def _as_data(value: Any) -> Any:
    if hasattr(value, "model_dump"):  # pydantic
        return value.model_dump(mode="json")
    if (named := _with_field_names(value)) is not value:
        return named
    if hasattr(value, "tolist"):  # arrays and their scalars
        return value.tolist()
    if hasattr(value, "keys"):  # mappings, and the rows of sqlite3 and asyncpg
        return dict(value)
    if hasattr(value, "__fspath__"):
        return value.__fspath__()
    for kind in str, int, float:  # their subclasses
        if isinstance(value, kind):
            return kind(value)
    if isinstance(value, Collection | Iterator) and not hasattr(value, "read"):
        return list(value)
    raise TypeError(f"{type(value).__name__} cannot be written as JSON")
