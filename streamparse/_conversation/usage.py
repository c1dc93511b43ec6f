"""What a turn has used, over all its responses."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from .._model.message import Message
from .._model.wire import JSONObject, objects_in

_TOKENS = (
    "input_tokens",
    "output_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
)
_PASSES_NOT_IN_TOTALS = ("compaction", "advisor_message")


def total_usage(messages: Iterable[Message]) -> JSONObject:
    tokens, requests = Counter[str](), Counter[str]()
    for message in messages:
        for usage in _parts_of(message.usage):
            tokens.update(_counts(usage))
        requests.update(_counts(message.usage.get("server_tool_use")))
    return {**{name: tokens[name] for name in _TOKENS}, "server_tool_use": dict(requests)}


def _parts_of(usage: JSONObject) -> list[JSONObject]:
    """The API's totals leave out some passes, and after a fallback the model that declined."""
    passes = objects_in(usage.get("iterations"))
    if any(each.get("type") == "fallback_message" for each in passes):
        return passes
    return [usage, *(each for each in passes if each.get("type") in _PASSES_NOT_IN_TOTALS)]


def _counts(usage: Any) -> dict[str, int]:
    pairs = usage.items() if isinstance(usage, dict) else ()
    return {name: count for name, count in pairs if isinstance(count, int)}
