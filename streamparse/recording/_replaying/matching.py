"""When two requests are the same, and how two that are not differ."""

import re
from collections.abc import Callable, Iterable, Iterator
from os.path import commonprefix
from typing import Any, TypeAlias
from urllib.parse import unquote

import msgspec

from ..._model.wire import JSONObject
from .._items import Head

Edit: TypeAlias = Callable[[JSONObject], JSONObject | None]
"""Changes a copy of a request's body, or returns another."""

# These decide how an answer is sent or billed, and not what it says.
_INCIDENTAL = {"stream", "metadata", "service_tier", "cache_control"}
_DEFAULTS = [("is_error", False), ("caller", {"type": "direct"})]
_VERBATIM = {"input", "input_examples", "input_schema", "schema"}
_MODEL_IN_PATH = re.compile(r"/models?/(.+?)(:\w*[rR]awPredict|/invoke[\w-]*)/?$")
_MOST_DIFFERENCES = 5
_CONTEXT = 40  # characters


def counts_tokens(url: str) -> bool:
    return Head(url=url).is_token_count


def essence(url: str, request: JSONObject) -> JSONObject:
    """What decides the answer, in one spelling."""
    kept = {name: value for name, value in request.items() if name not in _INCIDENTAL}
    if in_path := _MODEL_IN_PATH.search(url.partition("?")[0]):  # Bedrock and Vertex
        kept.setdefault("model", unquote(in_path[1]))
    endpoint = "count_tokens" if counts_tokens(url) else "messages"
    return {"(endpoint)": endpoint, **_plain(kept, is_verbatim=False)}


def key(asked: JSONObject) -> bytes:
    return msgspec.json.encode(asked, order="sorted")


def _plain(value: Any, is_verbatim: bool) -> Any:
    if isinstance(value, list):
        return [_plain(item, is_verbatim) for item in value]
    if not isinstance(value, dict):  # JavaScript writes 1.0 as 1
        return int(value) if isinstance(value, float) and value.is_integer() else value
    plain = {}
    for name, item in value.items():
        if not is_verbatim:
            if item in (None, []) or name == "cache_control" or (name, item) in _DEFAULTS:
                continue
            if name in ("content", "system") and isinstance(item, str):
                item = [{"type": "text", "text": item}]
        plain[name] = _plain(item, is_verbatim or name in _VERBATIM)
    return plain


def nearest(asked: JSONObject, recorded: Iterable[tuple[int, JSONObject]]) -> tuple[int, str]:
    """The number of the most similar request, and a short diff against it."""
    ours = dict(_leaves(asked))

    def distance(theirs: dict[str, str]) -> tuple[int, int]:
        places = dict(theirs.items() ^ ours.items())
        return len(places), -sum(_shared(theirs.get(at, ""), ours.get(at, "")) for at in places)

    flat = ((number, dict(_leaves(request))) for number, request in recorded)
    number, theirs = min(flat, key=lambda pair: distance(pair[1]))
    places = [at for at in ours | theirs if ours.get(at) != theirs.get(at)]
    lines = []
    for at in places[:_MOST_DIFFERENCES]:
        old, new = theirs.get(at, "(absent)"), ours.get(at, "(absent)")
        start = max(_shared(old, new) - _CONTEXT, 0)
        lines += [f"  {at[:200]}", f"  - {_window(old, start)}", f"  + {_window(new, start)}"]
    if len(places) > _MOST_DIFFERENCES:
        lines.append(f"  and {len(places) - _MOST_DIFFERENCES} more")
    return number, "\n".join(lines)


def _leaves(value: Any, at: str = "") -> Iterator[tuple[str, str]]:
    if value and isinstance(value, dict):
        for name, item in value.items():
            yield from _leaves(item, f"{at}.{name}" if at else name)
    elif value and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _leaves(item, f"{at}[{index}]")
    else:
        yield at, msgspec.json.encode(value).decode()


def _shared(old: str, new: str) -> int:
    return len(commonprefix([old, new]))  # noqa: RUF071 (these are no paths)


def _window(text: str, start: int) -> str:
    end = start + 3 * _CONTEXT
    return "..." * (start > 0) + text[start:end] + "..." * (end < len(text))
