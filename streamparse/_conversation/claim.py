"""A run's hold on a conversation. `states.py` explains the model."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from threading import RLock

from .._assembly.response import GIVEN_UP
from .._model.events import Event, Failed
from .ledger import Ledger
from .states import LIVE, PHASES, Phase, Step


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

    @property
    def is_live(self) -> bool:
        return self.phase in LIVE

    def move(self, step: Step) -> None:
        self.phase = PHASES[self.phase][step]

    def revoke(self, closing: list[Event]) -> None:
        """`closing` comes from tidying the ledger. The last event says that the run was stopped."""
        self.move(Step.REVOKE)
        undelivered = self.outbox.take_all()
        self.outbox.put(without_failed([*undelivered, *closing]))
        self.outbox.put([GIVEN_UP])
        self.on_change()


def without_failed(events: Iterable[Event]) -> list[Event]:
    return [event for event in events if type(event) is not Failed]
