"""Running a contestant that is a Python function, plain or async."""

import asyncio
import inspect
import signal
import threading
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from time import perf_counter
from typing import Any

from .._model.errors import excerpt
from . import _measuring
from ._contestants import OnEvent, response_of
from ._liveness import Watch
from ._runner import Breakdown, Refusal, Responses, Runner, hung

_PATIENCE = 100  # turns of the event loop, for a parser whose stages are tasks
_TRACING_SLOWDOWN = 10


class FunctionRunner(Runner):
    def __init__(self, function: Callable[..., Any], timeout: float) -> None:
        super().__init__(timeout)
        self._function = function
        self._is_async = inspect.iscoroutinefunction(function)
        self._makes_response = getattr(function, "makes_response", False)
        self._loop = asyncio.Runner(loop_factory=asyncio.new_event_loop)

    def profile(self, responses: Responses) -> tuple[list[float], int | None]:
        def measure(limit: float) -> tuple[list[float], int | None]:
            stopwatch = _measuring.Stopwatch()
            with _limited(limit * _TRACING_SLOWDOWN):
                self._run(map(stopwatch.stamped, responses), stopwatch.note)
                peak = _measuring.peak_bytes(lambda: self._run(responses, _measuring.ignore))
            return sorted(stopwatch.waits), peak

        return self._attempt(responses, measure)

    def close(self) -> None:
        with suppress(Breakdown), _limited(self._timeout):  # a task may ignore its cancellation
            self._loop.close()
        self._loop = asyncio.Runner(loop_factory=asyncio.new_event_loop)

    def _read(self, chunks: list[bytes], watch: Watch, limit: float) -> Any:
        async def read_async() -> Any:
            return await self._call(_watched_async(chunks, watch), watch.on_event)

        with _limited(limit):
            try:
                if not self._is_async:
                    returned = self._call(_watched(chunks, watch), watch.on_event)
                    if not inspect.iscoroutine(returned):
                        return returned
                    returned.close()  # a plain wrapper around an async function
                    self._is_async = True
                return self._loop.get_loop().run_until_complete(read_async())
            except (Exception, asyncio.CancelledError) as error:
                return Refusal(_described(error))

    def _time(self, responses: Responses, repeats: int, limit: float) -> float:
        _measuring.collect_garbage()
        with _limited(limit):
            return self._run(responses * repeats, _measuring.ignore) / repeats

    def _run(self, responses: Iterable[Iterable[bytes]], on_event: OnEvent) -> float:
        """The seconds that it takes to read them all. The clock starts inside the event loop."""

        async def run_async() -> float:
            began = perf_counter()
            for chunks in responses:
                await self._call(_as_async(chunks), on_event)
            return perf_counter() - began

        if self._is_async:
            return self._loop.get_loop().run_until_complete(run_async())
        began = perf_counter()
        for chunks in responses:
            self._call(iter(chunks), on_event)
        return perf_counter() - began

    def _call(self, chunks: Any, on_event: OnEvent) -> Any:
        if not self._makes_response:
            response_of(chunks)  # so that each contestant pays for one, as the built-in ones do
        return self._function(chunks, on_event)


def _watched(chunks: list[bytes], watch: Watch) -> Iterator[bytes]:
    for chunk in chunks:
        watch.next_chunk()
        yield chunk
    watch.next_chunk()


async def _watched_async(chunks: list[bytes], watch: Watch) -> AsyncIterator[bytes]:
    """Like a network, this lets other tasks run before it gives more."""
    for chunk in _watched(chunks, watch):
        yield chunk
        for _ in range(_PATIENCE):
            if not watch.is_waiting:
                break
            await asyncio.sleep(0)


async def _as_async(chunks: Iterable[bytes]) -> AsyncIterator[bytes]:
    for chunk in chunks:
        yield chunk


def _described(error: BaseException) -> str:
    said = f": {excerpt(str(error), 60)}" if str(error) else ""
    return f"raised {type(error).__name__}{said}"


class _Overdue(SystemExit):
    """Of this kind, since neither `except Exception` nor an asyncio task holds it back."""


@contextmanager
def _limited(seconds: float) -> Iterator[None]:
    """Whatever goes wrong inside is a `Breakdown`. Only a signal stops a busy loop, so there is no
    limit on Windows or off the main thread."""

    def interrupt(*_: object) -> None:
        raise _Overdue

    can_stop = (
        hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
    )
    if can_stop:
        handler = signal.signal(signal.SIGALRM, interrupt)
        timer = signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
    try:
        yield
    except _Overdue:
        raise hung(seconds) from None
    except SystemExit as error:
        raise Breakdown(f"called exit({error.code!r})") from None
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a panic in a Rust extension is no `Exception`
        raise Breakdown(_described(error)) from error
    finally:
        if can_stop:
            signal.setitimer(signal.ITIMER_REAL, *timer)
            signal.signal(signal.SIGALRM, handler)
