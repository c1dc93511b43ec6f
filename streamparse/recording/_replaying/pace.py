"""When each chunk of a replay is due, counted from its start."""

import math
import time
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from .._items import Chunk, Chunks, Item, Response
from .faults import FRAME, Faults, damaged

# The pace of a file that has no times.
_BEFORE_FIRST_EVENT = 0.3
_BETWEEN_EVENTS = 0.02

NO_ANSWER = 0
"""The status of a response whose client gave up before the headers."""


def scheduled(response: Response, speed: float, faults: Faults | None = None) -> Response:
    """A copy in which every time is set, in seconds after the replay begins. Speed 0 is at once."""
    if not speed >= 0:
        raise ValueError(f"speed is 0 or more, not {speed}")
    chunks, headers_at, ended_at = response.chunks, response.headers_at, response.ended_at
    known = [at for at in (response.sent_at, headers_at) if at is not None]
    origin = min([*known, *(at for _, at in chunks[:1] if at is not None)], default=0.0)
    if not chunks or chunks[0].at is None:
        first = _BEFORE_FIRST_EVENT + origin if headers_at is None else headers_at
        frames = FRAME.findall(response.body)
        chunks = [Chunk(frame, first + n * _BETWEEN_EVENTS) for n, frame in enumerate(frames)]

    def due(at: float | None) -> float:
        return (at - origin) / speed if speed and at is not None else 0.0

    chunks = [Chunk(data, due(at)) for data, at in chunks]
    timed = replace(response, chunks=chunks, headers_at=due(headers_at), ended_at=due(ended_at))
    return damaged(timed, faults) if faults else timed


def timed_out(timed: Response, timeout: float | None, speed: float) -> Response | None:
    """What a client gets before its read timeout trips, or None if that never does.

    At speed 0 it trips without the wait.
    """
    times = [timed.headers_at, *(at for _, at in timed.chunks), timed.ended_at]
    last = 0.0
    for arrived, at in enumerate(at or 0.0 for at in times):
        if timeout is None and at == math.inf and not speed:
            raise RuntimeError("this client has no read timeout, so a stall would hang it for ever")
        if timeout is not None and at - last > timeout:
            end = last + (timeout if speed else 0)
            if not arrived:
                return Response(status_code=NO_ANSWER, headers_at=end)
            return replace(timed, chunks=timed.chunks[: arrived - 1], ending="broken", ended_at=end)
        last = max(last, at)
    return None


def paced(found: Iterable[Item], speed: float) -> Iterator[Item]:
    """A whole file's items, each chunk when it is due. The waits between responses are kept."""
    began, clock, origin = time.monotonic(), 0.0, None
    for item in found:
        if not isinstance(item, Chunks) or not speed:
            yield item
            continue
        frames = map(Chunk, FRAME.findall(b"".join(item.pieces))) if not item.times else item.each()
        for data, at in frames:
            origin = at if origin is None else origin
            clock = clock + _BETWEEN_EVENTS if at is None or origin is None else at - origin
            time.sleep(max(began + clock / speed - time.monotonic(), 0))
            yield Chunks.one(data, at)
