"""`run`: drive a whole turn in this thread, with another that waits for the network."""

import inspect
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from threading import Thread
from typing import Any, Unpack

from .._conversation.conversation import Conversation
from .._model.events import Event
from .._model.wire import JSONObject
from .._transport import detaching
from .driver import END, WAIT, Driver
from .exchange import Exchange
from .jobs import Job, Tool
from .options import RunOptions
from .signals import Clock, ThreadSignal

# A reader that has been cut off ends at once. This is for those that cannot be.
_LONGEST_JOIN = 0.2


class _ThreadHost:
    is_async = False

    def __init__(self) -> None:
        self.now: Clock = time.monotonic
        self.news = ThreadSignal()
        self._jobs: deque[Job] = deque()
        self._reader: tuple[Thread, Exchange] | None = None

    def start_exchange(self, exchange: Exchange, request: JSONObject) -> None:
        arguments = exchange.read, request
        thread = Thread(None, detaching.context().run, "streamparse", arguments, daemon=True)
        thread.start()
        self._reader = thread, exchange

    def start_job(self, job: Job) -> None:
        self._jobs.append(job)

    def wait(self, deadline: float) -> None:
        """Tools run here, one by one, so that they are in the caller's thread."""
        if self._jobs:
            self._jobs.popleft().run()
        else:
            self.news.wait(deadline)

    def join(self, deadline: float) -> None:
        if self._reader and self._reader[1].source:
            self._reader[0].join(max(deadline - self.now(), 0))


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
    tools: Mapping[str, Tool] | None = None,
    **options: Unpack[RunOptions],
) -> Iterator[Turn]:
    """Send requests and run `tools` for as long as the turn is iterated and not over.

    `client` is an official SDK client or an httpx client. A tool is called as `function(call)`
    and returns a string or blocks. Leaving the block closes the connection.
    """
    functions = tools.items() if isinstance(tools, Mapping) else ()
    if names := [name for name, tool in functions if inspect.iscoroutinefunction(tool)]:
        raise TypeError(f"async tools need arun: {', '.join(names)}")
    host = _ThreadHost()
    driver = Driver(host, client, request, tools, options)
    try:
        yield Turn(driver, host)
    finally:
        driver.leave()
        host.join(driver.linger_until)
        driver.hang_up()
        host.join(host.now() + _LONGEST_JOIN)
