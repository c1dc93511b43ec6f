"""Keeping a chat usable after the API has refused a request as invalid.

Code cannot rely on the refusal's wording. But the cause is most likely among what the API has never
accepted, such as a damaged image or a huge result, and is unlikely to be a short text.
"""

from .._model.errors import APIError, StreamError
from .._model.wire import JSONObject, blocks_of, role_of, text_block

_LONGEST_KEPT = 20_000
_LEFT_OUT = "[This was left out, because a request with it was refused.]"


def is_refusal(error: StreamError) -> bool:
    return isinstance(error, APIError) and error.status in (400, 413, 422)


def without_suspects(state: JSONObject) -> JSONObject:
    """A saved conversation, less its unaccepted files and long texts, and its container."""
    messages, at = state["messages"].copy(), len(state["messages"]) - 1
    while at >= 0 and role_of(messages[at]) == "user":
        messages[at] = messages[at] | {"content": [*map(_harmless, blocks_of(messages[at]))]}
        at -= 1
    changes = {key: value for key, value in state["changes"].items() if key != "container"}
    return state | {"messages": messages, "changes": changes, "container_id": None}


def _harmless(block: JSONObject) -> JSONObject:
    if block["type"] == "tool_result":
        return (
            block | {"content": [*map(_harmless, blocks_of(block))]} if blocks_of(block) else block
        )
    is_short_text = block["type"] == "text" and len(block["text"]) <= _LONGEST_KEPT
    return block if is_short_text else text_block(_LEFT_OUT)
