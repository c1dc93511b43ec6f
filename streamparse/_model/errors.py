"""The errors that a stream can cause. A caller's own mistakes are `ValueError` or `TypeError`."""

from typing import Any, ClassVar, Self

from .causes import describe
from .events import Event, Failed, FailureKind
from .message import Message
from .wire import JSONObject, nested, nested_text

ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
    504: "timeout_error",
    529: "overloaded_error",
}
_BEDROCK_TYPES = {
    "throttlingexception": "rate_limit_error",
    "validationexception": "invalid_request_error",
    "internalserverexception": "api_error",
    "modelstreamerrorexception": "api_error",
    "modeltimeoutexception": "timeout_error",
    "serviceunavailableexception": "overloaded_error",
}
_RETRYABLE_TYPES = ("rate_limit_error", "api_error", "timeout_error", "overloaded_error")


class StreamError(Exception):
    """The root of everything that bad input can raise."""

    kind: ClassVar[FailureKind] = "protocol"
    retryable = False
    """Whether sending the same request again may succeed."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.partial: Message | None = None
        """The message so far."""
        self.events: list[Event] = []
        """The events that `finish()` could not return because it raised."""

    def to_event(self) -> Failed:
        return Failed(self.kind, str(self), self.retryable)


class TruncatedError(StreamError):
    """The body was empty or ended early, or the connection broke."""

    kind = "truncated"
    retryable = True


class ProtocolError(StreamError):
    """Going on would lose or mix up content."""


class LimitError(StreamError):
    """The stream went past a limit."""

    kind = "limit"


class APIError(StreamError):
    """The API, or a gateway before it, reported an error."""

    kind = "api"
    error_type = "unknown_error"
    error_code: str | None = None
    """A stable cause to branch on, where the API gives one."""
    request_id: str | None = None
    status: int | None = None
    """None for an error inside a stream, whose status was 200."""
    retry_after: float | None = None
    """The seconds that the API asked to wait."""
    body: Any = None
    """All that was reported, as decoded JSON or else as text, with credentials blanked."""

    def to_body(self) -> JSONObject:
        return error_body(self.error_type, describe(self.body) or str(self))

    @classmethod
    def from_body(cls, body: Any, status: int | None = None) -> Self:
        """Read an error envelope, a gateway's variant of one, or plain text."""
        inner = nested(body, "error") or body
        stated = nested_text(inner, "type")
        if stated in (None, "error"):
            stated = ERROR_TYPES.get(status or 0)
        elif stated:
            stated = _BEDROCK_TYPES.get(stated.lower(), stated)
        text = describe(body)
        label = " ".join(filter(None, [f"HTTP {status}" if status else "", stated])) or "error"
        error = cls(f"{label}: {text or excerpt(str(body or 'no details'))}")
        error.body = body
        error.error_type = stated or cls.error_type
        error.error_code = nested_text(inner, "details", "error_code")
        error.request_id = nested_text(body, "request_id")
        error.status = status
        if status is None:
            is_temporary = stated in _RETRYABLE_TYPES
        else:
            is_temporary = status in (408, 409, 429) or status >= 500
        error.retryable = is_temporary and "spend" not in (error.error_code or "")
        return error


class JSONError(StreamError):
    """The text given to a `PartialJSON` is unfinished or invalid."""

    offset = 0
    """In characters: the first that cannot be right, or the length of an unfinished text."""
    unfinished = False

    @classmethod
    def at(cls, offset: int, why: str, unfinished: bool) -> Self:
        error = cls(f"{'unfinished' if unfinished else 'invalid'} JSON at offset {offset}: {why}")
        error.offset, error.unfinished = offset, unfinished
        return error


class BusyError(RuntimeError):
    """Another run has the conversation. Stop it, or wait until it has ended."""


class ToolError(Exception):
    """Raise this in a tool to tell the model what went wrong. Other exceptions are only logged."""


def error_body(error_type: Any, text: str) -> JSONObject:
    """An error as the API words it, in a body or as an event."""
    return {"type": "error", "error": {"type": error_type, "message": text}}


def excerpt(text: bytes | str, length: int = 120) -> str:
    """How some foreign text begins, quoted so that it is safe to print."""
    start = text[:length]
    shown = repr(start if isinstance(start, str) else start.decode(errors="replace"))
    return shown + ("..." if len(text) > length else "")
