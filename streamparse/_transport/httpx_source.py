"""A response of httpx or httpx2, which the SDK's responses wrap too."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable
from contextlib import suppress
from typing import Any

from .._decoding import strict_json
from .._model.errors import LimitError
from .._model.secrets import Secrets
from .inflater import codings_in
from .source import Source, secrets_of

_HEADERS = {
    name.encode(): name
    for name in (
        *("content-type", "content-encoding", "request-id", "x-amzn-requestid"),
        *("x-should-retry", "retry-after", "retry-after-ms"),
    )
}
CUT_OFF = "streamparse.cut_off"
"""The response's extension that says that it was we who broke its connection."""
_MOST_CHUNKS_TO_UNWIND = 20_000  # more than one read from a socket can hold


def httpx_response_in(given: Any) -> Any:
    given = getattr(given, "http_response", given)  # the SDK's responses
    given = getattr(given, "response", given)  # `Stream` and `EventSource`
    return given if hasattr(given, "iter_raw") and hasattr(given, "status_code") else None


class HttpxSource(Source):
    def __init__(self, response: Any) -> None:
        # Looking up an absent header in httpx costs as much as parsing several events.
        headers = {
            name: value.decode("latin-1")
            for raw_name, value in response.headers.raw
            if (name := _HEADERS.get(raw_name.lower()))
        }
        super().__init__(response.status_code, headers)
        self._response = response
        self._async_chunks: AsyncIterator[bytes] | None = None
        self._is_raw = not (response.is_stream_consumed or response.is_closed)
        """Whether to read past httpx's decoding, which costs a third as much as parsing does and
        inflates each chunk whole, however large it gets."""
        if self._is_raw and "content-encoding" in headers:
            self.codings = codings_in(response.headers["content-encoding"])

    def chunks(self) -> Iterable[bytes]:
        if self._is_raw and not hasattr(self._response.stream, "__iter__"):
            return super().chunks()
        chunks: Iterable[bytes] = self._raw() if self._is_raw else self._response.iter_bytes()
        return chunks

    def async_chunks(self) -> AsyncIterable[bytes]:
        if self._is_raw and not hasattr(self._response.stream, "__aiter__"):
            return super().async_chunks()
        chunks: AsyncIterable[bytes] = self._raw() if self._is_raw else self._response.aiter_bytes()
        self._async_chunks = aiter(chunks)
        return self._async_chunks

    def release(self) -> None:
        if self._is_raw:
            self._response.close()

    async def async_release(self) -> None:
        self._async_chunks = None
        if self._is_raw:
            await self._response.aclose()

    async def unwind(self) -> None:
        """Closing httpx's outer generator leaves its inner ones open, which trio warns about.

        A cancellation that meets the innermost one passes through them all.
        """
        if (chunks := self._async_chunks) is not None:
            import anyio

            with anyio.CancelScope() as scope, suppress(Exception):
                scope.cancel()
                for _ in range(_MOST_CHUNKS_TO_UNWIND):
                    await anext(chunks)
                await chunks.aclose()  # type: ignore[attr-defined]

    def cut_off(self) -> None:
        import socket

        extensions = self._response.extensions
        stream = extensions.get("network_stream")
        is_shared = extensions.get("http_version") == b"HTTP/2" or self._response.is_closed
        if stream and not is_shared and (connection := stream.get_extra_info("socket")):
            extensions[CUT_OFF] = True
            with suppress(OSError):  # TLS's own `shutdown` would take its state from the reader
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def _raw(self) -> Any:
        self._response.is_stream_consumed = True  # as `iter_raw` does
        return self._response.stream

    def _find_secrets(self) -> Secrets:
        try:
            request = self._response.request
        except RuntimeError:  # a response that was made by hand
            return Secrets()
        body = None
        with suppress(RuntimeError, ValueError, LimitError):  # it may be a stream, or no JSON
            body = strict_json.decode(request.content)
        return secrets_of(request, body)
