"""The rules for single blocks: what the API refuses, and how that is mended.

`check_request` reports the first rule that a block breaks, and a history applies every mend.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from .wire import (
    RESULT_BLOCKS,
    THINKING_TYPES,
    JSONObject,
    answered_id,
    call_kind,
    is_result_block,
    nested,
    nested_text,
    objects_in,
    text_block,
    without_blocks,
)

ACCUMULATOR_KEYS = ("index", "partial_json", "parsed_output", "family")
_NO_REASON = "The tool failed, and gave no reason."
_LEFT_OUT = "[An attachment was left out, since this result can hold only text.]"
# Bedrock's profiles and provisioned models have names that do not say which model they stand for.
_CLAUDE = r"(?i)claude|anthropic|opus|sonnet|haiku|^arn:.*:(application-|provisioned-)"


class Rule(NamedTuple):
    code: str
    text: str
    advice: str
    is_broken: Callable[[JSONObject], object]
    mend: Callable[[JSONObject], JSONObject] | None = None
    """Without one, the block is left out."""
    is_claudes: bool = False


def is_claude(model: Any) -> bool:
    """Whether Claude's own rules apply. They do unless a name says otherwise."""
    return not (isinstance(model, str) and model) or bool(re.search(_CLAUDE, model))


def broken_rule(block: JSONObject, for_claude: bool) -> Rule | None:
    return next((rule for rule in _rules_for(block, for_claude) if rule.is_broken(block)), None)


def mended_block(block: JSONObject, for_claude: bool = True) -> JSONObject | None:
    for rule in _rules_for(block, for_claude):
        if rule.is_broken(block):
            if rule.mend is None:
                return None
            block = rule.mend(block)
    return block


def mended_blocks(blocks: list[JSONObject], for_claude: bool = True) -> list[JSONObject]:
    """A message's content as the API takes it. Nothing is left of one that says nothing."""
    mended = [mended_block(block, for_claude) for block in blocks]
    gone = {at for at, block in enumerate(mended) if block is None}
    kept = without_blocks([new or old for new, old in zip(mended, blocks, strict=True)], gone)
    return [] if is_blank(kept) else kept


def is_blank(content: Any) -> bool:
    if isinstance(content, list):
        return all(nested(b, "type") == "text" and is_blank(b.get("text")) for b in content)
    return content is None or (isinstance(content, str) and not content.strip())


def why_malformed(item: Any, role: str) -> str | None:
    """Why this is no block of a message. Types that are not known here pass."""
    if (kind := nested_text(item, "type")) is None:
        return "it is not an object with a type"
    needed = RESULT_BLOCKS[kind][0] if kind in RESULT_BLOCKS else {}
    if kind in ("tool_use", "tool_result"):
        needed = {"id" if kind == "tool_use" else "tool_use_id": str}
    for key, expected in needed.items():
        if not isinstance(item.get(key), expected) and not is_blank([item]):
            return f"its `{key}` is missing or of the wrong type"
    is_servers = answered_id(item) is not None and kind != "tool_result"
    if role != "assistant" and (kind in THINKING_TYPES or call_kind(item) or is_servers):
        return f"only the assistant's messages hold {kind} blocks"
    if (role, kind) == ("system", "tool_result"):
        return "only the user's messages hold tool_result blocks"
    return None


def why_not_last(block: JSONObject) -> str | None:
    """Why a request may not end in this block of the assistant's."""
    if block.get("type") in THINKING_TYPES:
        return "final_thinking"
    is_spaced = block.get("type") == "text" and (nested_text(block, "text") or "")[-1:].isspace()
    return "final_space" if is_spaced else None


def as_text(value: Any) -> JSONObject:
    """A text block for what is no block."""
    return text_block(value if isinstance(value, str) else msgspec.json.encode(value).decode())


def holds_more_than_text(result: JSONObject) -> bool:
    return any(item.get("type") != "text" for item in objects_in(result.get("content")))


def with_text_only(result: JSONObject) -> JSONObject:
    items = [i if i["type"] == "text" else text_block(_LEFT_OUT) for i in result["content"]]
    return {**result, "content": items}


def _rules_for(block: JSONObject, for_claude: bool) -> list[Rule]:
    rules = _RULES.get("call" if call_kind(block) else nested_text(block, "type"), [])
    return rules if for_claude else [rule for rule in rules if not rule.is_claudes]


def _without(*keys: str) -> Callable[[JSONObject], JSONObject]:
    return lambda block: {key: value for key, value in block.items() if key not in keys}


def _with_parsed_input(call: JSONObject) -> JSONObject:
    given = call.get("input") or {}
    try:
        parsed = msgspec.json.decode(given) if isinstance(given, str) else given
    except (ValueError, RecursionError):
        parsed = None
    return {**call, "input": parsed if isinstance(parsed, dict) else {"INVALID_JSON": given}}


def _has_failed(result: JSONObject) -> bool:
    return bool(result.get("is_error")) or result.get("status") == "failed"


def _holds_data(result: JSONObject) -> bool:
    if isinstance(content := result.get("content"), list):
        return not all(map(is_result_block, content))
    return not isinstance(content, str | None)


def _with_data_as_text(result: JSONObject) -> JSONObject:
    content = result["content"]
    items = content if isinstance(content, list) else [content]
    if not any(map(is_result_block, items)):
        return {**result, "content": as_text(content)["text"]}
    return {**result, "content": [i if is_result_block(i) else as_text(i) for i in items]}


def _holds_blank_text(result: JSONObject) -> bool:
    return any(is_blank([item]) for item in objects_in(result.get("content")))


def _without_blank_text(result: JSONObject) -> JSONObject:
    return {**result, "content": [item for item in result["content"] if not is_blank([item])]}


_REMOVE = "Remove it."
_EXTRA_KEY = Rule(
    "extra_key",
    "The API refuses this key.",
    _REMOVE,
    lambda block: not block.keys().isdisjoint(ACCUMULATOR_KEYS),
    _without(*ACCUMULATOR_KEYS),
)
_RULES: dict[str | None, list[Rule]] = {
    "text": [
        Rule("empty_text", "The text is empty.", _REMOVE, lambda block: not block.get("text")),
        _EXTRA_KEY,
    ],
    "thinking": [
        Rule(
            "unsigned_thinking",
            "The thinking has no signature.",
            _REMOVE,
            lambda block: not block.get("signature"),
            is_claudes=True,
        ),
        _EXTRA_KEY,
    ],
    "redacted_thinking": [_EXTRA_KEY],
    "compaction": [
        Rule("empty_compaction", "The summary is empty.", _REMOVE, lambda b: b.get("content") == "")
    ],
    "call": [
        Rule(
            "nameless_call", "The call has no name.", _REMOVE, lambda c: not nested_text(c, "name")
        ),
        Rule(
            "input_not_object",
            "The input is no object.",
            "Send it parsed.",
            lambda call: not isinstance(call.get("input"), dict),
            _with_parsed_input,
        ),
        _EXTRA_KEY,
    ],
    # In this order, since one mend may leave work for the next.
    "tool_result": [
        Rule(
            "status_with_error",
            "It has status and is_error.",
            "Keep one.",
            lambda result: result.get("status") and result.get("is_error"),
            _without("status"),
        ),
        Rule(
            "result_not_blocks",
            "The content is neither a string nor blocks that a result is known to hold.",
            "Send data as JSON text.",
            _holds_data,
            _with_data_as_text,
        ),
        Rule(
            "empty_text",
            "The result holds a blank text block.",
            _REMOVE,
            _holds_blank_text,
            _without_blank_text,
        ),
        Rule(
            "error_not_text",
            "An error result holds more than text.",
            "Send text only.",
            lambda result: _has_failed(result) and holds_more_than_text(result),
            with_text_only,
        ),
        Rule(
            "empty_error",
            "An error result is empty.",
            "Say what went wrong.",
            lambda result: _has_failed(result) and is_blank(result.get("content")),
            lambda result: {**result, "content": _NO_REASON},
        ),
    ],
}
