"""Whose fault an exception from another library is: the network's, the API's or the caller's.

It goes by class, never by wording, and without importing the library. What is not listed here is
a bug in the caller's code, and is raised as itself.
"""

import errno
from contextlib import suppress
from typing import Any

from .._model.errors import APIError, StreamError, TruncatedError
from .httpx_source import HttpxSource, httpx_response_in

_NETWORK = {
    *("builtins.OSError", "builtins.EOFError", "zlib.error", "http.HTTPException"),
    *("httpx.RequestError", "httpx2.RequestError", "h11.RemoteProtocolError"),
    *(
        f"{library}.{name}"
        for library in ("httpcore", "httpcore2")
        for name in ("NetworkError", "TimeoutException", "RemoteProtocolError")
    ),
    *("aiohttp.ClientError", "aiohttp.HttpProcessingError", "urllib3.HTTPError"),
    *("botocore.HTTPClientError", "botocore.IncompleteReadError", "botocore.ParserError"),
    *("anyio.BrokenResourceError", "anyio.IncompleteRead", "anyio.EndOfStream"),
    *("trio.BrokenResourceError", "trio.TooSlowError", "websockets.ConnectionClosed"),
    "anthropic.APIConnectionError",
}
_CALLERS_ALL_THE_SAME = {
    *("builtins.FileNotFoundError", "builtins.IsADirectoryError", "builtins.PermissionError"),
    *("io.UnsupportedOperation", "aiohttp.InvalidURL", "aiohttp.NonHttpUrlClientError"),
    *("httpx.UnsupportedProtocol", "httpx2.UnsupportedProtocol"),
}
_UNREACHABLE = errno.ENETDOWN, errno.ENETUNREACH, errno.ENETRESET, errno.EHOSTUNREACH
_INVALID_REQUEST = {"httpx.LocalProtocolError", "httpx2.LocalProtocolError"}


def families(error: BaseException) -> set[str]:
    """The classes of an exception, each named with its top-level package."""
    return {f"{c.__module__.partition('.')[0]}.{c.__name__}" for c in type(error).__mro__}


def bug_in(failure: BaseException) -> BaseException | None:
    """The caller's own exception, if `failure` is one or the SDK has wrapped one in it."""
    names, cause = families(failure), failure.__cause__
    if "anthropic.APIConnectionError" in names and cause is not None:
        return bug_in(cause)
    if names & _INVALID_REQUEST:  # its text quotes the header, which may be a credential
        return ValueError("the request is not valid HTTP: does a header have a line end?")
    is_local = type(failure) is OSError and failure.errno not in (None, *_UNREACHABLE)
    is_network = names & _NETWORK and not (is_local or names & _CALLERS_ALL_THE_SAME)
    return None if is_network or stream_error_in(failure) else failure


def stream_error_in(failure: BaseException) -> StreamError | None:
    """Our error for a failure that says more than that the connection broke."""
    if isinstance(failure, StreamError):
        return failure
    names, response = families(failure), httpx_response_in(failure)
    if response is not None and response.status_code != 200 and _is_from_the_api(names, response):
        body = b""
        with suppress(RuntimeError):  # it may not have been read
            body = response.content
        return HttpxSource(response).status_error(body, failure)
    if "anthropic.AnthropicError" not in names or names & _NETWORK:
        return None
    error = APIError.from_body(getattr(failure, "body", None) or str(failure))
    error.retryable |= "anthropic.RetryableError" in names
    error.__cause__ = failure
    return error


def _is_from_the_api(names: set[str], response: Any) -> bool:
    """A hook may have asked another service, and have had an error from that."""
    return "anthropic.AnthropicError" in names or response.url.path.endswith("/messages")


def error_before_body(failure: BaseException) -> StreamError:
    """Our error for what a client raised in place of a response. A bug is raised as itself."""
    if bug := bug_in(failure):
        raise bug
    if (error := stream_error_in(failure)) is None:
        error = TruncatedError(f"the connection failed: {type(failure).__name__}: {failure}")
        error.__cause__ = failure
    return error
