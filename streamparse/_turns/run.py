"""`run`: drive a whole turn in this thread, with another that waits for the network."""

import inspect
import time
from collections import deque
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from contextvars import Context, copy_context
from functools import partial
from typing import Any, Unpack

from .._conversation.conversation import Conversation
from .._model.events import Event
from .._model.wire import JSONObject
from .._transport import detaching
from . import threads
from .driver import END, WAIT, Driver
from .exchange import Exchange
from .job import Job
from .options import RunOptions
from .signals import Clock, ThreadSignal
from .toolbox import Tools

# A reader that has been cut off ends at once. This is for those that cannot be.
_LONGEST_JOIN = 0.2


class _ThreadHost:
    is_async = False

    def __init__(self) -> None:
        self.now: Clock = time.monotonic
        self.news = ThreadSignal()
        self._jobs: deque[tuple[Context, Generator[None, None, None]]] = deque()
        self._reader: tuple[Exchange, ThreadSignal] | None = None

    def start_exchange(self, exchange: Exchange, request: JSONObject, context: Context) -> None:
        self._reader = exchange, threads.start(partial(exchange.read, request), context)

    def start_job(self, job: Job, is_eager: bool) -> None:
        if is_eager:
            threads.start(job.run_in_thread, detaching.context())
        else:
            self._jobs.append((copy_context(), job.steps(self.news)))

    def wait(self, deadline: float) -> None:
        """Tools run here, one by one, so that they are in the caller's thread."""
        if not self._jobs:
            self.news.wait(deadline)
            return
        context, steps = self._jobs[0]
        if context.run(next, steps, END) is END:
            self._jobs.popleft()

    def close_jobs(self) -> None:
        """Let a generator that was left half way clean up."""
        for context, steps in list(self._jobs):
            if inspect.getgeneratorstate(steps) == inspect.GEN_SUSPENDED:
                context.run(steps.close)

    def join(self, deadline: float) -> None:
        if self._reader:
            exchange, done = self._reader
            if exchange.source and done.wait(deadline):
                self._reader = None


class Turn(Iterator[Event]):
    """The events of all the responses of a turn, and of its client results."""

    def __init__(self, driver: Driver, host: _ThreadHost) -> None:
        self.conversation = driver.conversation
        self._driver, self._host = driver, host

    def __next__(self) -> Event:
        while (outcome := self._driver.poll()) is WAIT:
            self._host.wait(self._driver.deadline)
        if outcome is END:
            raise StopIteration
        return outcome

    def stop(self) -> None:
        """The Stop button, from any thread or a signal handler. The closing events follow."""
        self._driver.stop()


@contextmanager
def run(
    client: Any,
    request: Mapping[str, Any] | Conversation,
    tools: Tools | None = None,
    **options: Unpack[RunOptions],
) -> Iterator[Turn]:
    """Send requests and run `tools` for as long as the turn is iterated and not over.

    `client` is an official SDK client or an httpx client. `tools` is a dict from name to
    `function(call)`, or a list of the SDK's tool objects. Leaving the block closes the connection.
    """
    host = _ThreadHost()
    driver = Driver(host, client, request, tools, options)
    try:
        yield Turn(driver, host)
    finally:
        driver.leave()
        try:
            host.join(driver.linger_until)
        finally:  # Ctrl-C may come while it waits
            driver.hang_up()
        host.join(host.now() + _LONGEST_JOIN)
        host.close_jobs()
