"""The decisions in driving a turn, made once for `run` and `arun`.

The driver never blocks. Each `poll` takes steps under the conversation's lock until there is an
event to give or something to wait for. The caller's functions and all I/O run outside the lock.
The phases are explained in `_conversation/states.py`.
"""

import math
from collections.abc import Callable, Mapping
from enum import Enum, auto
from functools import partial
from typing import Any, ClassVar, Final, Literal, Protocol

from .._conversation.claim import Outbox, without_failed
from .._conversation.conversation import Conversation
from .._conversation.ledger import names
from .._conversation.states import Act, Permit, Phase, Step
from .._model.blocks import ToolCall
from .._model.errors import LimitError, StreamError
from .._model.events import Event, Notice
from .._model.secrets import Secrets
from .._model.wire import JSONObject
from .._transport.clients import adapt
from .exchange import Exchange
from .jobs import Job, Tool
from .options import read_options
from .reception import Reception
from .retries import delay_before_retry
from .signals import Clock, Signal


class Pause(Enum):
    WAIT = auto()
    """Until the host's signal is set, or `deadline`."""
    END = auto()


WAIT: Final = Pause.WAIT
END: Final = Pause.END
Errand = Callable[[], None]
"""What a step leaves to be done once the lock is released."""


def _nothing() -> None:
    pass


class Host(Protocol):
    is_async: bool
    now: Clock

    @property
    def news(self) -> Signal: ...

    def start_exchange(self, exchange: Exchange, request: JSONObject) -> None: ...

    def start_job(self, job: Job) -> None: ...


class Driver:
    def __init__(
        self,
        host: Host,
        client: Any,
        request: Mapping[str, Any] | Conversation,
        tools: Mapping[str, Tool] | None,
        options: Mapping[str, Any],
    ) -> None:
        if not isinstance(tools, Mapping | None):
            raise TypeError("tools is a dict from each tool's name to its function")
        self.conversation, self._policy = read_options(request, options)
        self._client = adapt(client, self._policy.progress_timeout, lambda: self._claim.is_live)
        if self._client.is_async != host.is_async:
            twin = "run" if host.is_async else "arun"
            raise TypeError(f"{type(client).__name__} must be used with {twin}")
        self.deadline = math.inf
        self._host, self._tools = host, tools or {}
        self._reception: Reception | None = None
        self._jobs: dict[str, Job] = {}
        self._error: StreamError | None = None
        self._crash: BaseException | None = None
        """What ends the run at its next step, unless a Stop comes first."""
        self._whole_responses = self._retries = 0
        self._retry_at = -math.inf
        self._has_approvals = False
        self._claim = self.conversation.claim(self._notice_change)
        self._ledger = self._claim.ledger
        try:
            self._begin()
        except BaseException:
            self.leave()
            raise

    def poll(self) -> Event | Literal[Pause.WAIT, Pause.END]:
        """The next event, if there is one yet."""
        try:
            while callable(outcome := self._claim.locked(self._advance)):
                outcome()
        except Exception:
            self.leave()
            raise
        except BaseException as interruption:  # Ctrl-C, which a Stop may follow
            self._crash = interruption
            raise
        return outcome

    def stop(self) -> None:
        self._claim.revoke(self._ledger.interrupt)

    def leave(self) -> None:
        """The consumer wants no more events."""
        with self._claim.lock:
            self._claim.revoke(self._ledger.abort)
            self._claim.outbox.take_all()
            self._claim.on_change = _nothing  # or the conversation would keep the client alive

    @property
    def linger_until(self) -> float:
        """How long the last body may take to end, so that its connection can be used again."""
        return self._reception.linger_until if self._reception else -math.inf

    def hang_up(self) -> None:
        if self._reception:
            self._reception.exchange.halt.set()

    def use_outbox(self, outbox: Outbox) -> None:
        with self._claim.lock:
            outbox.put(self._claim.outbox.take_all())
            self._claim.outbox = outbox

    def may_start(self, job: Job) -> bool:
        def start() -> bool:
            if self._is_awaited(job) and self._ledger.permits.apply(job.call.id, Act.START):
                return True
            self._end_job(job)
            return False

        return self._claim.locked(start)

    def answer(self, job: Job, content: Any, is_error: bool) -> None:
        def record() -> None:
            if self._is_awaited(job):
                self._claim.outbox.put(self._ledger.add_result(job.call.id, content, is_error))
            self._end_job(job)

        self._claim.locked(record)

    def crash(self, failure: BaseException) -> None:
        self._crash = failure
        self._host.news.set()

    def secrets(self) -> Secrets:
        request = self._ledger.settings.request | self._ledger.unsaved
        return Secrets(self._client.headers(), request)

    def _advance(self) -> Event | Pause | Errand:
        claim = self._claim
        while not (outbox := claim.outbox):
            if self._crash and claim.is_live:
                raise self._crash
            outcome = self._STEPS[claim.phase](self)
            if outcome is WAIT and outbox.due < math.inf:
                if self._host.now() >= outbox.due:
                    outbox.flush()
                    continue
                self.deadline = min(self.deadline, outbox.due)
            if outcome is not None:
                return outcome
        return outbox.popleft()

    def _choose(self) -> Pause | Errand | None:
        if self._ledger.calls_with(Permit.FREE, Permit.APPROVED):
            self._claim.move(Step.CALL)
            return self._start_jobs()
        if not self._ledger.has_request:
            self._claim.move(Step.FINISH)
            return None
        if self._whole_responses >= (most := self._policy.max_responses):
            self._fail(LimitError(f"the turn needs more than max_responses ({most})"))
            return None
        last = self._reception
        if last and not last.exchange.is_closed and self._host.now() < self.linger_until:
            self.deadline = self.linger_until
            return WAIT
        self.hang_up()
        request = self._ledger.next_request() or {}
        exchange = Exchange(self._client, self._host.news)
        self._reception = Reception(
            exchange,
            self._ledger.assembler,
            self._host.now,
            self._policy.progress_timeout,
            self.secrets,
        )
        self._claim.move(Step.SEND)
        return partial(self._send, exchange, request)

    def _send(self, exchange: Exchange, request: JSONObject) -> None:
        if edit := self._policy.edit_request:
            request = self._ledger.copy_of(request)
            request = edit(request) or request
        self._host.start_exchange(exchange, request)

    def _receive(self) -> Pause | Errand | None:
        reception = self._reception
        assert reception is not None
        if (events := next(reception.steps)) is None:
            self.deadline = reception.deadline
            return WAIT
        if not reception.is_over:
            self._claim.outbox.put(events)
            return None
        self._claim.outbox.put(without_failed(events))  # it waits until a retry is ruled out
        if reception.error:
            self.hang_up()
            self._retry_or_fail(reception.error, reception.exchange)
            return None
        self._whole_responses, self._retries = self._whole_responses + 1, 0
        self._claim.move(Step.SETTLE)
        return self._screen_new_calls()  # before the consumer hears of them, and might save them

    def _retry_or_fail(self, error: StreamError, exchange: Exchange) -> None:
        is_ours = isinstance(exchange.failure, StreamError)  # which no client knows to retry
        was_retried = self._client.retries_itself and exchange.source is None and not is_ours
        delay = delay_before_retry(error, self._retries)
        if delay is None or was_retried or self._retries >= self._policy.max_retries:
            self._fail(error)
            return
        self._retries, self._retry_at = self._retries + 1, self._host.now() + delay
        self._claim.outbox.put([Notice("retry", f"{error}; trying again in {delay:.1f} s")])
        self._claim.move(Step.RETRY)

    def _back_off(self) -> Pause | None:
        if self._host.now() < self._retry_at:
            self.deadline = self._retry_at
            return WAIT
        self._claim.move(Step.RESUME)
        return None

    def _fail(self, error: StreamError) -> None:
        self._error = error
        self._claim.outbox.put([error.to_event()])
        self._claim.move(Step.FAIL)

    def _raise(self) -> None:
        assert self._error is not None
        self._claim.move(Step.FINISH)
        raise self._error

    def _screen_new_calls(self) -> Errand | None:
        defer, permits = self._policy.defer, self._ledger.permits
        calls = self._ledger.calls_with(Permit.FREE)
        if not (defer and calls):
            return None
        for call in calls:
            permits.apply(call.id, Act.DEFER)

        def release(call: ToolCall) -> None:
            if self._claim.is_live:
                permits.apply(call.id, Act.RELEASE)

        def screen() -> None:
            for call in calls:
                if self._claim.is_live and not defer(call):
                    self._claim.locked(partial(release, call))

        return screen

    def _start_jobs(self) -> Errand:
        calls = self._ledger.calls_with(Permit.FREE, Permit.APPROVED)
        jobs = {
            call.id: Job(call, self._tools, self) for call in calls if call.id not in self._jobs
        }
        self._jobs |= jobs
        self._has_approvals = False

        def start() -> None:
            for job in jobs.values():
                self._host.start_job(job)

        return start

    def _await_jobs(self) -> Pause | Errand | None:
        if self._has_approvals:
            return self._start_jobs()
        if self._jobs:
            self.deadline = math.inf
            return WAIT
        self._claim.move(Step.SETTLE)
        return None

    def _is_awaited(self, job: Job) -> bool:
        calls = self._ledger.assembler.calls
        is_open = calls.get(job.call.id) is job.call and not calls.is_running(job.call.id)
        return self._claim.is_live and is_open

    def _end_job(self, job: Job) -> None:
        self._jobs.pop(job.call.id, None)
        self._host.news.set()

    def _notice_change(self) -> None:
        self._has_approvals = True
        if self._claim.phase is Phase.REVOKED:
            for job in self._jobs.values():
                job.halt.set()
            if self._host.now() >= self.linger_until:
                self.hang_up()
        self._host.news.set()

    def _begin(self) -> None:
        with self._claim.lock:
            deferred = self._ledger.calls_with(Permit.DEFERRED)
            if deferred and not self._ledger.calls_with(Permit.FREE, Permit.APPROVED):
                raise ValueError(
                    f"{names(deferred)} waiting for a decision: "
                    "call the conversation's approve or deny before running it again"
                )
            screen = self._screen_new_calls()
        if screen:
            screen()

    def _end(self) -> Pause:
        return END

    _STEPS: ClassVar[dict[Phase, Callable[["Driver"], Pause | Errand | None]]] = {
        Phase.READY: _choose,
        Phase.RECEIVING: _receive,
        Phase.BACKING_OFF: _back_off,
        Phase.CALLING: _await_jobs,
        Phase.FAILING: _raise,
        Phase.ENDED: _end,
        Phase.REVOKED: _end,
    }
