"""Typed, paired events from the bytes of Claude's Messages API stream."""

from importlib import import_module
from typing import TYPE_CHECKING

from ._assembly.parser import Parser
from ._decoding.partial_json import PartialJSON
from ._decoding.sse_decoder import ServerSentEvent, SSEDecoder
from ._model.blocks import Block, OtherBlock, TextBlock, ThinkingBlock, ToolCall, ToolResult
from ._model.errors import (
    APIError,
    BusyError,
    JSONError,
    LimitError,
    ProtocolError,
    StreamError,
    ToolError,
    TruncatedError,
)
from ._model.events import (
    BlockDone,
    BlockStarted,
    CallDropped,
    CallFinished,
    CallProgress,
    CallReady,
    CitationAdded,
    Event,
    Failed,
    FieldDelta,
    FieldDone,
    InputDelta,
    MessageDone,
    MessageStarted,
    Notice,
    Ping,
    TextDelta,
    ThinkingDelta,
    Unknown,
)
from ._model.limits import Limits
from ._model.message import Message
from ._model.results import FetchedDocument, ProgramOutput, SearchHit
from ._transport.parse import aparse, parse

# A program that only parses should not wait for all that drives a turn to be imported.
_IMPORTED_LATE = {
    "check_request": "._conversation.check",
    "Conversation": "._conversation.conversation",
    "Problem": "._conversation.problems",
    "AsyncTurn": "._turns.arun",
    "arun": "._turns.arun",
    "coalesce": "._turns.coalesce",
    "Turn": "._turns.run",
    "run": "._turns.run",
}

if TYPE_CHECKING:
    from ._conversation.check import check_request
    from ._conversation.conversation import Conversation
    from ._conversation.problems import Problem
    from ._turns.arun import AsyncTurn, arun
    from ._turns.coalesce import coalesce
    from ._turns.run import Turn, run
else:

    def __getattr__(name):
        if name not in _IMPORTED_LATE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(_IMPORTED_LATE[name], __name__), name)
        return globals()[name]

    def __dir__():
        return sorted({*globals(), *__all__})


__all__ = [
    "APIError",
    "AsyncTurn",
    "Block",
    "BlockDone",
    "BlockStarted",
    "BusyError",
    "CallDropped",
    "CallFinished",
    "CallProgress",
    "CallReady",
    "CitationAdded",
    "Conversation",
    "Event",
    "Failed",
    "FetchedDocument",
    "FieldDelta",
    "FieldDone",
    "InputDelta",
    "JSONError",
    "LimitError",
    "Limits",
    "Message",
    "MessageDone",
    "MessageStarted",
    "Notice",
    "OtherBlock",
    "Parser",
    "PartialJSON",
    "Ping",
    "Problem",
    "ProgramOutput",
    "ProtocolError",
    "SSEDecoder",
    "SearchHit",
    "ServerSentEvent",
    "StreamError",
    "TextBlock",
    "TextDelta",
    "ThinkingBlock",
    "ThinkingDelta",
    "ToolCall",
    "ToolError",
    "ToolResult",
    "TruncatedError",
    "Turn",
    "Unknown",
    "aparse",
    "arun",
    "check_request",
    "coalesce",
    "parse",
    "run",
]
