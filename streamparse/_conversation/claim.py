"""A run's hold on a conversation. `states.py` explains the model."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from threading import RLock
from typing import TypeVar

from .._assembly.response import GIVEN_UP
from .._model.events import Event, Failed
from .ledger import Ledger
from .states import LIVE, PHASES, Phase, Step

T = TypeVar("T")
Tidy = Callable[[], list[Event]]


class Outbox(deque[Event]):
    """Events that have happened, and that the consumer has not had yet."""

    due = math.inf
    """When to `flush`, for an outbox that holds events back."""

    def put(self, events: Iterable[Event]) -> None:
        self.extend(events)

    def flush(self) -> None:
        """Make all that is held back ready."""

    def take_all(self) -> list[Event]:
        self.flush()
        return [self.popleft() for _ in range(len(self))]


class Claim:
    """Read and change it, and its ledger, only with the lock held."""

    def __init__(self, ledger: Ledger, lock: RLock, on_change: Callable[[], None]) -> None:
        self.ledger = ledger
        self.lock = lock
        self.on_change = on_change
        """Tells the run, from any thread, that someone else has changed the conversation."""
        self.phase = Phase.READY
        self.outbox = Outbox()
        self.is_stepping = False
        self._postponed: Tidy | None = None

    @property
    def is_live(self) -> bool:
        return self.phase in LIVE

    def move(self, step: Step) -> None:
        self.phase = PHASES[self.phase][step]

    def locked(self, step: Callable[..., T], *arguments: object) -> T:
        """Take one of the run's steps, which nothing may break into."""
        with self.lock:
            self.is_stepping = True
            try:
                return step(*arguments)
            finally:
                self.is_stepping = False
                if self._postponed:
                    self.revoke(self._postponed)

    def revoke(self, tidy: Tidy) -> None:
        """End the run, if it is live, and tidy the ledger. The last event says that it was stopped.

        In the middle of a step, where only a signal handler can be, this waits for the step's end.
        """
        with self.lock:
            self._postponed = tidy if self.is_stepping else None
            if self.is_live and not self.is_stepping:
                closing = self.locked(self._tidy_and_revoke, tidy)
                self.outbox.put([*without_failed(self.outbox.take_all() + closing), GIVEN_UP])
                self.on_change()

    def _tidy_and_revoke(self, tidy: Tidy) -> list[Event]:
        closing = tidy()
        self.move(Step.REVOKE)
        return closing


def without_failed(events: Iterable[Event]) -> list[Event]:
    return [event for event in events if type(event) is not Failed]
