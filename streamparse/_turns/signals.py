"""Waking a thread or a task from anywhere. A signal stays set until it has woken its waiter."""

import math
import time
from collections.abc import Callable
from queue import Empty, SimpleQueue
from threading import TIMEOUT_MAX
from typing import Protocol


class Signal(Protocol):
    def set(self) -> None:
        """Safe from any thread."""


class AsyncSignal(Signal, Protocol):
    async def wait(self, deadline: float = math.inf) -> None:
        """It may return early, so look again at what was waited for."""

    def close(self) -> None:
        """Cancel any timer that a wait with a deadline has left."""


Clock = Callable[[], float]


class ThreadSignal:
    """A `threading.Event` could deadlock when it is set from a signal handler. A queue cannot."""

    def __init__(self) -> None:
        self._queue: SimpleQueue[None] = SimpleQueue()

    def set(self) -> None:
        if self._queue.empty():
            self._queue.put(None)

    def wait(self, deadline: float = math.inf) -> bool:
        """Whether it was set in time."""
        try:
            self._queue.get(timeout=min(max(deadline - time.monotonic(), 0), TIMEOUT_MAX))
        except Empty:
            return False
        return True
