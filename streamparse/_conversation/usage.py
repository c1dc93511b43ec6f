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
        passes = objects_in(message.usage.get("iterations"))
        left_out = [each for each in passes if each.get("type") in _PASSES_NOT_IN_TOTALS]
        for usage in message.usage, *left_out:
            tokens.update(_counts(usage))
        requests.update(_counts(message.usage.get("server_tool_use")))
    return {**{name: tokens[name] for name in _TOKENS}, "server_tool_use": dict(requests)}


def _counts(usage: Any) -> dict[str, int]:
    pairs = usage.items() if isinstance(usage, dict) else ()
    return {name: count for name, count in pairs if isinstance(count, int)}
