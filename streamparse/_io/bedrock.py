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
_API_ERRORS = {
    "throttlingexception": "rate_limit_error",
    "validationexception": "invalid_request_error",
    "internalserverexception": "api_error",
    "modelstreamerrorexception": "api_error",
    "modeltimeoutexception": "timeout_error",
    "serviceunavailableexception": "overloaded_error",
}
# botocore copies its whole buffer for each frame that it takes out.
_FEED_SIZE = 4096


class BedrockFrames:
    def __init__(self) -> None:
        self._botocore = require("botocore.eventstream", "bedrock", "reading Bedrock's frames")
        self._buffer = self._botocore.EventStreamBuffer()
        self._held: list[bytes] = []
        self._unread = self._wanted = 0

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """One SSE frame for each event. Raises `StreamError` for damage and for exceptions."""
        for start in range(0, len(chunk), _FEED_SIZE):
            self._held.append(piece := chunk[start : start + _FEED_SIZE])
            self._unread += len(piece)
            if self._unread >= self._wanted:
                self._buffer.add_data(b"".join(self._held))
                self._held.clear()
                yield from self._frames()

    def finish(self) -> None:
        if self._unread:
            raise TruncatedError("the stream ended inside a Bedrock frame")

    def _frames(self) -> Iterator[bytes]:
        try:
            for message in self._buffer:
                self._unread -= message.prelude.total_length
                yield _to_sse(message.headers, message.payload)
        except (self._botocore.ParserError, struct.error, KeyError, ValueError) as error:
            raise ProtocolError(f"a Bedrock frame is damaged: {excerpt(str(error))}") from None
        self._wanted = getattr(getattr(self._buffer, "_prelude", None), "total_length", 0)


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
    kind = _API_ERRORS.get(str(name).lower(), str(name))
    return APIError.from_body({"type": kind, "message": f"{text} ({name})"})
