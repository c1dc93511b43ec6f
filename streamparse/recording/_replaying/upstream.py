"""Passing a request on to the real API, and recording what comes back."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

import anyio
import httpx

from .._writing.tap import tap
from .._writing.writer import Writer

RawHeaders = list[tuple[bytes, bytes]]

_FOR_ONE_HOP = {
    *(b"connection", b"keep-alive", b"proxy-authorization", b"proxy-connection", b"te"),
    *(b"trailer", b"transfer-encoding", b"upgrade", b"expect", b"host"),
}


class Upstream:
    def __init__(self, url: str, writer: Writer) -> None:
        self._url, self._writer = httpx.URL(url), writer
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
        try:
            if record and not response.is_redirect:
                tap(response, request, self._writer, sent_at)
            yield response.status_code, _passed_on(response.headers.raw), response.aiter_raw()
        finally:
            with anyio.CancelScope(shield=True):
                await response.aclose()


def _passed_on(headers: Iterable[tuple[bytes, bytes]]) -> RawHeaders:
    return [(name.lower(), value) for name, value in headers if name.lower() not in _FOR_ONE_HOP]
