"""Playing recorded responses back: as byte iterators, and as a transport for httpx and httpx2."""

import sys
import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import TYPE_CHECKING, Any, Self

from .. import _secrets
from .._items import Response, broken_connection
from .._reading.loader import File
from .faults import Faults
from .matching import Edit
from .pace import NO_ANSWER, scheduled
from .player import TIMED_OUT, Call, Played, Player
from .shelf import Miss
from .striker import AnyFaults


def replay(
    response: Response, *, speed: float = 1.0, faults: Faults | None = None
) -> Iterator[bytes]:
    """The response's chunks at their recorded pace, times `speed`. Speed 0 is at once.

    A connection that broke ends in `ConnectionError`, which `parse` reads as a cut.
    """
    return sync_chunks_when_due(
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
    """A transport for any httpx or httpx2 client, which answers each request as it was recorded.

    Without `match`, or where the files have no requests, it answers anything, in order. `ignore`
    edits a copy of both the recorded and the live request before they are compared.
    """

    def __init__(
        self,
        *recorded: File | Response,
        speed: float = 0.0,
        faults: AnyFaults = None,
        match: bool = True,
        ignore: Edit | None = None,
    ) -> None:
        self.requests: list[Any] = []
        """The requests so far, as the client made them."""
        self._player = Player(recorded, speed=speed, faults=faults, match=match, ignore=ignore)
        self.misses = self._player.misses
        """Why each request that had no response had none."""

    def handle_request(self, request: Any) -> Any:
        request.read()
        return httpx_response(request, self._answer(request))

    async def handle_async_request(self, request: Any) -> Any:
        await request.aread()
        return await async_httpx_response(request, self._answer(request))

    def _answer(self, request: Any) -> Played:
        self.requests.append(request)
        call = httpx_call(request)
        played = self._player.play(call)
        return self._player.refuse(played) if isinstance(played, Miss) else played

    # What clients ask of a transport, though there is nothing to open or close.
    def close(self) -> None: ...
    async def aclose(self) -> None: ...
    def __exit__(self, *_: object) -> None: ...
    async def __aexit__(self, *_: object) -> None: ...
    def __enter__(self) -> Self:
        return self

    async def __aenter__(self) -> Self:
        return self


def httpx_call(request: Any) -> Call:
    """Of a request that has been read."""
    timeout = request.extensions.get("timeout", {}).get("read")
    body = _secrets.read_request(request.content)
    return Call(str(request.url), request.headers.multi_items(), body, timeout)


def httpx_response(request: Any, played: Played) -> Any:
    began = time.monotonic()
    if played.timed.headers_at:
        time.sleep(played.timed.headers_at)
    return _response(request, played, began, sync_chunks_when_due)


async def async_httpx_response(request: Any, played: Played) -> Any:
    import anyio

    began = time.monotonic()
    await anyio.sleep(played.timed.headers_at or 0)
    return _response(request, played, began, chunks_when_due)


def _response(request: Any, played: Played, began: float, chunks: Callable[..., Any]) -> Any:
    library, timed = sys.modules[type(request).__module__.partition(".")[0]], played.timed
    broken = library.RemoteProtocolError(str(broken_connection()))
    if played.times_out:
        broken = library.ReadTimeout(TIMED_OUT)
    if timed.status_code == NO_ANSWER:
        raise broken
    content = chunks(timed, began, broken)
    return library.Response(timed.status_code, headers=timed.headers, content=content)


def sync_chunks_when_due(timed: Response, began: float, broken: Exception) -> Iterator[bytes]:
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
