"""Which calls run, and when: approval, the order within a toolset, and eager starts.

It works under the claim's lock. Whatever calls the user's code goes on the list of errands.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from msgspec import Struct

from .._conversation.claim import Claim
from .._conversation.states import Act, Permit
from .._model.blocks import ToolCall
from .._model.events import (
    BlockDone,
    BlockStarted,
    CallDropped,
    CallFinished,
    CallProgress,
    Event,
    MessageStarted,
    Notice,
)
from .._model.secrets import Secrets
from .host import Errand, Host
from .job import CANNOT_BE_SENT, Job, Outcome
from .options import Policy
from .queues import queues_of
from .signals import Signal
from .toolbox import Function, Toolbox, no_such_tool, toolset_of
from .tracing import Trace

# The API's own words, which the model knows.
_NOT_EXECUTED = "Not executed: an earlier action in this turn failed."
_NOT_EXECUTED_BY_COMPUTER = "Not executed: an earlier computer action in this turn failed."
_STARTED_TOO_SOON = "The tool was started before all of its input had come. Call it again."


class _Early(Struct):
    """What an eager job has given while its call is not ready."""

    progress: list[Event] = []
    outcome: Outcome | None = None


class Scheduler:
    def __init__(
        self,
        claim: Claim,
        host: Host,
        toolbox: Toolbox,
        policy: Policy,
        errands: list[Errand],
        trace: Trace,
        secrets: Callable[[], Secrets],
        crash: Callable[[BaseException], None],
    ) -> None:
        self.trace, self.secrets, self.crash = trace, secrets, crash
        self._claim, self._ledger, self._host = claim, claim.ledger, host
        self._calls, self._permits = claim.ledger.assembler.calls, claim.ledger.permits
        self._toolbox, self._policy, self._errands = toolbox, policy, errands
        self._jobs: dict[str, Job] = {}
        self._early: dict[str, _Early] = {}
        self._paused: list[Signal] = []
        """For the generators that wait until the consumer has had their progress."""
        self._next_after: dict[str, ToolCall] = {}
        self._up_next: list[ToolCall] = []
        self._must_look_again = False
        self._has_had_late_input = False
        self._has_lost_a_call = False
        self._stranded: set[str] = set()
        """The toolsets' calls that came after a lost one, which may have been a step of theirs."""
        self.is_watching = bool(policy.eager)
        """Whether `observe` needs all events, and not only those that come with a `Notice`."""

    def has_work(self) -> bool:
        """Whether any call that is ready can be taken further without a person."""
        if not self._calls.to_run:
            return False
        to_start, to_skip = self._plan()
        return bool(to_start or to_skip or self._ready_jobs())

    def look_again(self) -> None:
        self._must_look_again = True

    def advance(self) -> bool:
        """The consumer has had every event so far. Returns whether a tool is still to answer."""
        while self._paused:
            self._paused.pop().set()
        if self._must_look_again:
            self._must_look_again = False
            self._release_early_jobs()
            to_start, to_skip = self._plan()
            for call in to_skip:
                self._skip(call)
            self._up_next = to_start
        for call in filter(self._can_start, self._up_next):
            self._errands.append(partial(self._host.start_job, self._add_job(call), False))
        self._up_next = []
        return len(self._jobs) > len(self._early)

    def screen(self) -> None:
        """Defer every new call, and then release those that the user's function lets pass."""
        self._fail_premature_jobs()
        for call in self._calls.to_run if self._stranded else ():
            if call.id in self._stranded:
                self._skip(call)
        for call in self._ledger.calls_with(Permit.FREE, Permit.ELSEWHERE):
            is_ours = self._function_for(call) is not None
            self._permits.apply(call.id, Act.TAKE_BACK if is_ours else Act.HAND_OVER)
            if self._policy.defer and self._permits.apply(call.id, Act.DEFER):
                self._errands.append(partial(self._ask_whether_to_defer, call))

    def observe(self, events: Iterable[Event]) -> None:
        """Start eager calls at their block's end, forget those that are dropped, and note gaps."""
        for event in events:
            match event:
                case BlockDone(block=ToolCall(kind="client", raw_input=None) as call):
                    if self._policy.eager and self._may_be_eager(call):
                        self._errands.append(partial(self._ask_whether_eager, call))
                case MessageStarted():
                    self._has_lost_a_call &= self._ledger.settings.is_resuming
                case Notice(code="nameless_call"):
                    self._has_lost_a_call = self.is_watching = True
                case BlockStarted(block=ToolCall() as call) if self._has_lost_a_call:
                    if toolset_of(call):
                        self._stranded.add(call.id)
                case CallDropped(call) if call.id in self._early:
                    self._forget(self._jobs[call.id])

    def halt(self) -> None:
        for job in list(self._jobs.values()):
            self._forget(job)

    def may_start(self, job: Job) -> bool:
        def start() -> bool:
            if self._is_awaited(job):
                self._permits.apply(job.call.id, Act.START)
                return True
            self._end(job)
            return False

        return self._claim.locked(start)

    def report(self, job: Job, value: Any, resume: Signal) -> None:
        def record() -> None:
            event, is_awaited = CallProgress(job.call, value), self._is_awaited(job)
            if is_awaited and job.call.id not in self._early:
                self._claim.outbox.put([event])
                self._paused.append(resume)
                self._host.news.set()
                return
            if is_awaited:
                self._early[job.call.id].progress.append(event)
            resume.set()

        self._claim.locked(record)

    def answer(self, job: Job, outcome: Outcome) -> None:
        self._claim.locked(self._record, job, outcome)

    def _record(self, job: Job, outcome: Outcome) -> None:
        if self._is_awaited(job):
            if early := self._early.get(job.call.id):
                early.outcome = outcome
                return
            try:
                events = self._ledger.add_result(job.call.id, outcome.content, outcome.is_error)
            except Exception as refusal:
                self._errands.append(partial(job.log, "gave a result that cannot be sent", refusal))
                events = self._ledger.add_result(job.call.id, CANNOT_BE_SENT, is_error=True)
            self._claim.outbox.put(events)
            has_failed = any(type(e) is CallFinished and e.result.is_error for e in events)
            if not has_failed and (follower := self._next_after.pop(job.call.id, None)):
                self._up_next.append(follower)  # which spares looking at all the calls again
        self._end(job)

    def _skip(self, call: ToolCall) -> None:
        text = _NOT_EXECUTED_BY_COMPUTER if toolset_of(call) == "computer" else _NOT_EXECUTED
        self._claim.outbox.put(self._ledger.add_result(call.id, text, is_error=True))

    def _may_be_eager(self, call: ToolCall) -> bool:
        """Some gateways end a call's block first, and send its input afterwards."""
        may_grow = self._has_had_late_input or self._toolbox.lacks_input(call)
        return not (may_grow or self._toolbox.queue_of(call)) and bool(self._function_for(call))

    def _fail_premature_jobs(self) -> None:
        """Their results are for another input, and no call may run twice."""
        for job in self._ready_jobs():
            if self._calls.get(job.call.id) != job.call:
                self._has_had_late_input = True
                self._forget(job)
                events = self._ledger.add_result(job.call.id, _STARTED_TOO_SOON, is_error=True)
                self._claim.outbox.put(events)

    def _plan(self) -> tuple[list[ToolCall], list[ToolCall]]:
        """The calls to start now, and those whose toolset has failed before them."""
        waiting = self._calls.to_run
        self._next_after, doomed = queues_of(waiting, self._toolbox, self._ledger.history)
        held_up = {call.id for call in [*self._next_after.values(), *doomed]}
        to_start = [call for call in waiting if call.id not in held_up and self._can_start(call)]
        return to_start, [call for call in doomed if call.id not in self._jobs]

    def _can_start(self, call: ToolCall) -> bool:
        is_allowed = self._permits.of(call.id) not in (Permit.DEFERRED, Permit.STARTED)
        return is_allowed and call.id not in self._jobs and bool(self._function_for(call))

    def _function_for(self, call: ToolCall) -> Function | None:
        if call.name in self._ledger.history.withdrawn_tools and not toolset_of(call):
            return no_such_tool
        return self._toolbox.function_for(call)

    def _ask_whether_to_defer(self, call: ToolCall) -> None:
        def release() -> None:
            if self._claim.is_live:
                self._permits.apply(call.id, Act.RELEASE)

        if self._claim.is_live and not self._is_deferred(call):
            self._claim.locked(release)

    def _ask_whether_eager(self, call: ToolCall) -> None:
        def add_job() -> Job | None:
            is_open = self._claim.is_live and self._calls.get(call.id) == call
            if not (is_open and self._permits.apply(call.id, Act.START)):
                return None
            self._early[call.id] = _Early()
            return self._add_job(call)

        eager = self._policy.eager
        is_wanted = self._claim.is_live and eager and eager(call) and not self._is_deferred(call)
        if is_wanted and (job := self._claim.locked(add_job)):
            self._host.start_job(job, True)

    def _is_deferred(self, call: ToolCall) -> bool:
        return bool(self._policy.defer and self._policy.defer(call))

    def _ready_jobs(self) -> list[Job]:
        return [self._jobs[call.id] for call in self._calls.to_run if call.id in self._jobs]

    def _release_early_jobs(self) -> None:
        for job in self._ready_jobs():
            if early := self._early.pop(job.call.id, None):
                self._claim.outbox.put(early.progress)
                if early.outcome:
                    self._record(job, early.outcome)

    def _add_job(self, call: ToolCall) -> Job:
        function = self._function_for(call)
        assert function is not None
        self._jobs[call.id] = job = Job(call, function, self)
        return job

    def _is_awaited(self, job: Job) -> bool:
        call_id = job.call.id
        is_open = self._calls.get(call_id) is not None and not self._calls.is_running(call_id)
        return is_open and self._claim.is_live and self._jobs.get(call_id) is job

    def _forget(self, job: Job) -> None:
        job.halt.set()
        self._end(job)

    def _end(self, job: Job) -> None:
        call_id = job.call.id
        if self._jobs.get(call_id) is job:
            del self._jobs[call_id]
            if self._early.pop(call_id, None) and self._calls.get(call_id) is None:
                self._permits.end(call_id)  # it was dropped
            self._must_look_again |= call_id in self._next_after
            self._host.news.set()
