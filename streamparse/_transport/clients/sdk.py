"""A client of the official SDK, for any of its platforms, sync or async."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from ..._model.secrets import Headers
from ..._model.wire import JSONObject
from ..httpx_source import HttpxSource
from ..source import Source
from .client import NotWanted, check_headers, httpx_timeout
from .sdk_bugs import raise_bugs_as_themselves
from .sdk_copies import with_telemetry

_CREDENTIALS = {"api_key": "x-api-key", "auth_token": "authorization"}


class SDKClient:
    traces_itself = True
    url = None

    def __init__(
        self,
        client: Any,
        read_timeout: float | None,
        is_wanted: Callable[[], bool],
        open_telemetry: Any,
    ) -> None:
        self.is_async = hasattr(client, "__aenter__")
        self.retries_itself = client.max_retries > 0
        self._timeout, self._is_wanted = httpx_timeout(client.timeout, read_timeout), is_wanted
        self._client = with_telemetry(client, open_telemetry)

    def headers(self) -> Headers:
        return [item for item in self._client.default_headers.items() if isinstance(item[1], str)]

    def send(self, request: JSONObject) -> Any:
        client = self._client
        for attribute, header in _CREDENTIALS.items():
            check_headers({header: (getattr(client, attribute, None) or "").strip()})
        raise_bugs_as_themselves(client)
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
