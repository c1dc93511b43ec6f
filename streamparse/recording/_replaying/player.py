"""What a client in this process gets for a request: its response, timed, and with any fault."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

from msgspec import Struct

from ..._model.wire import JSONObject
from .. import _secrets
from .._items import Response
from .._reading.loader import File, items, responses
from .._writing.writer import Writer
from . import answers
from .matching import Edit, counts_tokens
from .pace import scheduled, timed_out
from .shelf import Found, Miss, Shelf, has_request
from .striker import AnyFaults, Striker

TIMED_OUT = "the replayed response stalled for longer than the read timeout"


class Call(Struct):
    """A request, whichever library sends it."""

    url: str
    headers: list[tuple[str, str]]
    body: JSONObject | None
    timeout: float | None
    """For each read."""

    def is_for_claude(self, method: str) -> bool:
        """Other services have a path that ends in `/messages` too."""
        body, path = self.body or {}, _secrets.clean_url(self.url)
        if method != "POST":
            return False
        if "/v1/messages" in path and "anthropic-version" in dict(self.headers):
            return True
        return "messages" in body and ("model" in body or "anthropic_version" in body)


class Played(Struct):
    timed: Response
    times_out: bool = False
    """Whether it breaks off because the client's read timeout trips."""


class Answerer(Protocol):
    """A cassette, as a library's client sees it."""

    redact: Edit | None

    def answer(self, call: Call) -> Played | Writer: ...


inserted: list[Answerer] = []
"""The cassettes whose blocks are open."""
_is_sending = ContextVar("streamparse.cassette.is_sending", default=False)


def current() -> Answerer | None:
    return None if _is_sending.get() else next(iter(inserted[-1:]), None)


@contextmanager
def sending() -> Iterator[None]:
    """One library may send through another, and the call is recorded once."""
    token = _is_sending.set(True)
    try:
        yield
    finally:
        _is_sending.reset(token)


class Player:
    def __init__(
        self,
        recorded: Iterable[File | Response],
        *,
        speed: float,
        faults: AnyFaults,
        match: bool,
        ignore: Edit | None,
    ) -> None:
        held: list[Response] = []
        for item in recorded:
            if isinstance(item, Response):
                held.append(item)
            else:
                held += responses(items(item, token_counts=True))
        held.sort(key=lambda response: response.is_token_count)  # numbered as `load` gives them
        self.misses: list[str] = []
        self._speed, self._match = speed, match
        self._striker = Striker(held, faults)
        repeat = self._striker.fails_every_attempt  # what is asked for again is then no miss
        self._shelf = Shelf(held, match=match, ignore=ignore, repeat=repeat)

    def play(self, call: Call) -> Played | Miss:
        fault = None

        def strikes(found: Found) -> bool:
            nonlocal fault
            fault = self._striker.strike(found.number)
            return fault is not None

        found = self._shelf.take(call.url, call.body, call.headers, stays=strikes)
        if isinstance(found, Miss):
            return found
        if counts_tokens(call.url):
            return Played(scheduled(found.response, self._speed))
        response = _as_asked(found.response, call, self._match)
        timed = self._striker.timed(response, fault, self._speed, call.url)
        cut_short = timed_out(timed, call.timeout, self._speed)
        return Played(cut_short or timed, times_out=cut_short is not None)

    def refuse(self, miss: Miss) -> Played:
        self.misses.append(miss.explanation)
        return Played(scheduled(miss.response, 0))


def _as_asked(response: Response, call: Call, match: bool) -> Response:
    """A client that is answered whatever it asks gets the recorded form, unless it names one."""
    if (call.body or {}).get("stream"):
        return answers.as_asked(response, streamed=True)
    is_messages = call.url.partition("?")[0].endswith("/messages")
    wants_json = ("accept", "application/json") in call.headers or (match and has_request(response))
    return answers.as_asked(response, streamed=False) if is_messages and wants_json else response
