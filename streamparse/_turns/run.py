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
    """What `run` gives: an iterator over the events of all of a turn's responses and tools.

    A failure gives a `Failed` event, and the next step raises its `StreamError`. That is a
    `LimitError` after `max_responses`, and a `TruncatedError` after `progress_timeout`.
    """

    def __init__(self, driver: Driver, host: _ThreadHost) -> None:
        self.conversation: Conversation = driver.conversation
        """The `Conversation` that this run adds to. Keep it for the next turn."""
        self._driver, self._host = driver, host

    def __next__(self) -> Event:
        while (outcome := self._driver.poll()) is WAIT:
            self._host.wait(self._driver.deadline)
        if outcome is END:
            raise StopIteration
        return outcome

    def stop(self) -> None:
        """End the turn now, and keep the text that has been delivered. This is the Stop button.

        Go on iterating to get the closing events, which end with `Failed(kind="aborted")` and no
        exception. It is safe to call from any thread or signal handler, and more than once. After
        the run has ended it does nothing.
        """
        self._driver.stop()


@contextmanager
def run(
    client: Any,
    request: Mapping[str, Any] | Conversation,
    tools: Tools | None = None,
    **options: Unpack[RunOptions],
) -> Iterator[Turn]:
    """Drive a turn: send its requests, run its tools, and give the events of every response.

    Use it in a `with` block, which gets a `Turn`. Nothing is sent until that is iterated, and
    leaving the block in any way closes the connection.

    Args:
        client: A client of the official SDK, or of httpx. An httpx client needs `x-api-key` in its
            headers, and posts to its `base_url`, or else to Anthropic's.
        request: The arguments of `messages.create` as a dict, or a `Conversation` to carry on.
            `betas` selects the SDK's beta API, and keys that the SDK does not know are sent too.
        tools: A list of the SDK's tool objects and of plain definitions, which join the request's
            `tools` in place of any with the same name. Or a dict from the name of a tool or
            toolset that you have declared to a tool object, a `function(call)`, or `None` for a
            tool that is answered elsewhere. They run one by one, in your thread.

    Keyword Args:
        defer: `defer(call)` is true for a call that must wait for `Conversation.approve`.
        eager: `eager(call)` is true for a call that does no harm if it runs for nothing. It starts
            in a thread of its own as soon as its input is complete. Its progress and result wait
            until the call is ready, and are discarded if the call is dropped. A deferred call or
            a toolset's never starts early.
        edit_request: Gets a copy of each request before it is sent, and edits it or returns
            another. The result is not checked, and does not change the conversation.
        max_responses: How many whole responses the run may take. The default is 100.
        max_retries: How often one request is sent again if its failure is retryable. The default
            is 2.
        progress_timeout: How many seconds a response may send nothing but pings. The default is
            900, and `None` is no limit. It replaces the default timeouts of httpx and aiohttp,
            which would cut off a long answer, but not a shorter one that you have set.
        fields: As for `Parser`, and so are `strict` and `limits`. If you pass a `Conversation`,
            give these to it instead.

    Raises:
        BusyError: On entering, if another run has the conversation.
        ValueError: On entering, if `Conversation` refuses the request, or if the run could only
            wait for a decision.
        TypeError: On entering, for an async client or tool, or an unknown option.

    Example::

        with sp.run(client, request, tools) as turn:
            for event in turn:
                print(event)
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
