"""A client of httpx or httpx2, sync or async."""

from collections.abc import Callable
from typing import Any

from ..._model.secrets import Headers
from ..._model.wire import JSONObject
from ..httpx_source import HttpxSource
from ..source import Source
from .client import API_URL, PATH, NotWanted, Post, httpx_timeout


class HttpxClient:
    retries_itself = traces_itself = False

    def __init__(
        self, client: Any, read_timeout: float | None, is_wanted: Callable[[], bool]
    ) -> None:
        self.is_async = hasattr(client, "__aenter__")
        self._client, self._is_wanted = client, is_wanted
        self._timeout = httpx_timeout(client.timeout, read_timeout)

    @property
    def url(self) -> str:
        return (str(self._client.base_url).rstrip("/") or API_URL) + PATH

    def headers(self) -> Headers:
        return list(self._client.headers.items())

    def send(self, request: JSONObject) -> Any:
        post = Post.of(request, self.headers(), self._timeout)
        return self._client.stream(
            "POST",
            PATH if str(self._client.base_url) else API_URL + PATH,
            headers=post.headers,
            params=post.query,
            content=post.body,
            timeout=post.timeout,
            # A task that waits for a connection can be cancelled, but a thread cannot.
            extensions=None if self.is_async else {"trace": self._check_before_sending},
        )

    def source_of(self, response: Any) -> Source:
        return HttpxSource(response)

    def _check_before_sending(self, step: str, details: object) -> None:
        if step.endswith("send_request_headers.started") and not self._is_wanted():
            raise NotWanted
