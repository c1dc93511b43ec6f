"""`run` and `arun`: drive a whole turn, and give one stream of events for it."""

import inspect
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from .._conversation.conversation import Conversation
from .._model.blocks import ToolCall
from .._model.events import Event, Failed
from .._model.limits import Limits
from .._model.wire import JSONObject
from .background import background
from .clients import check_client
from .driver import Driver, Tool, retry_notice
from .parse import aread, read

if TYPE_CHECKING:
    from anyio.abc import TaskGroup


class RunOptions(TypedDict, total=False):
    defer: Callable[[ToolCall], bool] | None
    edit_request: Callable[[JSONObject], JSONObject | None] | None
    max_responses: int
    max_retries: int
    progress_timeout: float | None
    fields: bool
    strict: bool
    limits: Limits


class Turn:
    """The events of all the responses of a turn, and of its client results."""

    def __init__(self, conversation: Conversation, events: Iterator[Event]) -> None:
        self.conversation = conversation
        self._events = events

    def __iter__(self) -> Iterator[Event]:
        return self._events


class AsyncTurn:
    """The same, for `async for`."""

    def __init__(self, conversation: Conversation, events: AsyncIterator[Event]) -> None:
        self.conversation = conversation
        self._events = events

    def __aiter__(self) -> AsyncIterator[Event]:
        return self._events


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
    check_client(client, is_async=False)
    if names := [name for name, tool in (tools or {}).items() if inspect.iscoroutinefunction(tool)]:
        raise TypeError(f"async tools need arun: {', '.join(names)}")
    driver = Driver(client, request, tools, **options)
    try:
        with closing(_drive(driver)) as events:
            yield Turn(driver.conversation, events)
    finally:
        driver.conversation.abort()


@asynccontextmanager
async def arun(
    client: Any,
    request: Mapping[str, Any] | Conversation,
    tools: Mapping[str, Tool] | None = None,
    **options: Unpack[RunOptions],
) -> AsyncIterator[AsyncTurn]:
    """`run` on asyncio or trio. Parallel calls run concurrently, plain functions in threads."""
    import anyio

    check_client(client, is_async=True)
    driver = Driver(client, request, tools, **options)
    async with background() as tasks:
        events = _adrive(driver, tasks)
        try:
            yield AsyncTurn(driver.conversation, events)
        finally:
            with anyio.CancelScope(shield=True):
                await events.aclose()
            driver.conversation.abort()


def _drive(driver: Driver) -> Generator[Event, None, None]:
    while True:
        for call in driver.calls():
            finished: list[Event] = []
            with driver.running(call, finished) as answer:
                answer(driver.tool_for(call)(call))
            yield from finished
        if not driver.has_request:
            return
        request = driver.next_request()
        try:
            with driver.connect(request) as source:
                for event in read(source, driver.conversation, driver.feed):
                    if type(event) is not Failed:  # it waits until a retry is ruled out
                        yield event
        except Exception as failure:
            error, delay = driver.failed(failure)
        else:
            driver.succeeded()
            continue
        if delay is None:
            yield error.to_event()
            raise error
        yield retry_notice(error, delay)
        time.sleep(delay)


async def _adrive(driver: Driver, tasks: "TaskGroup") -> AsyncGenerator[Event, None]:
    import anyio

    while True:
        if calls := list(driver.calls()):
            send, receive = anyio.create_memory_object_stream[list[Event]](len(calls))
            with send, receive:
                for call in calls:
                    tasks.start_soon(_call_tool, driver, call, send.send_nowait)
                for _ in calls:
                    for event in await receive.receive():
                        yield event
        if not driver.has_request:
            return
        request = driver.next_request()
        try:
            async with (
                driver.connect(request) as source,
                aclosing(aread(source, driver.conversation, driver.feed)) as events,
            ):
                async for event in events:
                    if type(event) is not Failed:
                        yield event
        except Exception as failure:
            error, delay = driver.failed(failure)
        else:
            driver.succeeded()
            continue
        if delay is None:
            yield error.to_event()
            raise error
        yield retry_notice(error, delay)
        await anyio.sleep(delay)


async def _call_tool(driver: Driver, call: ToolCall, report: Callable[[list[Event]], None]) -> None:
    import anyio

    finished: list[Event] = []
    with driver.running(call, finished) as answer:
        tool = driver.tool_for(call)
        is_async = inspect.iscoroutinefunction(tool)
        outcome = tool(call) if is_async else await anyio.to_thread.run_sync(tool, call)
        answer(await outcome if inspect.isawaitable(outcome) else outcome)
    with suppress(anyio.ClosedResourceError):  # nobody is listening any more
        report(finished)
