"""A response of aiohttp, which has undone any content coding itself."""

from collections.abc import AsyncIterable
from typing import Any

from .._model.secrets import Secrets
from .._model.wire import JSONObject
from .source import Source, secrets_of


def is_aiohttp_response(given: Any) -> bool:
    return hasattr(given, "request_info") and hasattr(given, "content")


class AiohttpSource(Source):
    def __init__(self, response: Any, request: JSONObject | None = None) -> None:
        super().__init__(response.status, response.headers)
        self._response, self._request = response, request

    def async_chunks(self) -> AsyncIterable[bytes]:
        chunks: AsyncIterable[bytes] = self._response.content.iter_any()
        return chunks

    def _find_secrets(self) -> Secrets:
        return secrets_of(self._response.request_info, self._request)
