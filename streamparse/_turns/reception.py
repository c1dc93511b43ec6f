"""One attempt at a response: from an exchange's chunks to events, and when to stop waiting."""

import math
from collections.abc import Callable, Generator, Iterator

from .._assembly.assembler import Assembler
from .._assembly.response import ARRIVING, Response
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
        self.is_over = False
        self.error: StreamError | None = None
        self._assembler, self._now, self._secrets = assembler, now, secrets
        self._progress_timeout = progress_timeout or math.inf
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

    def _body(self, intake: Intake) -> Generator[list[Event] | None, None, list[Event]]:
        exchange, response, progress = self.exchange, intake.response, None
        was_document = False
        while True:
            # Time is judged by what had come when it was taken, so a slow consumer is no stall.
            is_closed, taken_at, chunks = exchange.is_closed, self._now(), exchange.take()
            for chunk in chunks:
                for events in intake.frame_by_frame(chunk):
                    if response.is_whole or response.state is not ARRIVING:
                        return events + self._assembler.abort()  # the rest cannot matter
                    yield events
            if is_closed or response.state is not ARRIVING:
                return intake.end(exchange.failure)
            is_document = (
                bool(chunks) and not response.has_events and intake.may_end_a_document(chunks[-1])
            )
            if progress != response.progress or is_document or (chunks and was_document):
                progress, was_document = response.progress, is_document
                patience = self._progress_timeout
                if response.has_stop_reason or is_document:
                    patience = min(patience, _PATIENCE_WHEN_ALL_IS_SAID)
                self.deadline = self._now() + patience
            elif taken_at >= self.deadline:
                stall = f"the stream made no progress for {self._progress_timeout:g} seconds"
                is_all_said = response.has_stop_reason or was_document
                return intake.end(None if is_all_said else TruncatedError(stall))
            if not exchange.has_news:
                yield None
