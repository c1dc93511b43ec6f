"""What a caller gives: copied as JSON, and refused where no mend would be more than a guess."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec

from .._decoding import strict_json
from .._model.blocks import ToolCall
from .._model.errors import LimitError
from .._model.files import encode_file
from .._model.message import plain_history
from .._model.rules import is_blank, mended_block, why_malformed
from .._model.wire import RESULT_BLOCKS, JSONObject, nested, nested_text, objects_in
from .check_messages import ROLES, is_late_summary
from .mending import mended_message

T = TypeVar("T")
_STATUSES = (None, "running", "completed", "failed")


def given_history(messages: Iterable[Any], for_claude: bool) -> list[JSONObject]:
    if isinstance(messages, str | Mapping) or not isinstance(messages, Iterable):
        raise TypeError(f"messages is a list, not {type(messages).__name__}")
    with _too_deep_as_value_error():
        copy = in_valid_unicode(plain_history(messages, encode_file))
    for position, message in enumerate(copy):
        path, role = f"messages.{position}", nested_text(message, "role")
        if role is None or (for_claude and role not in ROLES):
            raise ValueError(f"{path} has the role {role!r}, which is not one of {ROLES}")
        _refuse_malformed(message.get("content"), role, f"{path}.content")
        for at, block in enumerate(objects_in(message.get("content"))):
            if is_late_summary(block, f"{path}.content.{at}"):
                raise ValueError(f"{path} has a signed summary: remove all that comes before it")
    if copy and copy[-1]["role"] == "user" and is_blank(copy[-1].get("content")):
        raise ValueError("the last message is the user's, and it is blank")
    return copy


def given_user_message(content: Any) -> JSONObject:
    with _too_deep_as_value_error():
        [message] = plain_history([{"role": "user", "content": content}], encode_file)
    if isinstance(content := message["content"], (str, list)):
        _refuse_malformed(content, "user", "content")
        if any(block["type"] == "tool_result" for block in objects_in(content)):
            raise ValueError("a result goes in through add_result, not add_user")
        if (message := mended_message(in_valid_unicode(message)))["content"]:
            return message
    raise ValueError("a user message is a string or a list of blocks, and is not blank")


def given_result(call: ToolCall, content: Any, is_error: bool, status: str | None) -> Any:
    """The content that a result for this call goes back with."""
    if status not in _STATUSES:
        raise ValueError(f"a result's status is one of {_STATUSES}, not {status!r}")
    if call.parent_id and status == "running":
        raise ValueError(f"{call.name} was called from code, so it cannot be left running")
    if not isinstance(content, str | list | tuple | dict | None):
        raise TypeError(f"a result is a string, a list or a dict, not {type(content).__name__}")
    with _too_deep_as_value_error():
        [given] = plain_history([{"content": content}], encode_file)
        content = strict_json.decode(strict_json.encode(given["content"]))
    kinds = {nested_text(item, "type") for item in objects_in(content) or [content]}
    if call.parent_id and kinds & RESULT_BLOCKS.keys() - {"text"}:
        raise ValueError(f"{call.name} was called from code, so its result must be text")
    result = {"type": "tool_result", "content": content, "is_error": is_error, "status": status}
    return nested(mended_block(result), "content")


def in_valid_unicode(value: T) -> T:
    """The API refuses half a surrogate pair, which is what cutting a string can leave."""
    try:
        msgspec.json.encode(value)
    except UnicodeEncodeError:
        value = strict_json.scrub(value)
    return value


def _refuse_malformed(content: Any, role: str, path: str) -> None:
    items = content if isinstance(content, list) else [] if content is None else [content]
    for at, item in enumerate(items):
        if not isinstance(item, str) and (why := why_malformed(item, role)):
            raise ValueError(f"{path}.{at} cannot be sent as a block: {why}")


@contextmanager
def _too_deep_as_value_error() -> Iterator[None]:
    try:
        yield
    except (RecursionError, LimitError):
        raise ValueError("the content is nested too deeply, or contains itself") from None
