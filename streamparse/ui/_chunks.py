"""The chunks of the AI SDK's UI message stream, and their frames."""

from typing import TypeAlias

import msgspec
from msgspec import Struct

from .._model.wire import JSONObject

_encode = msgspec.json.Encoder().encode

SSE_HEADERS = {
    "content-type": "text/event-stream",
    "cache-control": "no-cache",
    "connection": "keep-alive",
    "x-accel-buffering": "no",  # or nginx holds the stream back
}
DONE = b"data: [DONE]\n\n"


class Delta(Struct, gc=False):
    """The commonest chunks. A struct encodes more quickly than a dict, and says that it merges."""

    id: str
    delta: str


class TextChunk(Delta, tag="text-delta"):
    pass


class ReasoningChunk(Delta, tag="reasoning-delta"):
    pass


class InputChunk(Delta, tag="tool-input-delta"):
    id: str = msgspec.field(name="toolCallId")
    delta: str = msgspec.field(name="inputTextDelta")


Chunk: TypeAlias = JSONObject | Delta

DECISION = "tool-approval-response"
"""`{type, approvalId, approved, reason?}`. It is stored but never sent, since `ai` 6 refuses it."""


def frame(chunk: JSONObject | Struct) -> bytes:
    return b"data: %b\n\n" % _encode(chunk)


def typed(chunk: JSONObject) -> Chunk:
    """A chunk that was read back from JSON, as it was."""
    kind = _DELTAS.get(chunk["type"])
    return msgspec.convert(chunk, kind) if kind else chunk


_DELTAS: dict[str, type[Delta]] = {
    "text-delta": TextChunk,
    "reasoning-delta": ReasoningChunk,
    "tool-input-delta": InputChunk,
}
