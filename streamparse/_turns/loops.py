"""What a turn needs from asyncio or trio: a clock, signals, and tasks that belong to no task.

A task group or a cancel scope that stays open while the consumer's code runs would cancel the wrong
task when that code is an async generator that gets abandoned. So none does.
"""

import asyncio
import math
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from contextvars import Context
from threading import get_ident
from typing import Any

import anyio
import anyio.lowlevel

from .._transport import detaching
from .halt import Halt
from .signals import AsyncSignal, Clock

Work = Callable[[], Coroutine[Any, Any, None]]
_TWO_WAITERS = "another task is already waiting for the next event"


def running_loop() -> "Loop":
    return _Asyncio() if _asyncio_task() else _Trio()


def is_being_cancelled() -> bool:
    """Whether a `CancelledError` is meant for this task, and has not only passed through it."""
    task = _asyncio_task()
    return task is not None and task.cancelling() > 0


def _asyncio_task() -> "asyncio.Task[Any] | None":
    with suppress(RuntimeError):
        return asyncio.current_task()
    return None


class Loop(ABC):
    now: Clock

    def __init__(self) -> None:
        self._thread = get_ident()
        self._task_count = 0
        self._task_ended = self.signal()

    @abstractmethod
    def signal(self) -> AsyncSignal: ...

    def start(
        self, work: Callable[[], Awaitable[None]], halt: Halt, context: Context | None = None
    ) -> None:
        """Run `work`, which must raise nothing, until it ends or is halted."""

        async def until_halted() -> None:
            try:
                with anyio.CancelScope() as scope, halt.calling(lambda: self.call(scope.cancel)):
                    await work()
            finally:
                self._task_count -= 1
                self._task_ended.set()

        self._task_count += 1
        self._spawn(until_halted, detaching.context() if context is None else context)

    async def checkpoint(self) -> None:
        await anyio.lowlevel.checkpoint()

    async def linger(self, deadline: float) -> None:
        """Give the tasks until `deadline` to end by themselves."""
        while self._task_count and self.now() < deadline:
            await self._task_ended.wait(deadline)

    async def join(self) -> None:
        """Wait for the tasks, which have been halted, even if the caller is being cancelled."""
        if self._task_count:
            with anyio.CancelScope(shield=True):
                while self._task_count:
                    await self._task_ended.wait()
        self._task_ended.close()

    def call(self, function: Callable[[], object]) -> None:
        """Call `function` in the loop's thread. A signal handler there may find the loop asleep."""
        if get_ident() == self._thread and self._is_in_task():
            function()
        else:
            with suppress(RuntimeError):  # the loop has ended
                self._call_soon(function)

    @abstractmethod
    def _is_in_task(self) -> bool: ...

    @abstractmethod
    def _call_soon(self, function: Callable[[], object]) -> None: ...

    @abstractmethod
    def _spawn(self, work: Work, context: Context) -> None: ...


class _Asyncio(Loop):
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._tasks: set[asyncio.Task[None]] = set()  # the loop holds them only weakly
        self.now = self._loop.time
        super().__init__()

    def signal(self) -> AsyncSignal:
        return _AsyncioSignal(self._loop, self.call)

    def _is_in_task(self) -> bool:
        return asyncio.current_task(self._loop) is not None

    def _call_soon(self, function: Callable[[], object]) -> None:
        self._loop.call_soon_threadsafe(function)

    def _spawn(self, work: Work, context: Context) -> None:
        self._tasks.add(task := self._loop.create_task(work(), context=context))
        task.add_done_callback(self._tasks.discard)


class _AsyncioSignal:
    """It is waited for once for each chunk, so it keeps one timer for as long as that will do."""

    def __init__(
        self, loop: asyncio.AbstractEventLoop, call: Callable[[Callable[[], object]], None]
    ) -> None:
        self._loop, self._call = loop, call
        self._is_set = False
        self._waiter: asyncio.Future[None] | None = None
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_at = math.inf

    def set(self) -> None:
        if not self._is_set:
            self._call(self._set_here)

    def close(self) -> None:
        if self._alarm is not None:
            self._alarm.cancel()

    async def wait(self, deadline: float = math.inf) -> None:
        if self._waiter is not None:
            raise RuntimeError(_TWO_WAITERS)
        if deadline < self._alarm_at:
            self.close()
            self._alarm_at, self._alarm = deadline, self._loop.call_at(deadline, self._ring)
        self._waiter = self._loop.create_future()
        try:
            if not self._is_set:
                await self._waiter
        finally:
            self._waiter = None
        self._is_set = False

    def _set_here(self) -> None:
        self._is_set = True
        if self._waiter is not None and not self._waiter.done():
            self._waiter.set_result(None)

    def _ring(self) -> None:
        self._alarm_at = math.inf
        self._set_here()


class _Trio(Loop):
    def __init__(self) -> None:
        from trio import lowlevel

        self._token = lowlevel.current_trio_token()
        self._current_task = lowlevel.current_task
        self._spawn_system_task = lowlevel.spawn_system_task
        self.now = lowlevel.current_clock().current_time  # which works in other threads too
        super().__init__()

    def signal(self) -> AsyncSignal:
        return _TrioSignal(self.call)

    def _is_in_task(self) -> bool:
        with suppress(RuntimeError):
            return bool(self._current_task())
        return False

    def _call_soon(self, function: Callable[[], object]) -> None:
        self._token.run_sync_soon(function)

    def _spawn(self, work: Work, context: Context) -> None:
        self._spawn_system_task(work, context=context)


class _TrioSignal:
    def __init__(self, call: Callable[[Callable[[], object]], None]) -> None:
        self._call = call
        self._event = anyio.Event()

    def set(self) -> None:
        self._call(lambda: self._event.set())

    def close(self) -> None:
        pass

    async def wait(self, deadline: float = math.inf) -> None:
        if self._event.statistics().tasks_waiting:
            raise RuntimeError(_TWO_WAITERS)
        with anyio.CancelScope(deadline=deadline):
            await self._event.wait()
        self._event = anyio.Event()
