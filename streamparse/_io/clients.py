"""Sending one streaming request with an SDK client or an httpx client, sync or async."""

import inspect
from functools import cache
from typing import Any

from .._decoding import strict_json
from .._model.errors import APIError, StreamError, TruncatedError
from .._model.wire import JSONObject
from .intake import status_error

_API_URL = "https://api.anthropic.com"
_HTTPX_DEFAULT_SECONDS = 5.0


def is_sdk(client: Any) -> bool:
    return hasattr(client, "messages")


def check_client(client: Any, is_async: bool) -> None:
    if not is_sdk(client) and not hasattr(client, "stream"):
        raise TypeError(f"a client is the SDK's or httpx's, not {type(client).__name__}")
    if hasattr(client, "__aenter__") != is_async:
        twin = "run" if is_async else "arun"
        raise TypeError(f"{type(client).__name__} must be used with {twin}")


def connect(client: Any, request: JSONObject, read_timeout: float | None) -> Any:
    """A context manager, sync or async like the client, that gives a source for `parse`."""
    request = {"timeout": _timeout(client, read_timeout), **request}
    return _connect_sdk(client, request) if is_sdk(client) else _connect_httpx(client, request)


def typed_error(failure: Exception) -> StreamError:
    """Our error for what a client raised before a body began."""
    response = getattr(failure, "response", None)
    if response is not None and response.status_code != 200:
        return status_error(response, response.content if response.is_stream_consumed else b"")
    families = {family.__name__ for family in type(failure).__mro__}
    if families & {"APIConnectionError", "TransportError", "OSError"}:
        return TruncatedError(f"the connection failed: {failure!r}")
    return APIError(f"the request could not be sent: {failure!r}")


def _connect_sdk(client: Any, request: JSONObject) -> Any:
    messages = client.beta.messages if "betas" in request else client.messages
    known = _parameters(getattr(messages.create, "__func__", messages.create))
    arguments = {key: value for key, value in request.items() if key in known}
    if others := {key: value for key, value in request.items() if key not in known}:
        arguments["extra_body"] = others | (arguments.get("extra_body") or {})
    return messages.with_streaming_response.create(**arguments)


@cache
def _parameters(method: Any) -> frozenset[str]:
    return frozenset(inspect.signature(method).parameters)


def _connect_httpx(client: Any, body: JSONObject) -> Any:
    from httpx_sse import aconnect_sse, connect_sse

    headers = {"content-type": "application/json"}
    if "anthropic-version" not in client.headers:
        headers["anthropic-version"] = "2023-06-01"
    if betas := body.pop("betas", None):
        standing = client.headers.get_list("anthropic-beta", split_commas=True)
        headers["anthropic-beta"] = ",".join(dict.fromkeys([*standing, *betas]))
    headers |= {
        name.lower(): value for name, value in (body.pop("extra_headers", None) or {}).items()
    }
    options = {"params": body.pop("extra_query", None), "timeout": body.pop("timeout")}
    body |= body.pop("extra_body", None) or {}
    url = "/v1/messages" if str(client.base_url) else f"{_API_URL}/v1/messages"
    open_stream: Any = aconnect_sse if hasattr(client, "__aenter__") else connect_sse
    return open_stream(
        client, "POST", url, headers=headers, content=strict_json.encode(body), **options
    )


def _timeout(client: Any, read_timeout: float | None) -> Any:
    """The client's timeouts, except that silence may last no longer than `read_timeout`."""
    given = client.timeout
    if not hasattr(given, "as_dict"):
        return min(filter(None, [given, read_timeout]), default=None)
    limits = given.as_dict()
    # httpx's default would cut off a model that is only thinking.
    is_default = set(limits.values()) == {_HTTPX_DEFAULT_SECONDS}
    read = min(filter(None, [None if is_default else limits["read"], read_timeout]), default=None)
    return type(given)(**limits | {"read": read})
