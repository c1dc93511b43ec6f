"""`arun`: drive a whole turn on asyncio or trio, with a task for each request and each tool."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from contextvars import Context
from functools import partial
from typing import Any, Unpack

from .._conversation.claim import Outbox
from .._conversation.conversation import Conversation
from .._model.events import Event
from .._model.wire import JSONObject
from .driver import END, WAIT, Driver
from .exchange import Exchange
from .job import Job
from .options import RunOptions
from .toolbox import Tools


class _TaskHost:
    is_async = True

    def __init__(self) -> None:
        from .loops import running_loop

        self.loop = running_loop()
        self.now = self.loop.now
        self.news = self.loop.signal()

    def start_exchange(self, exchange: Exchange, request: JSONObject, context: Context) -> None:
        read = partial(exchange.async_read, request, self.loop.signal())
        self.loop.start(read, exchange.halt, context)

    def start_job(self, job: Job, is_eager: bool) -> None:
        self.loop.start(partial(job.run_in_task, self.loop.signal()), job.halt)


class AsyncTurn(AsyncIterator[Event]):
    """The events of all the responses of a turn, and of its client results, for `async for`."""

    def __init__(self, driver: Driver, host: _TaskHost) -> None:
        self.conversation = driver.conversation
        self._driver, self._news = driver, host.news

    async def __anext__(self) -> Event:
        while (outcome := self._driver.poll()) is WAIT:
            await self._news.wait(self._driver.deadline)
        if outcome is END:
            raise StopAsyncIteration
        return outcome

    def stop(self) -> None:
        """The Stop button, from any task or thread. The closing events follow."""
        self._driver.stop()

    def use_outbox(self, outbox: Outbox) -> None:
        """For `coalesce`. It may change in any release."""
        self._driver.use_outbox(outbox)


def arun(
    client: Any,
    request: Mapping[str, Any] | Conversation,
    tools: Tools | None = None,
    **options: Unpack[RunOptions],
) -> AbstractAsyncContextManager[AsyncTurn]:
    """`run` on asyncio or trio, where `client` may also be a session of aiohttp.

    Parallel calls run concurrently, and plain functions in threads.
    """
    return _Block(lambda host: Driver(host, client, request, tools, options))


class _Block(AbstractAsyncContextManager[AsyncTurn]):
    """No async generator, which a loop that shuts down would close apart from its user's."""

    def __init__(self, make_driver: Callable[[_TaskHost], Driver]) -> None:
        self._make_driver = make_driver

    async def __aenter__(self) -> AsyncTurn:
        self._host = _TaskHost()
        self._driver = self._make_driver(self._host)
        return AsyncTurn(self._driver, self._host)

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        driver, host = self._driver, self._host
        driver.leave()
        host.news.close()
        try:
            if error is None:
                await host.loop.linger(driver.linger_until)
        finally:
            driver.hang_up()
            await host.loop.join()
