"""Bedrock's binary event stream, turned into SSE so that one parser reads both."""

import struct
from base64 import b64decode
from collections.abc import Iterator
from typing import Any

from .._decoding import strict_json
from .._decoding.sse import frame_of
from .._model.errors import APIError, ProtocolError, TruncatedError, excerpt
from .._model.wire import nested_text
from .extras import require

CONTENT_TYPE = "application/vnd.amazon.eventstream"
_PRELUDE_SIZE = 12


class BedrockFrames:
    def __init__(self) -> None:
        self._botocore = require("botocore.eventstream", "bedrock", "reading Bedrock's frames")
        self._held = bytearray()

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """One SSE frame for each event. Raises `StreamError` for damage and for exceptions."""
        held = self._held
        held += chunk
        # botocore copies all that it holds at every step, so it gets one whole frame at a time.
        while len(held) >= _PRELUDE_SIZE:
            size = max(int.from_bytes(held[:4]), _PRELUDE_SIZE)
            if size > len(held):
                self._decode(held[:_PRELUDE_SIZE])  # a damaged length must not be waited for
                return
            frame = held[:size]
            del held[:size]
            yield self._decode(frame)

    def finish(self) -> None:
        if self._held:
            raise TruncatedError("the stream ended inside a Bedrock frame")

    def _decode(self, frame: bytearray) -> bytes:
        buffer = self._botocore.EventStreamBuffer()
        buffer.add_data(bytes(frame))
        try:
            message = next(buffer, None)
            return b"" if message is None else _to_sse(message.headers, message.payload)
        except (self._botocore.ParserError, struct.error, KeyError, ValueError) as error:
            raise ProtocolError(f"a Bedrock frame is damaged: {excerpt(str(error))}") from None


def is_boto_stream(source: Any) -> bool:
    return type(source).__name__ == "EventStream"


def boto_chunks(events: Any) -> Iterator[bytes]:
    """SSE for the body of boto3's `invoke_model_with_response_stream`."""
    errors = require("botocore.exceptions", "bedrock", "reading a boto3 response")
    try:
        for event in events:
            if "chunk" in event:
                yield _event_frame(event["chunk"]["bytes"])
    except errors.EventStreamError as error:
        detail = error.response["Error"]
        raise _api_error(detail.get("Code"), detail.get("Message")) from error


def _to_sse(headers: dict[str, Any], payload: bytes) -> bytes:
    kind = headers.get(":message-type")
    if kind == "error":
        raise _api_error(headers.get(":error-code"), headers.get(":error-message"))
    body = strict_json.decode(payload)
    if kind == "exception":
        raise _api_error(headers.get(":exception-type"), nested_text(body, "message"))
    if (name := headers.get(":event-type")) != "chunk":
        raise ProtocolError(f"a Bedrock frame holds {name!r}: the Converse API is another format")
    return _event_frame(b64decode(nested_text(body, "bytes") or ""))


def _event_frame(event: bytes) -> bytes:
    return frame_of(event) if b'"type"' in event else b""  # Bedrock adds chunks of its own


def _api_error(name: Any, text: Any) -> APIError:
    return APIError.from_body({"type": str(name), "message": f"{text} ({name})"})
