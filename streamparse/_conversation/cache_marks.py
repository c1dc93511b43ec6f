"""`cache_control` marks, of which a request may have four."""

from collections.abc import Callable, Iterator
from typing import Any

from .._decoding import strict_json
from .._model.wire import JSONObject

MOST_MARKS = 4
MARKED_SETTINGS = ("tools", "system")
"""In the order in which the API reads them, before the messages."""
_INNER = ("source", "content")


def marks_in(value: Any, path: str = "") -> Iterator[str]:
    """The path of each mark in messages, blocks or tools."""
    if isinstance(value, list):
        for at, item in enumerate(value):
            yield from marks_in(item, f"{path}.{at}")
    elif isinstance(value, dict):
        for key in _INNER:
            yield from marks_in(value.get(key), f"{path}.{key}")
        if value.get("cache_control"):
            yield f"{path}.cache_control"


def count_marks(value: Any) -> int:
    if b'"cache_control"' not in strict_json.encode(value):  # far quicker than the walk
        return 0
    return sum(1 for _ in marks_in(value))


def marks_in_settings(get: Callable[[str], Any]) -> list[str]:
    """The request's own `cache_control` takes up a mark too."""
    paths = [path for key in MARKED_SETTINGS for path in marks_in(get(key), key)]
    return [*paths, "cache_control"] if get("cache_control") else paths


def without_first_marks(value: Any, number: int) -> Any:
    """A later mark caches all that an earlier one does, so the earliest are the ones to lose."""
    for path in list(marks_in(value))[: max(number, 0)]:
        value = _without(value, path.split(".")[1:])
    return value


def keep_last_marks(messages: list[JSONObject], count: int, room: int) -> int:
    """Of at most `count` marks, and only as far back as they go. Returns how many are left."""
    seen = 0
    for position in reversed(range(len(messages))):
        if seen >= count:
            break
        seen += count_marks(messages[position])
        messages[position] = without_first_marks(messages[position], seen - room)
    return min(seen, room)


def _without(value: Any, path: list[str]) -> Any:
    copy = value.copy()
    key = int(path[0]) if isinstance(value, list) else path[0]
    if path[1:]:
        copy[key] = _without(value[key], path[1:])
    else:
        del copy[key]
    return copy
