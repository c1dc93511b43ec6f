"""Chunks for a client that builds a message again from its start, and for one that broke off."""

from collections.abc import Iterator

from .._decoding import strict_json
from .._model.events import Failed
from .._model.wire import JSONObject
from ..ui._chunks import DECISION, Chunk, Delta, InputChunk
from ..ui._mapping import ChunkMapper

_ENDINGS = ("finish", "abort", "error")
# Not a denial: that is never of the browser's tool, and would leave the stand-in output in place.
_OUTCOMES = ("tool-output-available", "tool-output-error", "tool-input-error")


def replayed(earlier: list[Chunk], later: list[Chunk]) -> Iterator[Chunk]:
    """`earlier` as the opening of one stream that goes on with `later`."""
    whole = [chunk for chunk in earlier + later if not isinstance(chunk, Delta)]
    approved = {c["approvalId"] for c in whole if c["type"] == DECISION and c["approved"]}
    answered = {c["toolCallId"] for c in whole if c["type"] in _OUTCOMES}
    for chunk in earlier:
        if isinstance(chunk, Delta):
            yield chunk
        elif chunk["type"] == "tool-input-available" and chunk["toolCallId"] in answered:
            yield from _without_calling(chunk)
        elif chunk["type"] not in _ENDINGS and chunk.get("approvalId") not in approved:
            yield chunk


def _without_calling(available: JSONObject) -> Iterator[Chunk]:
    """Give a part its input, but do not make the browser run its tool a second time."""
    about = {key: value for key, value in available.items() if key != "input"}
    yield about | {"type": "tool-input-start"}
    yield InputChunk(about["toolCallId"], strict_json.encode(available["input"]).decode())
    del about["toolName"]
    yield about | {"type": "tool-output-available", "output": None, "preliminary": True}


def overtaken(chunks: list[Chunk]) -> list[Chunk]:
    """What ends a message whose calls were waiting when the user said something else."""
    return ChunkMapper(earlier=chunks).finish(None, Failed("aborted", "", retryable=False))


def breaking_off(chunks: list[Chunk], why: str) -> list[Chunk]:
    """What ends a message whose turn could not, as when its worker was killed."""
    mapper = ChunkMapper(earlier=chunks, describe_error=lambda failure: failure.text)
    return mapper.finish(None, Failed("truncated", why, retryable=True))
