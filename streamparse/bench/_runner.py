"""A contestant as the referee sees it, in this process or another."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import Struct

from ._liveness import Watch
from ._measuring import Timer

T = TypeVar("T")
Responses = list[list[bytes]]

TIMEOUT = 10.0
_MOST_BREAKDOWNS = 3


class Refusal(Struct, frozen=True):
    """The contestant raised an error, which on some streams is right."""

    why: str


class Breakdown(Exception):
    """The contestant hung, died or broke the rules, which is right on no stream."""


class Runner(ABC):
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._breakdowns = 0
        self._last_breakdown = ""

    def read(self, chunks: list[bytes], watch: Watch) -> Any:
        """What the contestant returned, or a `Refusal` or a `Breakdown`."""
        try:
            return self._attempt([chunks], lambda limit: self._read(chunks, watch, limit))
        except Breakdown as breakdown:
            return breakdown

    def timer(self, responses: Responses) -> Timer:
        """This and the timer may raise a `Breakdown`."""
        return lambda repeats: self._attempt(
            responses, lambda limit: self._time(responses, repeats, limit)
        )

    def profile(self, responses: Responses) -> tuple[list[float], int | None]:
        """The sorted latencies of its events, and its peak memory, where they can be seen."""
        return [], None

    def forgive(self) -> None:
        """Try it again, however often it has broken down."""
        self._breakdowns = 0

    @abstractmethod
    def close(self) -> None:
        """Let go of all that runs. The next call starts afresh."""

    @abstractmethod
    def _read(self, chunks: list[bytes], watch: Watch, limit: float) -> Any: ...

    @abstractmethod
    def _time(self, responses: Responses, repeats: int, limit: float) -> float: ...

    def _attempt(self, responses: Responses, action: Callable[[float], T]) -> T:
        """Give `action` its time limit, which grows with the input."""
        if self._breakdowns >= _MOST_BREAKDOWNS:
            raise Breakdown(f"not tried, since earlier it {self._last_breakdown}")
        megabytes = sum(len(chunk) for chunks in responses for chunk in chunks) / 1e6
        try:
            return action(self._timeout * (1 + int(megabytes + len(responses) / 100)))
        except Breakdown as breakdown:
            self._breakdowns += 1
            self._last_breakdown = str(breakdown)
            self.close()
            raise


def hung(limit: float) -> Breakdown:
    return Breakdown(f"gave no answer in {limit:g} s")
