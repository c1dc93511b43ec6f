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
    """Give a response's chunks at their recorded pace, as a source for `streamparse.parse`.

    Args:
        response: One from `load`. If it has no times, its events come 20 ms apart.
        speed: 0 is at once, 1 is the recorded pace, and 2 is twice as fast.
        faults: Damage to do to it.

    Raises:
        ConnectionError: At the end, if the connection broke. `parse` reads that as a cut.
    """
    return sync_chunks_when_due(
        scheduled(response, speed, faults), time.monotonic(), broken_connection()
    )


def areplay(
    response: Response, *, speed: float = 1.0, faults: Faults | None = None
) -> AsyncIterator[bytes]:
    """Like `replay`, but an async iterator for asyncio or trio, as a source for `aparse`."""
    return chunks_when_due(
        scheduled(response, speed, faults), time.monotonic(), broken_connection()
    )


if TYPE_CHECKING:
    _AnyTransport = Any  # it stands in for the base classes of both libraries
else:
    _AnyTransport = object


class ReplayTransport(_AnyTransport):  # type: ignore[misc]
    """A transport that answers one httpx or httpx2 client, sync or async, from recordings.

    It matches requests as `cassette` does, but changes nothing else in the process, and never
    records. A request with no response gets a 400, and is listed in `misses`.

    Args:
        *recorded: Files in any format that `load` reads, or responses from it.
        match: With False, the responses answer whatever is asked, in order.
        ignore: A function that takes what varies, such as a date, out of the comparison. It gets
            a copy of each request, recorded or live, and edits it or returns another.
        speed: 0 is at once, 1 is the recorded pace, and 2 is twice as fast.
        faults: A `Fault`, a `Faults`, or a list of them, for the replayed responses.

    Example::

        http = httpx2.Client(transport=recording.ReplayTransport("turn.jsonl"))
        client = anthropic.Anthropic(api_key="unused", http_client=http)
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
        """A sync client calls this for each request."""
        request.read()
        return httpx_response(request, self._answer(request))

    async def handle_async_request(self, request: Any) -> Any:
        """An async client calls this for each request."""
        await request.aread()
        return await async_httpx_response(request, self._answer(request))

    def _answer(self, request: Any) -> Played:
        self.requests.append(request)
        call = httpx_call(request)
        played = self._player.play(call)
        return self._player.refuse(played) if isinstance(played, Miss) else played

    # What clients ask of a transport, though there is nothing to open or close.
    def close(self) -> None:
        """Does nothing, so the transport can serve another client afterwards."""

    async def aclose(self) -> None:
        """Does nothing, like `close`."""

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
