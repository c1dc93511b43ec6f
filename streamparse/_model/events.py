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

    def __init_subclass__(cls) -> None:
        cls.type = _snake_case(cls.__name__)


class MessageStarted(_Event, frozen=True):
    """A response begins. Its content is empty: prefilled blocks follow as events."""

    message: Message


class BlockStarted(_Event, frozen=True):
    """Any text that the block already holds follows as a delta, so show deltas only."""

    index: int
    block: Block


class TextDelta(_Event, frozen=True):
    index: int
    text: str


class ThinkingDelta(_Event, frozen=True):
    index: int
    text: str


class InputDelta(_Event, frozen=True):
    """A raw piece of a call's input."""

    index: int
    call_id: str
    fragment: str


class FieldDelta(_Event, frozen=True):
    """More decoded text of the string at `path` in a call's input."""

    index: int
    call_id: str
    name: str
    path: Path
    text: str


class FieldDone(_Event, frozen=True):
    """The value at `path` in a call's input is final. For display: decide by `call.input`."""

    index: int
    call_id: str
    name: str
    path: Path
    value: Any


class CitationAdded(_Event, frozen=True):
    index: int
    citation: JSONObject


class BlockDone(_Event, frozen=True):
    index: int
    block: Block
    cut: bool = False
    """The block ended before it was finished."""
    incomplete: bool = False
    """The block has left `content`, and the next one takes its index."""


class CallReady(_Event, frozen=True):
    """The call is valid. If it is a client call, nothing can void it any more: run it."""

    call: ToolCall


class CallDropped(_Event, frozen=True):
    """The call must not run, and is no longer pending."""

    call: ToolCall
    reason: DropReason


class CallProgress(_Event, frozen=True):
    """A tool that is a generator has yielded `value`. Only `run` and `arun` give this."""

    call: ToolCall
    value: Any


class CallFinished(_Event, frozen=True):
    """A result met its call, which may be many responses old."""

    call: ToolCall
    result: ToolResult


class Ping(_Event, frozen=True):
    pass


class Notice(_Event, frozen=True):
    """A departure from the protocol that was survived."""

    code: str
    detail: str


class Unknown(_Event, frozen=True):
    """An event or a delta that could not be applied."""

    payload: JSONObject


class MessageDone(_Event, frozen=True):
    """The message is whole."""

    message: Message


class Failed(_Event, frozen=True):
    """The last event of a body that failed or was given up."""

    kind: FailureKind
    text: str
    retryable: bool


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
