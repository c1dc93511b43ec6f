"""A session of aiohttp."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from ..._model.secrets import Headers
from ..._model.wire import JSONObject
from ..aiohttp_source import AiohttpSource
from ..source import Source
from .client import API_URL, PATH, Post


class AiohttpClient:
    is_async = True
    retries_itself = traces_itself = False
    url: str | None = None

    def __init__(self, session: Any, read_timeout: float | None) -> None:
        self._session, self._read_timeout = session, read_timeout

    def headers(self) -> Headers:
        return list(self._session.headers.items())

    @asynccontextmanager
    async def send(self, request: JSONObject) -> AsyncIterator[Source]:
        import asyncio

        from aiohttp import InvalidURL

        post = Post.of(request, self.headers(), None)
        send = partial(
            self._session.post,
            headers=post.headers,
            params=post.query,
            data=post.body,
            timeout=self._timeout(post.timeout),
            allow_redirects=False,  # aiohttp would take the key along to another host
            auto_decompress=True,
            raise_for_status=False,
        )
        # The turn watches the body's pace itself, more cheaply than aiohttp's timer for each read.
        async with asyncio.timeout(self._read_timeout):
            try:  # a session does not say whether it has a base URL
                response = await send(PATH.lstrip("/"))
            except InvalidURL as error:
                if str(error.url) != PATH.lstrip("/"):
                    raise
                response = await send(API_URL + PATH)
        self.url = str(response.url)
        async with response:
            yield AiohttpSource(response, request)

    def source_of(self, response: Source) -> Source:
        return response

    def _timeout(self, asked: Any) -> Any:
        from aiohttp.client import DEFAULT_TIMEOUT, ClientTimeout

        if isinstance(asked, ClientTimeout):
            return asked
        given = self._session.timeout
        total = None if given == DEFAULT_TIMEOUT else given.total  # five minutes cut long answers
        return ClientTimeout(
            total=total,
            connect=given.connect,
            sock_connect=given.sock_connect,
            sock_read=asked or given.sock_read,
        )
