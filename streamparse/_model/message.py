"""One response's message, and the part of it that may be sent back."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from .blocks import Block, TextBlock, ToolCall, ToolResult
from .files import Reader, skip_file, with_files
from .rules import is_claude, mended_blocks
from .stops import meaning_of
from .wire import (
    THINKING_TYPES,
    JSONObject,
    nested_text,
    objects_in,
    plain,
    without_blocks,
    without_calls,
    without_voided,
)


class Message(Struct, frozen=True):
    """The assistant's message that one response builds. It never changes.

    `MessageDone` has the final one, and `Parser.message` a snapshot of the one that is arriving.
    """

    id: str | None = None
    """The API's id for it. None if a gateway sent none."""
    model: str | None = None
    """The model that wrote it. After a fallback, that is the model that took over."""
    content: tuple[Block, ...] = ()
    """Its blocks, in the order in which they began. Dropped calls are here too."""
    stop_reason: str | None = None
    """Why the model stopped, such as `end_turn` or `max_tokens`. None until it has."""
    usage: JSONObject = {}
    """The token counts as the API's dict, such as `usage["output_tokens"]`."""
    extra: JSONObject = {}
    """Every other field of the API's message, such as `stop_details` and `container`."""
    cut: bool = False
    """Whether the response failed or was given up before it was whole."""
    request_id: str | None = None
    """The response's `request-id` header, for reports to support. `==` does not compare it."""

    def __eq__(self, other: object) -> bool:
        return type(other) is Message and astuple(self)[:-1] == astuple(other)[:-1]

    def __ne__(self, other: object) -> bool:
        return not self == other

    @property
    def text(self) -> str:
        """The text of all its text blocks, joined. Thinking is left out."""
        return "".join(block.text for block in self.content if isinstance(block, TextBlock))

    @property
    def resumption_token(self) -> str | None:
        """The token with which the API can go on from where it broke off, if it gave one."""
        return nested_text(self.extra, "stop_details", "resumption", "token")

    def to_dict(self) -> JSONObject:
        """A copy as the API would have returned it without streaming, unknown fields included."""
        wire: JSONObject = {}
        for name in "id", "model", "stop_reason":
            if (value := getattr(self, name)) is not None:
                wire[name] = value
        if self.usage:
            wire["usage"] = self.usage
        content = [block._wire() for block in self.content]  # noqa: SLF001 (so it is copied once)
        return plain({**wire, **self.extra, "content": content})

    def to_param(self) -> Any:  # so that it fits the SDK's `MessageParam`
        """A copy to append to the next request's `messages`. Skip it if it has no content.

        What the API would refuse is left out: calls that were cut or voided, empty text, and
        thinking with no signature. A client call that was dropped as `invalid` stays if the stop
        reason lets calls run, and you must answer it with `ToolCall.invalid_input_result`.
        """
        content = mended_blocks(reply_blocks(self), is_claude(self.model))
        return {"role": "assistant", "content": content}


def reply_blocks(message: Message, is_resuming: bool = False) -> list[JSONObject]:
    """The blocks that count, not yet mended. With a token, so do the complete client calls."""
    blocks = [block.to_dict() for block in message.content]
    for block in blocks:
        for citation in objects_in(block.get("citations")):
            citation.pop("file_id", None)  # the one field that requests do not have
    blocks = without_voided(without_blocks(blocks, _repeated_calls(message)))
    blocks = without_calls(blocks, _dropped_ids(message, is_resuming))
    stop = meaning_of(message.stop_reason)
    if message.resumption_token:
        if blocks and blocks[-1]["type"] == "thinking" and not blocks[-1].get("signature"):
            blocks.pop()  # it was cut
    elif message.cut or stop.cuts or stop.continues:
        while blocks and (blocks[-1]["type"] in THINKING_TYPES or blocks[-1].get("text") == ""):
            blocks.pop()
    return blocks


def _repeated_calls(message: Message) -> set[int]:
    repeats: set[int] = set()
    open_ids: set[str] = set()
    for at, block in enumerate(message.content):
        if isinstance(block, ToolCall):
            if block.id in open_ids:
                repeats.add(at)
            open_ids.add(block.id)
        elif isinstance(block, ToolResult):
            open_ids.discard(block.tool_use_id)
    return repeats


def _dropped_ids(message: Message, is_resuming: bool) -> set[str]:
    def is_kept(call: ToolCall) -> bool:
        if message.cut or message.stop_reason is None:
            return False
        if call.kind != "client":
            return call.raw_input is None
        if is_resuming:
            return call.raw_input is None or call is not message.content[-1]
        return meaning_of(message.stop_reason).runs_calls

    answered = {block.tool_use_id for block in message.content if isinstance(block, ToolResult)}
    calls = [block for block in message.content if isinstance(block, ToolCall)]
    return {call.id for call in calls if call.id not in answered and not is_kept(call)}


def message_from_wire(
    head: JSONObject, content: tuple[Block, ...], cut: bool, request_id: str | None
) -> Message:
    """`head` is the wire's message without `content`. Nulls and odd values stay in `extra`."""
    extra = head.copy()
    return Message(
        extra.pop("id") if type(head.get("id")) is str else None,
        extra.pop("model") if type(head.get("model")) is str else None,
        content,
        extra.pop("stop_reason") if type(head.get("stop_reason")) is str else None,
        extra.pop("usage") if type(head.get("usage")) is dict and head["usage"] else {},
        extra,
        cut,
        request_id,
    )


def plain_history(messages: Iterable[Any], read: Reader = skip_file) -> list[JSONObject]:
    """A copy of a request's `messages` as dicts, which may hold the SDK's objects or ours."""
    return plain([with_files(_as_param(message), read) for message in messages])


def _as_param(message: Any) -> JSONObject:
    if isinstance(message, Message):
        message = message.to_param()
    is_dict = isinstance(message, dict)
    if not is_dict and not hasattr(message, "role"):
        raise TypeError(f"a message has a role and content, and is no {type(message).__name__}")
    param: JSONObject = message if is_dict else {"role": message.role, "content": message.content}
    content = param.get("content")
    is_single = isinstance(content, (str, dict)) or hasattr(content, "read")
    if is_single or not isinstance(content, Iterable):
        return param
    blocks = [block.to_dict() if isinstance(block, Block) else block for block in content]
    return {**param, "content": blocks}
