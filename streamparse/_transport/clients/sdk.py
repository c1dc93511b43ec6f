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
        self._timeout = httpx_timeout(client.timeout, read_timeout)
        self._client = client
        if self.retries_itself or client.middleware:  # either can send more than we ask for
            self._client = client.with_middleware(_guard(self.is_async, is_wanted))

    def headers(self) -> Headers:
        return [item for item in self._client.default_headers.items() if isinstance(item[1], str)]

    def send(self, request: JSONObject) -> Any:
        client = self._client
        for attribute, header in _CREDENTIALS.items():
            check_headers({header: (getattr(client, attribute, None) or "").strip()})
        messages = client.beta.messages if "betas" in request else client.messages
        known = _parameters(getattr(messages.create, "__func__", messages.create))
        arguments = {"timeout": self._timeout} | {k: v for k, v in request.items() if k in known}
        if others := {key: value for key, value in request.items() if key not in known}:
            arguments["extra_body"] = others | (arguments.get("extra_body") or {})
        return messages.with_streaming_response.create(**arguments)

    def source_of(self, response: Any) -> Source:
        return HttpxSource(response.http_response)


@cache
def _parameters(method: Any) -> frozenset[str]:
    return frozenset(inspect.signature(method).parameters)


def _guard(is_async: bool, is_wanted: Callable[[], bool]) -> Any:
    """A middleware that keeps the SDK from retrying after a Stop, or after the caller's bug."""

    @contextmanager
    def attempt() -> Iterator[None]:
        if not is_wanted():
            raise NotWanted
        try:
            yield
        except Exception as failure:
            if (bug := bug_in(failure)) is None or bug is failure:
                raise
            raise bug from bug.__cause__

    def guard(request: Any, call_next: Any) -> Any:
        with attempt():
            return call_next(request)

    async def async_guard(request: Any, call_next: Any) -> Any:
        with attempt():
            return await call_next(request)

    return async_guard if is_async else guard
