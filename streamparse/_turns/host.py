"""What `run` and `arun` each lend to the driver: a clock, a signal, and threads or tasks."""

from collections.abc import Callable
from contextvars import Context
from typing import Protocol

from .._model.wire import JSONObject
from .exchange import Exchange
from .job import Job
from .signals import Clock, Signal

Errand = Callable[[], None]
"""What a step leaves to be done once the lock is released."""


class Host(Protocol):
    is_async: bool
    now: Clock

    @property
    def news(self) -> Signal:
        """Wakes the consumer."""

    def start_exchange(self, exchange: Exchange, request: JSONObject, context: Context) -> None: ...

    def start_job(self, job: Job, is_eager: bool) -> None: ...
