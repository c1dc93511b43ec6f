"""Running one call's tool, so that however it ends, the call has a result."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeAlias

from .._conversation.ledger import STOPPED_WHILE_RUNNING
from .._model.blocks import ToolCall
from .._model.errors import ToolError
from .._model.secrets import Secrets
from .halt import Halt

Tool: TypeAlias = Callable[[ToolCall], Any]

_FAILED = "The tool failed."


class Supervisor(Protocol):
    """Its methods are safe from any thread."""

    def may_start(self, job: "Job") -> bool:
        """Asked at the last moment. If so, the call counts as started."""

    def answer(self, job: "Job", content: Any, is_error: bool) -> None: ...

    def crash(self, failure: BaseException) -> None:
        """Raise this, such as a `SystemExit`, in the consumer."""

    def secrets(self) -> Secrets: ...


class Job:
    def __init__(self, call: ToolCall, tools: Mapping[str, Tool], supervisor: Supervisor) -> None:
        self.call = call
        self.halt = Halt()
        self._tool = tools.get(call.name, _no_such_tool)
        self._supervisor = supervisor

    def run(self) -> None:
        try:
            self._supervisor.answer(self, self._start(), is_error=False)
        except Exception as failure:
            self._fail(failure)
        except BaseException:
            self._supervisor.answer(self, STOPPED_WHILE_RUNNING, is_error=True)
            raise

    async def async_run(self) -> None:
        from asyncio import CancelledError

        from anyio.to_thread import run_sync

        from .loops import is_being_cancelled

        try:
            if inspect.iscoroutinefunction(self._tool):
                outcome = self._start()
            else:
                outcome = await run_sync(self._start, abandon_on_cancel=True)
            if inspect.isawaitable(outcome):
                outcome = await outcome
            self._supervisor.answer(self, outcome, is_error=False)
        except Exception as failure:
            self._fail(failure)
        except BaseException as failure:
            if self.halt.is_set:
                return
            if not isinstance(failure, CancelledError):
                self._supervisor.crash(failure)
            elif is_being_cancelled():  # as when the loop shuts down
                self._supervisor.answer(self, STOPPED_WHILE_RUNNING, is_error=True)
            else:
                self._fail(failure)

    def _start(self) -> Any:
        return self._tool(self.call) if self._supervisor.may_start(self) else None

    def _fail(self, failure: BaseException) -> None:
        if isinstance(failure, ToolError):
            self._supervisor.answer(self, str(failure) or _FAILED, is_error=True)
            return
        _log(self.call, failure, self._supervisor.secrets())
        self._supervisor.answer(self, _FAILED, is_error=True)


def _no_such_tool(call: ToolCall) -> Any:
    raise ToolError(f"There is no tool named {call.name!r}.")


def _log(call: ToolCall, failure: BaseException, secrets: Secrets) -> None:
    import logging
    import traceback

    log = logging.getLogger("streamparse")
    if secrets.appear_in(failure):
        shown = secrets.clean_text("".join(traceback.format_exception(failure)))
        log.error("the tool %r failed\n%s", call.name, shown)
    else:
        log.error("the tool %r failed", call.name, exc_info=failure)
