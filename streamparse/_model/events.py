"""What a parser emits. `index` is always the block's position in `message.content`."""

from typing import Any, ClassVar, Literal, TypeAlias

from msgspec import Struct

from .blocks import Block, ToolCall, ToolResult
from .message import Message
from .wire import JSONObject

Path: TypeAlias = tuple[str | int, ...]
DropReason: TypeAlias = Literal["cut", "invalid", "fallback", "stop_reason", "failed", "cancelled"]
FailureKind: TypeAlias = Literal["truncated", "api", "protocol", "limit", "aborted"]


def _snake_case(name: str) -> str:
    return "".join(f"_{c.lower()}" if c.isupper() else c for c in name).lstrip("_")


# Events form no reference cycles, and keeping them from the collector makes them cheaper.
class _Event(Struct, frozen=True, gc=False, tag_field="type", tag=_snake_case):
    type: ClassVar[str]
    """The class's name in snake case, such as `text_delta`. It is the tag in JSON."""

    def __init_subclass__(cls) -> None:
        cls.type = _snake_case(cls.__name__)


class MessageStarted(_Event, frozen=True):
    """A response begins. This is the first event of each message."""

    message: Message
    """It has the id, the model and the input tokens. Its content is empty, since blocks that came
    with the start follow as events."""


class BlockStarted(_Event, frozen=True):
    """A block begins. It comes once for each block.

    Any text that the block already holds follows as a delta, so show the deltas only.
    """

    index: int
    """The block's position in `Message.content`."""
    block: Block
    """The block as it began. A call has its name and id, but as a rule no input yet."""


class TextDelta(_Event, frozen=True):
    """More of the answer's text.

    Text that arrives whole comes this way too. Text that a resumed response marks as `replayed`
    does not come again.
    """

    index: int
    """The block's position in `Message.content`."""
    text: str
    """The new piece. It is never empty, and is always valid Unicode."""


class ThinkingDelta(_Event, frozen=True):
    """More of the model's thinking. It follows the rules of `TextDelta`."""

    index: int
    """The block's position in `Message.content`."""
    text: str
    """The new piece, which is never empty."""


class InputDelta(_Event, frozen=True):
    """A piece of the JSON text of a call's input. `FieldDelta` is easier to show.

    A call's pieces join to its input. An input that arrives whole comes just before its
    `BlockDone`, and a call with no arguments may have no pieces.
    """

    index: int
    """The block's position in `Message.content`."""
    call_id: str
    """The call's `id`."""
    fragment: str
    """The new piece. It may end anywhere, even inside an escape."""


class FieldDelta(_Event, frozen=True):
    """More text of one string in a call's input. It needs `fields=True`.

    `PartialJSON` gives these too, and lists what they guarantee.
    """

    index: int
    """The block's position in `Message.content`."""
    call_id: str
    """The call's `id`."""
    name: str
    """The tool's name."""
    path: Path
    """The keys and list positions that lead to it, such as `("files", 0, "name")`."""
    text: str
    """The new piece, with its escapes decoded."""


class FieldDone(_Event, frozen=True):
    """One value in a call's input is finished. It needs `fields=True`.

    It is for display. The rest of the input may yet prove invalid, so act only on `CallReady`.
    """

    index: int
    """The block's position in `Message.content`."""
    call_id: str
    """The call's `id`."""
    name: str
    """The tool's name."""
    path: Path
    """The keys and list positions that lead to it. The whole input comes last, at `()`."""
    value: Any
    """The decoded value. Later events share it, so do not edit it."""


class CitationAdded(_Event, frozen=True):
    """A text block cites a source. This may come before the text that it supports."""

    index: int
    """The block's position in `Message.content`."""
    citation: JSONObject
    """The API's dict, whose keys depend on its `type`."""


class BlockDone(_Event, frozen=True):
    """The server has ended a block, or the response ended inside it. It comes once for each.

    Do not run a call yet: the response may still drop it, and a gateway may send more of
    its input, with a `late_input` notice. Take calls from `CallReady`.
    """

    index: int
    """The block's position in `Message.content`."""
    block: Block
    """The block with all that has come for it."""
    cut: bool = False
    """Whether the block ended before it was finished."""
    incomplete: bool = False
    """Whether the server took the block back. It has then left `Message.content`, and the next
    block gets its index."""


class CallReady(_Event, frozen=True):
    """A call has a valid input. If it is a client call, it is now safe to run.

    For a client call this comes once, just before `MessageDone`, when nothing can void it any more.
    For a server or MCP call, which you do not run, it comes at the block's end. If a gateway sends
    such a call's input later than that, it comes again with the whole input.
    """

    call: ToolCall
    """The call. Check that `call.kind == "client"` before you run it."""


class CallDropped(_Event, frozen=True):
    """A call must not run, and is no longer pending. Take down whatever you show for it."""

    call: ToolCall
    """The call. If its input is at fault, `ToolCall.raw_input` has the text."""
    reason: DropReason
    """Why it was dropped.

    - `cut`: its block was never finished.
    - `invalid`: its input is not exactly one JSON object, or a part of it may be missing.
    - `fallback`: another model took over the response after it.
    - `stop_reason`: the message ended for a reason other than `tool_use` or `end_turn`.
    - `failed`: the response failed after it.
    - `cancelled`: the response or the turn was given up, or the call only repeats another.
    """


class CallProgress(_Event, frozen=True):
    """A tool that is a generator has yielded a value. Only `run` and `arun` give this."""

    call: ToolCall
    """The call that is running."""
    value: Any
    """What the tool yielded."""


class CallFinished(_Event, frozen=True):
    """A result has come for a call, which may be from an earlier response."""

    call: ToolCall
    """The call that is answered."""
    result: ToolResult
    """Its result. If `ToolResult.is_running`, the call stays open and another follows."""


class Ping(_Event, frozen=True):
    """The server is still there. Most programs ignore it."""


class Notice(_Event, frozen=True):
    """The stream broke a rule of the protocol, and the parser could go on.

    With `strict=True` it is a `ProtocolError` instead. :doc:`/topics/streams` has the codes.
    `run` and `arun` also give one with the code `retry` before they send a request again, even
    when strict.
    """

    code: str
    """A stable name for what happened, such as `missing_stop`."""
    detail: str
    """The same in words, for a log. The wording may change."""


class Unknown(_Event, frozen=True):
    """An event or a delta of a type that is new, or one that fits nowhere in the message."""

    payload: JSONObject
    """The decoded event."""


class MessageDone(_Event, frozen=True):
    """The message is whole: the server has said that it is finished, and why."""

    message: Message
    """The final message, like the SDK's `get_final_message()`."""


class Failed(_Event, frozen=True):
    """The last event of a response that failed or was given up.

    Unless it was given up, `parse` goes on to raise the matching `StreamError`.
    """

    kind: FailureKind
    """What went wrong.

    It is `truncated`, `api`, `protocol` or `limit`, after the classes of `StreamError`, or
    `aborted` if your side gave the response up.
    """
    text: str
    """The error's message."""
    retryable: bool
    """Whether sending the same request again may succeed."""


Event: TypeAlias = (
    MessageStarted
    | BlockStarted
    | TextDelta
    | ThinkingDelta
    | InputDelta
    | FieldDelta
    | FieldDone
    | CitationAdded
    | BlockDone
    | CallReady
    | CallDropped
    | CallProgress
    | CallFinished
    | Ping
    | Notice
    | Unknown
    | MessageDone
    | Failed
)
"""Any event. A type checker can prove that a `match` on it is exhaustive.

Only `match` and `isinstance` narrow the type; a test of `event.type` does not. Events are frozen
msgspec structs, so they can be pickled or sent as JSON::

    data = msgspec.json.encode(event)
    event = msgspec.json.decode(data, type=streamparse.Event)
"""
