"""One fault at one place in a recording, and the sweep of all of them."""

import math
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal, TypeAlias

from msgspec.structs import replace

from ..._model.errors import ERROR_TYPES, error_body
from .._items import Response
from .._reading.loader import File, load
from . import answers
from .faults import event_starts, first_bytes, overloaded

Kind: TypeAlias = Literal["end", "break", "stall", "overload"] | int

_IN_THE_BODY: tuple[Kind, ...] = ("end", "break", "stall", "overload")
_AT_THE_START: tuple[Kind, ...] = (429, 500, 529, "stall")


@dataclass(frozen=True)
class Fault:
    """One fault at one place in a replay, for the `faults` of `cassette` or `ReplayTransport`.

    A request that is then sent again gets the response whole. Several faults on one response
    strike its attempts in turn. A response or event that the recording lacks is a `ValueError`
    when the replay is set up.

    Example::

        recording.ReplayTransport("turn.jsonl", faults=Fault("end", event="message_delta"))
    """

    kind: Kind
    """What the client gets.

    - `"end"`: the stream ends cleanly before the event.
    - `"break"`: the connection breaks before the event.
    - `"stall"`: nothing more comes, until the client's read timeout trips. With no `event`, not
      even the headers come.
    - `"overload"`: an `overloaded_error` comes in place of the event.
    - A status from 400 to 599: that error in the API's shape, with retry headers that ask for no
      wait. It takes no `event`.

    A request that does not stream gets half of its answer from `end` and `break`, no headers from
    `stall`, and a 529 from `overload`.
    """
    response: int = 1
    """Which response it strikes, counted from 1 in the order of the recording."""
    event: int | str | None = None
    """The first event that does not arrive: its number from 1, or the first of this type."""
    _: KW_ONLY
    times: int = 1
    """How many attempts in a row it strikes."""
    label: str = field(default="", compare=False, repr=False)
    """Added to the id that pytest shows. `sweep` puts the event's type here."""

    def __post_init__(self) -> None:
        if self.kind not in _IN_THE_BODY and self.kind not in range(400, 600):
            kinds = ", ".join(map(str, _IN_THE_BODY))
            raise ValueError(f"a fault is {kinds} or a status from 400 to 599, not {self.kind!r}")
        if isinstance(self.kind, int) and self.event is not None:
            raise ValueError("a status comes before every event, so it cannot be aimed at one")
        if self.response < 1 or self.times < 1 or (isinstance(self.event, int) and self.event < 1):
            raise ValueError("response, event and times count from 1")

    def __str__(self) -> str:
        event = f"event{self.event}" if isinstance(self.event, int) else self.event
        parts = f"response{self.response}", self.kind, event and f"before-{event}", self.label
        return "-".join(str(part) for part in parts if part)

    @property
    def __name__(self) -> str:
        """pytest takes a parameter's id from here."""
        return str(self)


def sweep(*recorded: File | Response) -> list[Fault]:
    """List every fault at every event of a recording, to use as a test's parameters.

    Each response that had the status 200 gets the statuses 429, 500 and 529, a stall before the
    headers, and `end`, `break`, `stall` and `overload` before each event. One that was not
    streamed gets one `end` and one `break` in place of those. To shorten the list, filter it by
    `kind`, `response` or `event`.

    Args:
        *recorded: Files in any format that `load` reads, or responses from it.
    """
    faults = []
    found = (r for item in recorded for r in ([item] if isinstance(item, Response) else load(item)))
    for number, response in enumerate(found, 1):
        if response.status_code == 200:
            faults += [Fault(kind, number) for kind in _AT_THE_START]
            if response.is_json:
                faults += [Fault("end", number), Fault("break", number)]
                continue
            for event, (name, _) in enumerate(_events(response), 1):
                faults += [Fault(kind, number, event, label=name) for kind in _IN_THE_BODY]
    return faults


def check(fault: Fault, responses: list[Response]) -> None:
    """A fault that could never strike would let a test pass for nothing."""
    if fault.response > len(responses):
        raise ValueError(f"{fault}: the recording has {len(responses)} response(s)")
    events = _events(responses[fault.response - 1])
    if _place(fault, events) is None:
        raise ValueError(f"{fault}: that is not among the response's {len(events)} events")


def struck(timed: Response, fault: Fault) -> Response:
    """`timed` has a time for each chunk, and so has the result. A stall lasts for ever."""
    if isinstance(fault.kind, int):
        return replace(_refusal(fault.kind), headers_at=timed.headers_at)
    if fault.kind == "stall" and (fault.event is None or timed.is_json):
        return replace(timed, chunks=[], headers_at=math.inf, ended_at=math.inf)
    # A whole message has no events, and an empty body would be too easy to notice.
    size = len(timed.body) // 2 if timed.is_json else _place(fault, event_starts(timed.body)) or 0
    if fault.kind == "overload":
        return overloaded(timed, size)
    chunks = first_bytes(timed.chunks, size)
    last = chunks[-1].at if chunks else timed.headers_at
    return replace(
        timed,
        chunks=chunks,
        ending="complete" if fault.kind == "end" else "broken",
        ended_at=math.inf if fault.kind == "stall" else last,
    )


def _events(response: Response) -> list[tuple[str, int]]:
    return event_starts(answers.as_asked(response, streamed=True).body)


def _place(fault: Fault, events: list[tuple[str, int]]) -> int | None:
    starts = (at for n, (name, at) in enumerate(events, 1) if fault.event in (n, name))
    return 0 if fault.event is None else next(starts, None)


def _refusal(status: int) -> Response:
    kind = ERROR_TYPES.get(status) or ERROR_TYPES[status // 100 * 100]
    refusal = answers.http_error(status, error_body(kind, "streamparse: an injected fault"))
    # The SDKs take 0 for no advice, and would back off for half a second.
    return replace(refusal, headers=refusal.headers | {"retry-after-ms": "1", "retry-after": "0"})
