"""A client of the official SDK, for any of its platforms, sync or async."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from ..._model.secrets import Headers
from ..._model.wire import JSONObject
from ..faults import bug_in
from ..httpx_source import HttpxSource
from ..source import Source
from .client import NotWanted, check_headers, httpx_timeout

_CREDENTIALS = {"api_key": "x-api-key", "auth_token": "authorization"}


class SDKClient:
    def __init__(
        self, client: Any, read_timeout: float | None, is_wanted: Callable[[], bool]
    ) -> None:
        self.is_async = hasattr(client, "__aenter__")
        self.retries_itself = client.max_retries > 0
        self._timeout, self._is_wanted = httpx_timeout(client.timeout, read_timeout), is_wanted
        self._client = client
        if self.retries_itself and _is_safe_to_copy(client):
            self._client = client.with_middleware(_async_unwrap if self.is_async else _unwrap)

    def headers(self) -> Headers:
        return [item for item in self._client.default_headers.items() if isinstance(item[1], str)]

    def send(self, request: JSONObject) -> Any:
        client = self._client
        for attribute, header in _CREDENTIALS.items():
            check_headers({header: (getattr(client, attribute, None) or "").strip()})
        messages = client.beta.messages if "betas" in request else client.messages
        known = _parameters(type(messages).create)
        arguments = {key: value for key, value in request.items() if key in known}
        if others := {key: value for key, value in request.items() if key not in known}:
            arguments["extra_body"] = others | (arguments.get("extra_body") or {})
        timeout = request.get("timeout", self._timeout)
        arguments["timeout"] = _watchful_timeout()(timeout, self._is_wanted)
        return messages.with_streaming_response.create(**arguments)

    def source_of(self, response: Any) -> Source:
        return HttpxSource(response.http_response)


@cache
def _parameters(method: Any) -> frozenset[str]:
    return frozenset(inspect.signature(method).parameters)


@cache
def _watchful_timeout() -> Any:
    from anthropic import Timeout

    class WatchfulTimeout(Timeout):
        """Ends the SDK's own retries after a Stop, in a thread too, where nothing can cancel them.

        Of a request's options, only the timeout is read afresh for every attempt.
        """

        def __init__(self, given: Any, is_wanted: Callable[[], bool]) -> None:
            super().__init__(given)
            self.is_wanted = is_wanted

        def __getattribute__(self, name: str) -> Any:
            if name == "connect" and not self.is_wanted():
                raise NotWanted
            return super().__getattribute__(name)

    return WatchfulTimeout


def _is_safe_to_copy(client: Any) -> bool:
    """A copy lacks what was patched, and with middleware Bedrock skips frames that are damaged."""
    kind = type(client)
    is_plain = kind.__module__.partition(".")[0] == "anthropic" and hasattr(kind, "with_middleware")
    if not is_plain or ("Bedrock" in kind.__name__ and not client.middleware):
        return False
    return all(
        "create" not in vars(messages) for messages in (client.messages, client.beta.messages)
    )


@contextmanager
def _raising_bugs_as_themselves() -> Iterator[None]:
    """The SDK takes whatever a hook or a transport raises for a network fault, and retries it."""
    try:
        yield
    except Exception as failure:
        if (bug := bug_in(failure)) is None or bug is failure:
            raise
        raise bug from bug.__cause__


def _unwrap(request: Any, call_next: Any) -> Any:
    with _raising_bugs_as_themselves():
        return call_next(request)


async def _async_unwrap(request: Any, call_next: Any) -> Any:
    with _raising_bugs_as_themselves():
        return await call_next(request)
