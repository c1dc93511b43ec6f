"""What the API's plain dicts mean: which are calls, which are results, which may go back."""

from collections.abc import Container, Iterable, Iterator
from itertools import pairwise
from typing import Any, Literal, TypeAlias, TypeVar

import msgspec

JSONObject: TypeAlias = dict[str, Any]
CallKind: TypeAlias = Literal["client", "server", "mcp"]
T = TypeVar("T")

THINKING_TYPES = ("thinking", "redacted_thinking")
CALL_TYPES = ("tool_use", "server_tool_use", "mcp_tool_use")  # today's: see also `call_kind`
BLOCK_EVENTS = ("content_block_start", "content_block_delta", "content_block_stop")
# The deltas that append, and the key that holds their piece.
PIECE_KEYS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "input_json_delta": "partial_json",
}
_CALL_KINDS: dict[str, CallKind] = {"tool_use": "client", "mcp_tool_use": "mcp"}
# The blocks that a result may hold: the keys that each needs, and those that it may have.
RESULT_BLOCKS: dict[str, tuple[dict[str, Any], tuple[str, ...]]] = {
    "text": ({"text": str}, ("citations",)),
    "image": ({"source": dict}, ("transformations",)),
    "document": ({"source": dict}, ("citations", "context", "title")),
    "search_result": ({"source": str, "title": str, "content": list | tuple}, ("citations",)),
    "tool_reference": ({"tool_name": str}, ()),
    "browser_state": ({"tabs": list | tuple}, ("state_changes",)),
}


def plain(value: T) -> T:
    """A deep copy made of dicts and lists. SDK objects become the dicts that they stand for."""
    copy: T = msgspec.to_builtins(value, enc_hook=sdk_to_dict)
    return copy


def sdk_to_dict(value: Any) -> Any:
    """The SDK's own rule for sending a model back: set fields only, and none of its additions."""
    if hasattr(value, "model_dump"):
        added = getattr(value, "__api_exclude__", None)
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=added)
    if hasattr(value, "to_dict"):  # the SDK's decorated tools
        return value.to_dict()
    if hasattr(value, "read") or hasattr(value, "__fspath__"):
        raise TypeError("a file or a path can be sent only as the data of a base64 source")
    if isinstance(value, Iterator):
        return list(value)
    raise TypeError(f"{type(value).__name__} is neither JSON nor an SDK object")


def nested(value: Any, *keys: str) -> Any:
    """`value[key][key]...`, or None where the shape is another."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def nested_text(value: Any, *keys: str) -> str | None:
    """The same for a string. It is called for every block, so it has a loop of its own."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else None


def objects_in(value: Any) -> list[JSONObject]:
    """The objects in a list. Anything else, such as content given as a string, has none."""
    if not isinstance(value, (list, tuple)):
        return []
    return [item for item in value if isinstance(item, dict)]


def text_block(text: str) -> JSONObject:
    return {"type": "text", "text": text}


def role_of(message: JSONObject) -> str | None:
    return nested_text(message, "role")


def blocks_of(message: JSONObject) -> list[JSONObject]:
    content = message.get("content")
    return [text_block(content)] if isinstance(content, str) else objects_in(content)


def is_content(value: Any) -> bool:
    """Whether this is blocks for a result, and not rows of data, which may have a `type` too."""
    return isinstance(value, (list, tuple)) and bool(value) and all(map(is_result_block, value))


def is_result_block(item: Any) -> bool:
    if isinstance(kind := getattr(item, "type", None), str) and kind in RESULT_BLOCKS:
        item = sdk_to_dict(item) if hasattr(item, "model_dump") or hasattr(item, "to_dict") else {}
    if (kind := nested_text(item, "type")) not in RESULT_BLOCKS:
        return False
    needed, optional = RESULT_BLOCKS[kind]
    known = {"type", "cache_control", *needed, *optional}
    return (
        all(isinstance(item.get(key), expected) for key, expected in needed.items())
        and all(key in known or value is None for key, value in item.items())
        and (needed.get("source") is not dict or "type" in item["source"])
    )


def call_kind(block: JSONObject) -> CallKind | None:
    """Who runs the call, or None if the block is no call. New `*_tool_use` types are calls too."""
    name = block.get("type")
    if isinstance(name, str) and isinstance(block.get("id"), str):
        return _CALL_KINDS.get(name, "server" if name.endswith("_tool_use") else None)
    return None


def answered_id(block: JSONObject) -> str | None:
    """The id of the call that the block answers, or None if it is no result."""
    name = block.get("type")
    if isinstance(name, str) and (name == "tool_result" or name.endswith("_tool_result")):
        return nested_text(block, "tool_use_id")
    return None


def unanswered_ids(blocks: list[JSONObject]) -> set[str]:
    answered = set(map(answered_id, blocks))
    return {block["id"] for block in blocks if call_kind(block) and block["id"] not in answered}


def without_blocks(blocks: list[JSONObject], gone: set[int]) -> list[JSONObject]:
    """Leave out the blocks at these positions, and the thinking that the gap would spoil.

    To the API, signed thinking has been modified if a call has left from between two blocks of
    it, or if they have become neighbours.
    """
    if not gone:
        return blocks
    kept = {at: block for at, block in enumerate(blocks) if at not in gone}
    signed = [at for at, block in kept.items() if _is_signed(block)]
    for before, after in pairwise(signed):
        lost = [blocks[at] for at in range(before + 1, after) if at in gone]
        if lost and (len(lost) == after - before - 1 or any(map(call_kind, lost))):
            # A turn that goes on needs its first thinking, and all before the gap is unchanged.
            goes_on = unanswered_ids(list(kept.values()))
            for at in signed[signed.index(after) if goes_on else 0 :]:
                del kept[at]
            break
    return list(kept.values())


def without_calls(blocks: Iterable[JSONObject], ids: Container[str | None]) -> list[JSONObject]:
    """Leave out these calls. What they called in turn stays, but no longer names its caller."""
    every = [
        {key: value for key, value in block.items() if key != "caller"}
        if nested_text(block, "caller", "tool_id") in ids
        else block
        for block in blocks
    ]
    gone = {at for at, block in enumerate(every) if call_kind(block) and block["id"] in ids}
    return without_blocks(every, gone)


def without_voided(blocks: list[JSONObject]) -> list[JSONObject]:
    """Leave out what the last `fallback` block voids: the thinking and open calls before it."""
    types = [block.get("type") for block in blocks]
    if "fallback" not in types:
        return blocks
    last = len(types) - 1 - types[::-1].index("fallback")
    declined = [
        block
        for block in blocks[:last]
        if block.get("type") not in (*THINKING_TYPES, "connector_text")
    ]
    return without_calls(declined, unanswered_ids(blocks)) + blocks[last:]


def _is_signed(block: JSONObject) -> bool:
    kind = block.get("type")
    return kind == "redacted_thinking" or (kind == "thinking" and bool(block.get("signature")))
