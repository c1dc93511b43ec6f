"""One attempt at a response: from an exchange's chunks to events, and when to stop waiting."""

import math
from collections.abc import Callable, Generator, Iterator

from .._assembly.assembler import Assembler
from .._assembly.response import ARRIVING, DECLINED, Response
from .._model.errors import StreamError, TruncatedError
from .._model.events import Event
from .._model.secrets import Secrets
from .._transport import faults
from .._transport.intake import Intake
from .exchange import Exchange
from .signals import Clock

# Some gateways send no `message_stop` after the stop reason, or leave a whole JSON body open.
_PATIENCE_WHEN_ALL_IS_SAID = 2.0
# How long a body may take to end after its message. A new connection costs less than a longer wait.
_LINGER = 0.2


class Reception:
    def __init__(
        self,
        exchange: Exchange,
        assembler: Assembler,
        now: Clock,
        progress_timeout: float | None,
        secrets: Callable[[], Secrets],
    ) -> None:
        self.exchange = exchange
        self.deadline = math.inf
        """Until the headers have come, the client's own timeouts apply."""
        self.linger_until = -math.inf
        self.response: Response | None = None
        self._is_waiting = False
        """Whether all that has come is parsed, and the next chunk needs no decoding."""
        self.is_over = False
        self.error: StreamError | None = None
        self._assembler, self._now, self._secrets = assembler, now, secrets
        self._progress_timeout = self._patience = progress_timeout or math.inf
        self._progress: object = None
        self._last_delta_at = math.inf
        self.steps = self._steps()
        """Gives each frame's events, or None while it waits. It sets `is_over` with the last."""

    def _steps(self) -> Iterator[list[Event] | None]:
        exchange = self.exchange
        while exchange.source is None and not exchange.is_closed:
            yield None
        if exchange.source is None:
            assert exchange.failure is not None
            self.is_over, self.error = True, faults.error_before_body(exchange.failure)
            self._secrets().clean_error(self.error)
            yield []
        else:
            intake = Intake(self._assembler, exchange.source)
            self.response = intake.response
            last_events = yield from self._body(intake)
            self.is_over, self.error = True, intake.response.error
            if self.error is None:
                self.linger_until = self._now() + _LINGER
            yield last_events

    def read_at_once(self, chunk: bytes) -> list[Event] | None:
        """The events of a chunk that is one delta and is next in line, or else None."""
        response = self.response
        if (
            not (self._is_waiting and response)
            or (events := response.feed(chunk, True)) is DECLINED
        ):
            return None
        self._last_delta_at = self._now()
        return events

    def _body(self, intake: Intake) -> Generator[list[Event] | None, None, list[Event]]:
        exchange, response, is_document = self.exchange, intake.response, False
        is_plain = not intake.decodes
        while True:
            # Time is judged by what had come when it was taken, so a slow consumer is no stall.
            is_closed, taken_at, chunks = exchange.is_closed, self._now(), exchange.take()
            for chunk in chunks:
                if is_plain and (events := response.feed(chunk, True)) is not DECLINED:
                    yield events  # a lone delta, as most chunks are, needs no splitting
                    continue
                for events in intake.frame_by_frame(chunk):
                    if response.is_whole or response.state is not ARRIVING:
                        return events + self._assembler.abort()  # the rest cannot matter
                    yield events
            if is_closed or response.state is not ARRIVING:
                return intake.end(exchange.failure)
            was_document = is_document
            if chunks:
                is_document = not response.has_events and intake.may_end_a_document(chunks[-1])
            is_all_said = response.has_stop_reason or is_document
            if self._progress != response.progress or (chunks and (is_document or was_document)):
                longest = _PATIENCE_WHEN_ALL_IS_SAID if is_all_said else math.inf
                self._patience = min(self._progress_timeout, longest)
                self._progress, self.deadline = response.progress, self._now() + self._patience
            elif taken_at >= self.deadline:
                stall = f"the stream made no progress for {self._progress_timeout:g} seconds"
                return intake.end(None if is_all_said else TruncatedError(stall))
            while not exchange.has_news:
                self._is_waiting = is_plain
                yield None
                self._is_waiting = False
                if self._progress != response.progress:  # by `read_at_once`
                    self._progress = response.progress
                    self.deadline = self._last_delta_at + self._patience
                if self._now() >= self.deadline:
                    break
