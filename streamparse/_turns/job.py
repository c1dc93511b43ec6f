"""Running one call's tool, so that however it ends, the call has a result."""

import inspect
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import aclosing, closing
from functools import partial
from typing import Any, NamedTuple, Protocol

from msgspec.structs import replace

from .._conversation.ledger import STOPPED_WHILE_RUNNING
from .._conversation.output import as_content
from .._model.blocks import ToolCall
from .._model.events import MessageDone
from .._model.secrets import Secrets
from .._model.wire import plain
from .halt import Halt
from .sdk_tools import content_for_the_model, is_misuse, reports_progress
from .signals import AsyncSignal, Signal, ThreadSignal
from .toolbox import Function, is_async
from .tracing import Span, Trace

_FAILED = "The tool failed."
CANNOT_BE_SENT = "The tool did run, but its result could not be sent."


class Outcome(NamedTuple):
    content: Any
    is_error: bool = False


class Supervisor(Protocol):
    """Its methods are safe from any thread."""

    trace: Trace

    def may_start(self, job: "Job") -> bool:
        """Asked at the last moment. If so, the call counts as started."""

    def report(self, job: "Job", value: Any, resume: Signal) -> None:
        """Give the consumer some progress, and set `resume` once it has asked for more."""

    def answer(self, job: "Job", outcome: Outcome) -> None: ...

    def crash(self, failure: BaseException) -> None:
        """Raise this, such as a `SystemExit`, in the consumer."""

    def secrets(self) -> Secrets: ...


class Job:
    def __init__(self, call: ToolCall, function: Function, supervisor: Supervisor) -> None:
        self.call = call
        self.halt = Halt()
        self._function, self._supervisor = function, supervisor
        self._span = Span()

    def steps(self, resume: Signal) -> Generator[None, None, None]:
        """Run a plain function or a generator, and yield after each report of progress."""
        try:
            returned = self._start()
            if reports_progress(returned):
                returned = yield from self._follow(returned, resume)
            if inspect.iscoroutine(returned) or inspect.isasyncgen(returned):
                raise TypeError(f"{self.call.name} is async, so it needs arun")
            self._succeed(returned)
        except BaseException as failure:
            self._fail(failure)

    def run_in_thread(self) -> None:
        self._at_the_consumers_pace(self.steps)

    async def run_in_task(self, resume: AsyncSignal) -> None:
        from anyio.to_thread import run_sync

        try:
            if is_async(self._function):
                returned = self._start()
            else:
                returned = await run_sync(self._start_in_thread, abandon_on_cancel=True)
            if inspect.isawaitable(returned):
                returned = await returned
            if reports_progress(returned):
                follow = partial(self._follow, returned)
                returned = await run_sync(
                    self._at_the_consumers_pace, follow, abandon_on_cancel=True
                )
            elif inspect.isasyncgen(returned) and returned.ag_code.co_name == "<genexpr>":
                returned = [item async for item in returned]
            elif isinstance(returned, AsyncGenerator):
                returned = await self._follow_in_task(returned, resume)
            self._succeed(returned)
        except BaseException as failure:
            self._fail(failure)

    def _start(self) -> Any:
        if not self._supervisor.may_start(self):
            return None
        self._span = self._supervisor.trace.begin_tool(self.call)
        return self._function(replace(self.call, input=plain(self.call.input)))  # it may edit it

    def _start_in_thread(self) -> Any:
        """A cursor or a generator may belong to the thread that made it, so it is used up here."""
        returned = self._start()
        if reports_progress(returned):
            return self._at_the_consumers_pace(partial(self._follow, returned))
        return list(returned) if isinstance(returned, Iterator) else returned

    def _follow(
        self, values: Generator[Any, Any, Any], resume: Signal
    ) -> Generator[None, None, Any]:
        last = None
        with closing(values):
            while not self.halt.is_set:
                try:
                    last = next(values)
                except StopIteration as end:
                    return last if end.value is None else end.value
                self._supervisor.report(self, last, resume)
                yield
        return None

    def _at_the_consumers_pace(self, work: Callable[[Signal], Generator[None, None, Any]]) -> Any:
        resume = ThreadSignal()
        steps = work(resume)
        with self.halt.calling(resume.set):
            try:
                while True:
                    next(steps)
                    resume.wait()
            except StopIteration as end:
                return end.value

    async def _follow_in_task(self, values: AsyncGenerator[Any, None], resume: AsyncSignal) -> Any:
        last = None
        async with aclosing(values):
            async for last in values:
                self._supervisor.report(self, last, resume)
                await resume.wait()
                if self.halt.is_set:
                    break
        return last

    def _succeed(self, returned: Any) -> None:
        if isinstance(returned, MessageDone):  # the last event of a sub-agent's turn
            returned = returned.message.text
        try:
            outcome = Outcome(as_content(returned))
        except Exception as failure:
            self.log("gave a result that cannot be sent", failure)
            outcome = Outcome(CANNOT_BE_SENT, is_error=True)
        self._end(outcome)

    def _fail(self, failure: BaseException) -> None:
        if (content := content_for_the_model(failure)) is not None:
            self._end(Outcome(content or _FAILED, is_error=True))
        elif self.halt.is_set and not isinstance(failure, Exception):
            self._span.give_up()
        elif _is_the_tools_own(failure):
            self.log("failed", failure)
            self._end(Outcome(_FAILED, is_error=True))
        else:
            if not _is_cancellation(failure):
                self._supervisor.crash(failure)
            self._end(Outcome(STOPPED_WHILE_RUNNING, is_error=True))

    def _end(self, outcome: Outcome) -> None:
        self._span.end(error_type="tool_error" if outcome.is_error else None)
        self._supervisor.answer(self, outcome)

    def log(self, what: str, failure: BaseException) -> None:
        import logging
        import traceback

        log, secrets = logging.getLogger("streamparse"), self._supervisor.secrets()
        if secrets.appear_in(failure):
            shown = secrets.clean_text("".join(traceback.format_exception(failure)))
            log.error("the tool %r %s\n%s", self.call.name, what, shown)
        else:
            log.error("the tool %r %s", self.call.name, what, exc_info=failure)


def _is_cancellation(failure: BaseException) -> bool:
    from asyncio import CancelledError

    return isinstance(failure, CancelledError)


def _is_the_tools_own(failure: BaseException) -> bool:
    """A `CancelledError` is, unless it is meant for the tool's task, as when the loop ends."""
    if isinstance(failure, Exception):
        return not is_misuse(failure)
    from .loops import is_being_cancelled

    return _is_cancellation(failure) and not is_being_cancelled()
