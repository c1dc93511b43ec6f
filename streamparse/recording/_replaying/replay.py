"""Playing recorded responses back: as byte iterators, and as a transport for httpx and httpx2."""

import sys
import time
from collections.abc import AsyncIterator, Iterator
from typing import TYPE_CHECKING, Any, Self

from .. import _secrets
from .._items import Response, broken_connection
from .._reading.loader import File, load
from . import answers
from .faults import Faults
from .pace import scheduled


def replay(
    response: Response, *, speed: float = 1.0, faults: Faults | None = None
) -> Iterator[bytes]:
    """The response's chunks at their recorded pace, times `speed`. Speed 0 is at once.

    A connection that broke ends in `ConnectionError`, which `parse` reads as a cut.
    """
    return _sync_chunks_when_due(
        scheduled(response, speed, faults), time.monotonic(), broken_connection()
    )


def areplay(
    response: Response, *, speed: float = 1.0, faults: Faults | None = None
) -> AsyncIterator[bytes]:
    """`replay` for asyncio and trio."""
    return chunks_when_due(
        scheduled(response, speed, faults), time.monotonic(), broken_connection()
    )


if TYPE_CHECKING:
    _AnyTransport = Any  # it stands in for the base classes of both libraries
else:
    _AnyTransport = object


class ReplayTransport(_AnyTransport):  # type: ignore[misc]
    """A transport for any httpx or httpx2 client, which answers with these responses in order."""

    def __init__(
        self, *recorded: File | Response, speed: float = 0.0, faults: Faults | None = None
    ) -> None:
        self.requests: list[Any] = []
        """The requests so far, as the client made them."""
        self._responses: list[Response] = []
        for item in recorded:
            self._responses += [item] if isinstance(item, Response) else load(item)
        self._speed, self._faults = speed, faults

    def handle_request(self, request: Any) -> Any:
        request.read()
        began, (timed, library) = time.monotonic(), self._answer(request)
        time.sleep(timed.headers_at or 0)
        content = _sync_chunks_when_due(
            timed, began, library.RemoteProtocolError(str(broken_connection()))
        )
        return library.Response(timed.status_code, headers=timed.headers, content=content)

    async def handle_async_request(self, request: Any) -> Any:
        import anyio

        await request.aread()
        began, (timed, library) = time.monotonic(), self._answer(request)
        await anyio.sleep(timed.headers_at or 0)
        content = chunks_when_due(
            timed, began, library.RemoteProtocolError(str(broken_connection()))
        )
        return library.Response(timed.status_code, headers=timed.headers, content=content)

    def _answer(self, request: Any) -> tuple[Response, Any]:
        number, count = len(self.requests), len(self._responses)
        self.requests.append(request)
        response = self._responses[number] if number < count else answers.ran_out(count)
        if (_secrets.read_request(request.content) or {}).get("stream"):
            response = answers.as_asked(response, streamed=True)
        elif request.headers.get("accept") == "application/json" and request.url.path.endswith(
            "/messages"
        ):
            response = answers.as_asked(response, streamed=False)
        library = sys.modules[type(request).__module__.partition(".")[0]]
        return scheduled(response, self._speed, self._faults), library

    # What clients ask of a transport, though there is nothing to open or close.
    def close(self) -> None: ...
    async def aclose(self) -> None: ...
    def __exit__(self, *_: object) -> None: ...
    async def __aexit__(self, *_: object) -> None: ...
    def __enter__(self) -> Self:
        return self

    async def __aenter__(self) -> Self:
        return self


def _sync_chunks_when_due(timed: Response, began: float, broken: Exception) -> Iterator[bytes]:
    for data, wait in _due(timed, began, broken):
        if wait > 0:
            time.sleep(wait)
        if data:
            yield data


async def chunks_when_due(timed: Response, began: float, broken: Exception) -> AsyncIterator[bytes]:
    import anyio

    for data, wait in _due(timed, began, broken):
        await anyio.sleep(max(wait, 0))
        if data:
            yield data


def _due(timed: Response, began: float, broken: Exception) -> Iterator[tuple[bytes, float]]:
    """Each wait is counted from the start, so delays never add up."""
    for data, at in [*timed.chunks, (b"", timed.ended_at)]:
        yield data, began + (at or 0) - time.monotonic()
    if timed.ending == "broken":
        raise broken
