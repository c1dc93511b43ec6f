"""`run` and `arun`: drive a whole turn, and give one stream of events for it."""

import inspect
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterator, Mapping
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any, Unpack

from .._assembly.options import ParserOptions
from .._conversation.conversation import Conversation
from .._model.blocks import ToolCall
from .._model.events import Event
from .._model.wire import JSONObject
from .background import background
from .clients import check_client
from .driver import IDLE, WATCHED, Driver, Tool, retry_notice
from .intake import Intake
from .sources import Source

if TYPE_CHECKING:
    from anyio.abc import TaskGroup


class RunOptions(ParserOptions, total=False):
    defer: Callable[[ToolCall], bool] | None
    edit_request: Callable[[JSONObject], JSONObject | None] | None
    max_responses: int
    max_retries: int
    progress_timeout: float | None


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
    driver = Driver(client, request, tools, **options)
    if names := [name for name, tool in (tools or {}).items() if inspect.iscoroutinefunction(tool)]:
        raise TypeError(f"async tools need arun: {', '.join(names)}")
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


# These read chunks themselves, since one more generator around `aparse` costs a fifth of its time.
def _drive(driver: Driver) -> Generator[Event, None, None]:
    while True:
        for call in driver.calls():
            finished: list[Event] = []
            with driver.running(call, finished) as answer:
                answer(driver.tool_for(call)(call))
            yield from finished
        if not driver.has_request:
            return
        request, has_progressed = driver.next_request(), True
        try:
            with driver.connect(request) as response:
                if not driver.has_request:  # a Stop came while this waited
                    return
                source = Source(response)
                with (intake := Intake.of(source, driver.conversation, IDLE)) as (feed, body):
                    for chunk in source.chunks():
                        for event in () if body.is_over else feed(chunk) or IDLE:
                            if type(event) in WATCHED:
                                yield from driver.watch(event, chunk, has_progressed)
                                has_progressed = False
                            else:
                                has_progressed = True
                                yield event
                            if body.is_aborted:
                                break
                        if body.is_over:
                            break
            yield from driver.end(intake)
            continue
        except Exception as failure:
            error, delay = driver.failed(failure)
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
        request, has_progressed = driver.next_request(), True
        try:
            async with driver.connect(request) as response:
                if not driver.has_request:  # a Stop came while this waited
                    return
                source = Source(response)
                with (intake := Intake.of(source, driver.conversation, IDLE)) as (feed, body):
                    async for chunk in source.async_chunks():
                        for event in () if body.is_over else feed(chunk) or IDLE:
                            if type(event) in WATCHED:
                                for passed in driver.watch(event, chunk, has_progressed):
                                    yield passed
                                has_progressed = False
                            else:
                                has_progressed = True
                                yield event
                            if body.is_aborted:
                                break
                        if body.is_over:
                            break
            for event in driver.end(intake):
                yield event
            continue
        except Exception as failure:
            error, delay = driver.failed(failure)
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
