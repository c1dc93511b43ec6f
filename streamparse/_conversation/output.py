"""What a tool gives, as the content of its result."""

from collections.abc import Collection, Iterator
from typing import Any

import msgspec

from .._decoding import strict_json
from .._model.wire import is_content


def as_content(value: Any) -> Any:
    """A string or content blocks as they are, and anything else as JSON text."""
    if isinstance(value, Iterator):
        value = list(value)
    if isinstance(value, str) or is_content(value):
        return value
    try:
        data = msgspec.to_builtins(value, enc_hook=_as_data, str_keys=True)
    except RecursionError:
        raise ValueError("the value contains itself, or is nested too deeply") from None
    return strict_json.encode(data).decode()


def _as_data(value: Any) -> Any:
    if hasattr(value, "model_dump"):  # pydantic
        return value.model_dump(mode="json")
    if hasattr(value, "_asdict"):  # SQLAlchemy's rows
        return getattr(value, "_asdict")()  # noqa: B009 (public, in spite of its name)
    if hasattr(value, "tolist"):  # arrays and their scalars
        return value.tolist()
    if hasattr(value, "keys"):  # mappings, and the rows of sqlite3 and asyncpg
        return dict(value)
    if hasattr(value, "__fspath__"):
        return value.__fspath__()
    for kind in str, int, float:  # their subclasses
        if isinstance(value, kind):
            return kind(value)
    if isinstance(value, Collection | Iterator):
        return list(value)
    raise TypeError(f"{type(value).__name__} cannot be written as JSON")
