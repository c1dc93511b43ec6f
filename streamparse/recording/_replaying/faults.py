"""Damage on request, for testing what a program does with a bad stream."""

import random
import re

from msgspec import Struct
from msgspec.structs import replace

from ..._decoding import strict_json
from ..._decoding.sse import frame_of
from ..._model.errors import error_body
from .._items import Chunk, Response

_OVERLOAD = strict_json.encode(error_body("overloaded_error", "Overloaded"))
FRAME = re.compile(rb"(?:[^\n]*+\n)+?\r?\n|(?s:.+)")
_DATA = re.compile(rb"^data:", re.MULTILINE)
_NAME = re.compile(rb'^event: ?(\w+)|^data: ?\{\s*"type": ?"(\w+)"', re.MULTILINE)


class Faults(Struct, frozen=True, kw_only=True):
    """Damage for every response of a replay. To strike once at a chosen event, use `Fault`.

    Example::

        recording.replay(response, faults=Faults(seed=7, rechunk=3, cut=True))
    """

    seed: int = 0
    """Decides where the damage falls. The same seed and response give the same places."""
    rechunk: int = 0
    """Split the stream into chunks of 1 to this many bytes."""
    cut: bool = False
    """Break the connection before the message is whole."""
    stall: float = 0.0
    """Pause once for this many seconds, whatever the speed. A shorter read timeout trips."""
    overload: bool = False
    """End with an `overloaded_error` event in mid-stream."""


def damaged(response: Response, faults: Faults) -> Response:
    """`response` has a time for each chunk, and so has the result."""
    body, chunks, ending = response.body, response.chunks, response.ending
    if response.status_code != 200 or not body:
        return response
    if faults.overload and response.is_json:
        return overloaded(response, 0)
    rng = random.Random(b"%d:%b" % (faults.seed, body[:4096]))
    fragile = _last_fragile_byte(body)
    if faults.overload:
        end = body.rfind(b"\n\n", 0, rng.randint(fragile // 2, fragile))
        chunks, ending = overloaded(response, end + 2 if end >= 0 else 0).chunks, "complete"
    elif faults.cut:
        chunks, ending = first_bytes(chunks, rng.randint(1, fragile)), "broken"
    if faults.rechunk > 0:
        chunks = [piece for chunk in chunks for piece in _shredded(chunk, rng, faults.rechunk)]
    if faults.stall > 0:
        first = rng.randrange(len(chunks))
        chunks = chunks[:first] + [
            Chunk(data, (at or 0) + faults.stall) for data, at in chunks[first:]
        ]
    is_whole = not (faults.overload or faults.cut)
    ended_at = (response.ended_at or 0) + faults.stall if is_whole else chunks[-1].at
    return replace(response, chunks=chunks, ending=ending, ended_at=ended_at)


def overloaded(timed: Response, size: int) -> Response:
    """An `overloaded_error` after `size` bytes of a stream, or in place of a whole message."""
    chunks = [] if timed.is_json else first_bytes(timed.chunks, size)
    at = chunks[-1].at if chunks else timed.headers_at
    chunks.append(Chunk(_OVERLOAD if timed.is_json else frame_of(_OVERLOAD), at))
    status = 529 if timed.is_json else timed.status_code
    return replace(timed, status_code=status, chunks=chunks, ending="complete", ended_at=at)


def event_starts(body: bytes) -> list[tuple[str, int]]:
    """Each event's type, and where it begins."""
    events = []
    for frame in FRAME.finditer(body):
        if _DATA.search(frame[0]):
            name = _NAME.search(frame[0])
            events.append(((name[1] or name[2]).decode() if name else "", frame.start()))
    return events


def _last_fragile_byte(body: bytes) -> int:
    """A message counts as whole from its stop reason on, which a prefilled one has at once."""
    places = body.rfind(b"message_delta"), body.find(b"\n\n"), len(body) - 1, 1
    return next(place for place in places if place > 0)


def first_bytes(chunks: list[Chunk], size: int) -> list[Chunk]:
    kept = []
    for data, at in chunks:
        if size > 0:
            kept.append(Chunk(data[:size], at))
        size -= len(data)
    return kept


def _shredded(chunk: Chunk, rng: random.Random, most: int) -> list[Chunk]:
    pieces, start = [], 0
    while start < len(chunk.data):
        pieces.append(Chunk(chunk.data[start : (start := start + rng.randint(1, most))], chunk.at))
    return pieces
