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
    """The base of every error that a bad response can cause.

    It is raised after every good event, so what arrived is never lost. Your own mistakes raise
    `ValueError` or `TypeError` instead.

    Example::

        except StreamError as error:
            text_so_far = error.partial.text if error.partial else ""
    """

    kind: ClassVar[FailureKind] = "protocol"
    """The `Failed.kind` of the event that stands for this error."""
    retryable = False
    """Whether sending the same request again may succeed."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.partial: Message | None = None
        """The message so far, or None if the error came outside a message."""
        self.events: list[Event] = []
        """The last events, which `Parser.finish` could not return because it raised. `parse` has
        yielded them already."""

    def to_event(self) -> Failed:
        """The `Failed` event for this error, to pass on where only events can go."""
        return Failed(self.kind, str(self), self.retryable)


class TruncatedError(StreamError):
    """The response was empty or ended early, or the connection broke.

    If the HTTP library raised, its exception is the `__cause__`.
    """

    kind = "truncated"
    retryable = True
    """True, unless the server's `x-should-retry` header says otherwise."""


class ProtocolError(StreamError):
    """The response is so malformed that going on would lose or mix up content.

    Examples are unreadable JSON, two answers in one message, a stream that was joined in the
    middle, tool input in a message with no call, two server calls with one id, and a response that
    is no event stream. With `strict=True`, so is everything that would have been a `Notice`.
    """


class LimitError(StreamError):
    """The response went past one of the `Limits`, or its JSON nests over 256 levels deep.

    A tool's input that nests too deeply does not raise: only that call is dropped.
    """

    kind = "limit"


class APIError(StreamError):
    """The API or a gateway reported an error, by an HTTP status or in the middle of a stream.

    Its text includes the causes that a gateway wraps, such as `error.metadata.raw` and
    `error.param`, each shortened to 1,000 characters at most.
    """

    kind = "api"
    error_type = "unknown_error"
    """The API's name for it, such as `overloaded_error`, or else `unknown_error`."""
    error_code: str | None = None
    """A stable cause to branch on, where the API gives one."""
    request_id: str | None = None
    """The id to quote in a report to support, if the response had one."""
    status: int | None = None
    """The HTTP status. None for an error inside a stream, whose status was 200."""
    retry_after: float | None = None
    """The seconds that the API asked you to wait, if it did."""
    body: Any = None
    """All that was reported, as decoded JSON or else as text, with credentials blanked."""

    def to_body(self) -> JSONObject:
        """The error as the API's JSON, for a proxy to pass on to its own client."""
        return error_body(self.error_type, describe(self.body) or str(self))

    @classmethod
    def from_body(cls, body: Any, status: int | None = None) -> Self:
        """Make the error for a response that you have read yourself, to give to `Parser.fail`.

        Args:
            body: The decoded JSON, in the API's shape or a gateway's, or else plain text.
            status: The HTTP status, if it was not 200.
        """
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
    """The position of the first character that cannot be right, or the length of an unfinished
    text."""
    unfinished = False
    """Whether the text only ended early, so that more of it could have made it valid."""


class BusyError(RuntimeError):
    """Another run is using the conversation. Stop that run, or wait until it has ended."""


class ToolError(Exception):
    """Raise this in a tool to tell the model what went wrong.

    Its text becomes the call's result, marked as an error. Any other exception is logged, and the
    model does not see its text, which might hold a secret.

    Example::

        raise ToolError("No port has that name.")
    """


def json_error(offset: int, why: str, unfinished: bool) -> JSONError:
    error = JSONError(f"{'unfinished' if unfinished else 'invalid'} JSON at offset {offset}: {why}")
    error.offset, error.unfinished = offset, unfinished
    return error


def error_body(error_type: Any, text: str) -> JSONObject:
    """An error as the API words it, in a body or as an event."""
    return {"type": "error", "error": {"type": error_type, "message": text}}


def excerpt(text: bytes | str, length: int = 120) -> str:
    """How some foreign text begins, quoted so that it is safe to print."""
    start = text[:length]
    shown = repr(start if isinstance(start, str) else start.decode(errors="replace"))
    return shown + ("..." if len(text) > length else "")
