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
    """What `arun` gives: a `Turn` for `async for`. One task at a time may wait for its events."""

    def __init__(self, driver: Driver, host: _TaskHost) -> None:
        self.conversation: Conversation = driver.conversation
        """The `Conversation` that this run adds to. Keep it for the next turn."""
        self._driver, self._news = driver, host.news

    async def __anext__(self) -> Event:
        while (outcome := self._driver.poll()) is WAIT:
            await self._news.wait(self._driver.deadline)
        if outcome is END:
            raise StopAsyncIteration
        return outcome

    def stop(self) -> None:
        """End the turn now, and keep the text that has been delivered. This is the Stop button.

        Go on iterating to get the closing events, which end with `Failed(kind="aborted")` and no
        exception. It is safe to call from any task, thread or signal handler, and more than
        once. After the run has ended it does nothing.
        """
        self._driver.stop()

    def use_outbox(self, outbox: Outbox) -> None:
        """For `coalesce` and the chat. It may change in any release.

        :meta private:
        """
        self._driver.use_outbox(outbox)


def arun(
    client: Any,
    request: Mapping[str, Any] | Conversation,
    tools: Tools | None = None,
    **options: Unpack[RunOptions],
) -> AbstractAsyncContextManager[AsyncTurn]:
    """Drive a turn on asyncio or trio. The arguments and errors are those of `run`.

    `client` is an async client of the SDK or of httpx, or on asyncio an `aiohttp.ClientSession`
    with `x-api-key` in its headers, which the `aiohttp` extra installs.

    Tools may be async, and plain functions run in threads. The calls of one response run
    concurrently, except those of one toolset, or of one object with state such as the memory tool.
    A Stop cancels an async tool at every `await` from then on, so put clean-up that waits in
    `anyio.CancelScope(shield=True)`.

    Example::

        async with sp.arun(client, request, tools) as turn:
            async for event in turn:
                print(event)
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
