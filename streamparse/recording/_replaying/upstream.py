"""Passing a request on to the real API, and recording what comes back."""

from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager

import anyio
import httpx

from .. import _secrets
from .._items import Chunk, Response
from .._writing.tap import tap
from .._writing.writer import Writer

RawHeaders = list[tuple[bytes, bytes]]

_FOR_ONE_HOP = {
    *(b"connection", b"keep-alive", b"proxy-authorization", b"proxy-connection", b"te"),
    *(b"trailer", b"transfer-encoding", b"upgrade", b"expect", b"host"),
}


class Upstream:
    def __init__(self, url: str, writer: Writer, on_recorded: Callable[[Response], None]) -> None:
        self._url, self._writer, self._on_recorded = httpx.URL(url), writer, on_recorded
        # How long to wait is the caller's decision: when it leaves, the request is cancelled.
        self._client = httpx.AsyncClient(timeout=None, limits=httpx.Limits(max_connections=None))

    @asynccontextmanager
    async def exchange(
        self, method: str, target: bytes, headers: RawHeaders, body: bytes, *, record: bool
    ) -> AsyncIterator[tuple[int, RawHeaders, AsyncIterator[bytes]]]:
        """The status, headers and chunks. `target` is a path and query, and cannot name a host."""
        url = self._url.copy_with(raw_path=self._url.raw_path.rstrip(b"/") + target)
        # Not built by the client, which would add its own headers and other callers' cookies.
        request = httpx.Request(method, url, headers=_passed_on(headers), content=body)
        if record:  # the caller may accept a coding whose library is missing here
            request.headers["accept-encoding"] = "identity"
        sent_at = self._writer.now()
        response = await self._client.send(request, stream=True)
        kept = None
        try:
            if record and not response.is_redirect:
                tap(response, request, self._writer, sent_at)
                # What is kept will be replayed, so a coding that was not asked for is undone.
                plain = httpx.Response(200, headers=response.headers, stream=response.stream)
                response.headers.pop("content-encoding", None)
                response.headers.pop("content-length", None)
                kept = Response(
                    status_code=response.status_code,
                    headers=_secrets.clean_headers(response.headers.items()),
                    request=_secrets.read_request(body),
                    url=_secrets.clean_url(str(url)),
                    sent_at=sent_at,
                    headers_at=self._writer.now(),
                    ending="closed",
                )
            chunks = self._keeping(plain, kept) if kept else response.aiter_raw()
            yield response.status_code, _passed_on(response.headers.raw), chunks
        finally:
            if kept:
                self._on_recorded(kept)
            with anyio.CancelScope(shield=True):
                await response.aclose()

    async def _keeping(self, response: httpx.Response, kept: Response) -> AsyncIterator[bytes]:
        async for data in response.aiter_bytes():
            kept.chunks.append(Chunk(data, self._writer.now()))
            yield data
        kept.ending = "complete"


def _passed_on(headers: Iterable[tuple[bytes, bytes]]) -> RawHeaders:
    return [(name.lower(), value) for name, value in headers if name.lower() not in _FOR_ONE_HOP]
