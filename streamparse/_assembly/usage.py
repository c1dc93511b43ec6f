"""Token counts replace each other, but some gateways write 0 for a count that they do not know."""

from typing import Any

from .._model.wire import JSONObject

_CACHE_COUNTS = ("cache_creation_input_tokens", "cache_read_input_tokens")


def merge_usage(old: Any, new: JSONObject, has_output: bool) -> JSONObject:
    counts = new
    if None in new.values():
        counts = {key: count for key, count in new.items() if count is not None}
    if not isinstance(old, dict):
        return counts
    if counts.get("input_tokens") != 0 and counts.get("output_tokens") != 0:
        return old | counts
    doubtful = ["output_tokens"] if has_output else []
    # A request has some input, so none is left only if the cache has taken it over.
    if counts.get("input_tokens") == 0 and not any(_grew(key, old, new) for key in _CACHE_COUNTS):
        doubtful += "input_tokens", "output_tokens", *_CACHE_COUNTS
    known = {key: old[key] for key in doubtful if counts.get(key) == 0 and old.get(key)}
    return old | counts | known


def _grew(key: str, old: JSONObject, new: JSONObject) -> bool:
    before, after = old.get(key), new.get(key)
    return isinstance(after, int) and after > (before if isinstance(before, int) else 0)
