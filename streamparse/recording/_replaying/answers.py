"""A recorded response in the form that a request asks for: streamed or not."""

from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from ..._decoding import strict_json
from ..._decoding.sse import frame_of
from ..._model.blocks import Block, TextBlock, ThinkingBlock, ToolCall
from ..._model.errors import ERROR_TYPES, APIError, StreamError
from ..._model.events import MessageDone
from ..._model.message import Message
from ..._model.secrets import Headers
from ..._model.wire import JSONObject
from ..._transport import bedrock
from .._items import JSON, SSE, Chunk, Chunks, End, Head, Response
from .._reading.reader import Reader
from .._reading.wrappings import from_bedrock

_STATUSES = {kind: status for status, kind in ERROR_TYPES.items()}
_STOP_KEYS = ("stop_reason", "stop_sequence", "stop_details")
_PIECE = 16  # characters in a delta, about as the API sends them


def outcome(response: Response) -> Message | StreamError:
    """The response's last message, or what it failed with."""
    head = Head(status_code=response.status_code, headers=response.headers)
    steps = list(Reader().steps([head, Chunks([response.body]), End(response.ending)]))
    done = [event for step in steps for event in step.events if isinstance(event, MessageDone)]
    return steps[-1].error or done[-1].message


def as_asked(response: Response, streamed: bool) -> Response:
    if response.status_code != 200:
        return response
    if streamed and not response.is_json:
        if response.headers.get("content-type") != bedrock.CONTENT_TYPE:
            return response
        chunks: list[Chunk] = []
        with suppress(StreamError):  # what is damaged replays as a cut
            chunks += from_bedrock(response.chunks)
        return replace(response, headers=response.headers | SSE, chunks=chunks)
    result = outcome(response)
    if isinstance(result, APIError):
        return http_error(_STATUSES.get(result.error_type, 500), result.to_body())
    if isinstance(result, StreamError):
        return replace(response, chunks=[], ending="broken")
    if response.is_json and not streamed:
        return response
    if streamed:
        body, at = b"".join(frame_of(strict_json.encode(e)) for e in _events(result)), None
    else:
        body, at = strict_json.encode(result.to_dict()), response.chunks[-1].at
    headers = response.headers | (SSE if streamed else JSON)
    return replace(response, headers=headers, chunks=[Chunk(body, at)], ending="complete")


def http_error(status: int, body: JSONObject) -> Response:
    chunks = [Chunk(strict_json.encode(body), 0.0)]
    return Response(status_code=status, headers=JSON.copy(), chunks=chunks)


def http_head(status: int, headers: Headers) -> bytes:
    """What a socket would give before a chunked body."""
    from http.client import responses as reasons

    lines = [f"HTTP/1.1 {status} {reasons.get(status, 'Error')}", "transfer-encoding: chunked"]
    lines += [f"{name}: {' '.join(value.split())}" for name, value in headers]
    return "\r\n".join([*lines, "", ""]).encode("latin-1", "replace")


def _events(message: Message) -> Iterator[JSONObject]:
    wire = message.to_dict()
    stop = {key: wire[key] for key in _STOP_KEYS if key in wire}
    yield {"type": "message_start", "message": wire | dict.fromkeys(stop) | {"content": []}}
    for index, block in enumerate(message.content):
        opening, deltas = _streamed(block)
        yield {"type": "content_block_start", "index": index, "content_block": opening}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": stop, "usage": wire.get("usage", {})}
    yield {"type": "message_stop"}


def _streamed(block: Block) -> tuple[JSONObject, list[JSONObject]]:
    wire = block.to_dict()
    if isinstance(block, ToolCall):
        text, key, kind = strict_json.encode(block.input).decode(), "partial_json", "input_json"
        wire["input"] = {}
    elif isinstance(block, (TextBlock, ThinkingBlock)):
        text, key, kind = wire[block.type], block.type, block.type
        wire[key] = ""
    else:
        return wire, []
    pieces = [text[at : at + _PIECE] for at in range(0, len(text), _PIECE)]
    return wire, [{"type": f"{kind}_delta", key: piece} for piece in pieces]
