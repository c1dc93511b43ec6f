"""Keeping a chat usable after the API has refused a request as invalid.

Code cannot rely on the refusal's wording. But the cause is most likely among what the API has never
accepted, such as a damaged image or a huge result, and is unlikely to be a short text. It may
also be none of these, as when the account has no credit. So they are only suspects, and leave the
history only if the API accepts the same request without them.
"""

import json

from .._conversation.conversation import Conversation
from .._model.errors import APIError, StreamError
from .._model.wire import JSONObject, blocks_of, role_of, text_block

_LONGEST_KEPT = 20_000
_LEFT_OUT = "[This was left out, because a request with it was refused.]"


def is_refusal(error: StreamError) -> bool:
    return isinstance(error, APIError) and error.status in (400, 413, 422)


def without_suspects(conversation: Conversation) -> Conversation | None:
    """A copy without the container and the unaccepted files and long texts, if it has any.

    The question itself stays whole, since an answer to a part of it would mislead.
    """
    state = json.loads(conversation.state())
    messages = state["messages"].copy()
    for at in reversed(range(len(messages))):
        if role_of(messages[at]) != "user":
            break
        blocks, is_last = blocks_of(messages[at]), at == len(messages) - 1
        kept = [b if is_last and b["type"] != "tool_result" else _harmless(b) for b in blocks]
        messages[at] = messages[at] | {"content": kept}
    changes = {key: value for key, value in state["changes"].items() if key != "container"}
    smaller = state | {"messages": messages, "changes": changes, "container_id": None}
    return None if smaller == state else Conversation.restore(smaller)


def _harmless(block: JSONObject) -> JSONObject:
    if block["type"] == "tool_result":
        content = [*map(_harmless, blocks_of(block))]
        return block if content == blocks_of(block) else block | {"content": content}
    is_short_text = block["type"] == "text" and len(block["text"]) <= _LONGEST_KEPT
    return block if is_short_text else text_block(_LEFT_OUT)
