"""The decisions in driving a turn, made once for `run` and `arun`.

The driver never blocks. Each `poll` takes steps under the conversation's lock until there is an
event to give or something to wait for. The caller's functions and all I/O run outside the lock,
as errands. The phases are explained in `_conversation/states.py`.
"""

import math
from collections.abc import Callable, Mapping
from enum import Enum, auto
from functools import partial
from typing import Any, ClassVar, Final, Literal

from .._conversation.claim import Outbox, without_failed
from .._conversation.conversation import Conversation
from .._conversation.ledger import names
from .._conversation.states import Permit, Phase, Step
from .._model.errors import LimitError, StreamError
from .._model.events import Event, Notice
from .._model.secrets import Secrets
from .._model.wire import JSONObject
from .._transport import detaching
from .._transport.clients import adapt
from .exchange import Exchange
from .host import Errand, Host
from .options import read_options
from .reception import Reception
from .retries import delay_before_retry
from .scheduler import Scheduler
from .toolbox import Toolbox, Tools
from .tracing import ResponseSpan, Span, error_type_of, trace_for


class NothingToRun(ValueError):
    """All that is left of the turn waits for a decision."""


class Pause(Enum):
    WAIT = auto()
    """Until the host's signal is set, or `deadline`."""
    END = auto()


WAIT: Final = Pause.WAIT
END: Final = Pause.END


class Driver:
    def __init__(
        self,
        host: Host,
        client: Any,
        request: Mapping[str, Any] | Conversation,
        tools: Tools | None,
        options: Mapping[str, Any],
    ) -> None:
        toolbox = Toolbox(tools)
        if not host.is_async and (async_names := toolbox.async_names):
            raise TypeError(f"async tools need arun: {', '.join(async_names)}")
        self.conversation, policy = read_options(request, options)
        self._host, self._policy, self._trace = host, policy, trace_for(client)
        self._client = adapt(
            client, policy.progress_timeout, lambda: self._claim.is_live, self._trace.sdk_options
        )
        if self._client.is_async != host.is_async:
            twin = "run" if host.is_async else "arun"
            raise TypeError(f"{type(client).__name__} must be used with {twin}")
        self.deadline = self._retry_at = math.inf
        self._whole_responses = self._retries = 0
        self._errands: list[Errand] = []
        self._reception: Reception | None = None
        self._turn_span, self._response_span = Span(), ResponseSpan()
        self._error: StreamError | None = None
        self._crash: BaseException | None = None
        """What ends the run at its next step, unless a Stop comes first."""
        self._claim = self.conversation._claim_for_run(host.news.set)  # noqa: SLF001 (not for users)
        self._ledger = self._claim.ledger
        self._scheduler = Scheduler(
            self._claim,
            host,
            toolbox,
            policy,
            self._errands,
            self._trace,
            self._secrets,
            self._end_with,
        )
        try:
            self._claim.locked(self._begin, toolbox)
            self._run_errands()
        except BaseException:
            self.leave()
            raise

    def poll(self) -> Event | Literal[Pause.WAIT, Pause.END]:
        """The next event, if there is one yet."""
        try:
            while (outcome := self._claim.locked(self._advance)) is None:
                self._run_errands()
        except Exception as error:
            self.leave(error)
            raise
        except BaseException as interruption:  # Ctrl-C, which a Stop may follow
            self._crash = interruption
            raise
        return outcome

    def stop(self) -> None:
        self._claim.revoke(self._ledger.interrupt)

    def leave(self, error: Exception | None = None) -> None:
        """The consumer gets no more events."""
        with self._claim.lock:
            self._claim.revoke(self._ledger.abort)
            self._claim.outbox.take_all()
            self._claim.on_change = _nothing  # or the conversation would keep the client alive
        if self._reception:
            self._response_span.describe(self._reception, self._client.url)
        self._response_span.give_up()
        if error or self._claim.phase is Phase.ENDED:
            self._turn_span.end(error_type_of(error))
        self._turn_span.give_up()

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

    def _begin(self, toolbox: Toolbox) -> None:
        self._claim.on_change, settings = self._notice_change, self._ledger.settings
        deferred = self._ledger.calls_with(Permit.DEFERRED)
        if deferred and not self._scheduler.has_work():
            raise NothingToRun(
                f"{names(deferred)} waiting for a decision: "
                "call the conversation's approve or deny before running it again"
            )
        toolbox.declare_in(settings)
        self._turn_span = self._trace.begin(settings.get("model"))
        self._scheduler.screen()

    def _run_errands(self) -> None:
        with self._claim.lock:
            errands, self._errands[:] = self._errands[:], []
        for errand in errands:
            errand()

    def _advance(self) -> Event | Pause | None:
        """None if there are errands to run first."""
        claim = self._claim
        while not self._errands:
            if self._crash and claim.is_live:
                raise self._crash
            if outbox := claim.outbox:
                return outbox.popleft()
            pause = self._STEPS[claim.phase](self)
            if pause is WAIT and outbox.due < math.inf:
                if self._host.now() >= outbox.due:
                    outbox.flush()
                    continue
                self.deadline = min(self.deadline, outbox.due)
            if pause is not None:
                return pause
        return None

    def _choose(self) -> Pause | None:
        last = self._reception
        if self._scheduler.has_work():
            self._scheduler.look_again()
            self._claim.move(Step.CALL)
        elif not self._ledger.has_request:
            self._scheduler.halt()
            self._claim.move(Step.FINISH)
        elif self._whole_responses >= (most := self._policy.max_responses):
            self._fail(LimitError(f"the turn needs more than max_responses ({most})"))
        elif last and not last.exchange.is_closed and self._host.now() < last.linger_until:
            self.deadline = last.linger_until
            return WAIT
        else:
            self._prepare_request()
        return None

    def _prepare_request(self) -> None:
        self.hang_up()
        request = self._ledger.next_request() or {}
        shortcut = partial(self._claim.locked, self._receive_delta)
        exchange = Exchange(self._client, self._host.news, shortcut)
        self._reception = Reception(
            exchange,
            self._ledger.assembler,
            self._host.now,
            self._policy.progress_timeout,
            self._secrets,
        )
        self._errands.append(partial(self._send, exchange, request))
        self._claim.move(Step.SEND)

    def _send(self, exchange: Exchange, request: JSONObject) -> None:
        if edit := self._policy.edit_request:
            request = self._ledger.copy_of(request)
            request = edit(request) or request
        self._response_span, context = self._trace.begin_response(request), detaching.context()
        context.run(self._response_span.activate)
        if not self._client.traces_itself:
            request = context.run(self._response_span.propagate, request)
        self._host.start_exchange(exchange, request, context)

    def _receive(self) -> Pause | None:
        reception = self._reception
        assert reception is not None
        if (events := next(reception.steps)) is None:
            self.deadline = reception.deadline
            return WAIT
        if self._response_span.awaits_a_delta:
            self._response_span.observe(events)
        if self._scheduler.is_watching or Notice in map(type, events):
            self._scheduler.observe(events)
        if not reception.is_over:
            self._claim.outbox.put(events)
            return None
        self._claim.outbox.put(without_failed(events))  # it waits until a retry is ruled out
        self._errands.append(partial(self._end_span, reception))
        if reception.error:
            self.hang_up()
            self._retry_or_fail(reception.error, reception.exchange)
        else:
            self._whole_responses, self._retries = self._whole_responses + 1, 0
            self._scheduler.screen()  # before the consumer hears of the calls, and might save them
            self._claim.move(Step.SETTLE)
        return None

    def _receive_delta(self, exchange: Exchange, chunk: bytes) -> bool:
        """While the consumer waits, the reader parses a lone delta for it. An outbox that holds
        deltas back, or passes them on, then need not wake the consumer at all."""
        outbox, reception = self._claim.outbox, self._reception
        if outbox or reception is None or reception.exchange is not exchange:
            return False
        if (events := reception.read_at_once(chunk)) is None:
            return False
        if self._response_span.awaits_a_delta:
            self._response_span.observe(events)
        outbox.put(events)
        if outbox or outbox.due < self.deadline:
            self._host.news.set()
        return True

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

    def _await_tools(self) -> Pause | None:
        if not self._scheduler.advance():
            self._claim.move(Step.SETTLE)
        elif not (self._errands or self._claim.outbox):
            self.deadline = math.inf
            return WAIT
        return None

    def _fail(self, error: StreamError) -> None:
        self._error = error
        closing = self._ledger.abort()  # an eager call from before a break may have started
        self._scheduler.halt()
        self._claim.outbox.put([*closing, error.to_event()])
        self._claim.move(Step.FAIL)

    def _raise(self) -> None:
        assert self._error is not None
        self._claim.move(Step.FINISH)
        raise self._error

    def _end(self) -> Pause:
        return END

    _STEPS: ClassVar[dict[Phase, Callable[["Driver"], Pause | None]]] = {
        Phase.READY: _choose,
        Phase.RECEIVING: _receive,
        Phase.BACKING_OFF: _back_off,
        Phase.CALLING: _await_tools,
        Phase.FAILING: _raise,
        Phase.ENDED: _end,
        Phase.REVOKED: _end,
    }

    def _notice_change(self) -> None:
        self._scheduler.look_again()
        if self._claim.phase is Phase.REVOKED:
            self._scheduler.halt()
            if self._host.now() >= self.linger_until:
                self.hang_up()
        self._host.news.set()

    def _end_with(self, failure: BaseException) -> None:
        self._crash = failure
        self._host.news.set()

    def _secrets(self) -> Secrets:
        settings = self._ledger.settings
        return Secrets(self._client.headers(), settings.request | settings.objects)

    def _end_span(self, reception: Reception) -> None:
        self._response_span.describe(reception, self._client.url)
        self._response_span.end(error_type_of(reception.error))


def _nothing() -> None:
    pass
