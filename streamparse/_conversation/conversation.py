"""`Conversation`: a parser that also knows what to send next, and who may send it."""

from collections.abc import Callable, Mapping
from functools import partial
from threading import RLock
from typing import Any, Self, Unpack

from .._assembly.options import ParserOptions
from .._assembly.parser import Parser
from .._model.blocks import ToolCall
from .._model.errors import BusyError
from .._model.events import Event
from .._model.message import Message
from .._model.wire import JSONObject
from .claim import Claim, Tidy
from .given import given_history
from .history import History
from .ledger import Ledger
from .settings import Settings
from .states import Permit
from .usage import total_usage


class Conversation(Parser):
    """One conversation's history and next request. It does no I/O, and is a `Parser`.

    `request` is a Messages API request, which is copied. The options are those of `Parser`.
    While a run has it, any task or thread may use it, except to feed it.
    """

    def __init__(self, request: Mapping[str, Any], **parser_options: Unpack[ParserOptions]) -> None:
        super().__init__(**parser_options)
        settings = Settings.from_request(request)
        history = History(given_history(request.get("messages", ()), settings.is_for_claude()))
        self._ledger = Ledger(self.assembler, settings, history)
        self._lock = RLock()
        self._claim: Claim | None = None

    @property
    def messages(self) -> list[JSONObject]:
        """A copy of the history, with the results given so far."""
        with self._lock:
            return self._ledger.history.as_messages()

    @property
    def responses(self) -> list[Message]:
        """This turn's messages. Those that failed or were interrupted have `cut` set."""
        return self._ledger.responses

    @property
    def end_reason(self) -> str | None:
        """Why the turn ended: a stop reason or "interrupted". None while it goes on."""
        with self._lock:
            return self._ledger.end_reason

    @property
    def usage(self) -> JSONObject:
        """This turn's tokens and server tool requests, compaction and advisor passes included."""
        return total_usage(self.responses)

    @property
    def message(self) -> Message | None:
        with self._lock:
            return super().message

    @property
    def pending(self) -> list[ToolCall]:
        with self._lock:
            return super().pending

    @property
    def calls_to_run(self) -> list[ToolCall]:
        """The open client calls that no run has started, the deferred ones included."""
        with self._lock:
            return self._ledger.calls_with(*set(Permit) - {Permit.STARTED})

    @property
    def deferred(self) -> list[ToolCall]:
        """The calls that wait for `approve` or `deny`."""
        with self._lock:
            return self._ledger.calls_with(Permit.DEFERRED)

    @property
    def elsewhere(self) -> list[ToolCall]:
        """The calls that wait for `add_result`, because a run had `None` for their tool."""
        with self._lock:
            return self._ledger.calls_with(Permit.ELSEWHERE)

    def next_request(self) -> JSONObject | None:
        """A streaming request to send, which the caller may edit, or None if the turn is over."""
        with self._lock:
            request = self._ledger.next_request()
            return request and self._ledger.copy_of(request)

    def add_result(
        self, tool_use_id: str, content: Any, *, is_error: bool = False, status: str | None = None
    ) -> list[Event]:
        with self._lock:
            return self._ledger.add_result(tool_use_id, content, is_error, status)

    def approve(self, call_id: str) -> None:
        """Let a deferred call run, in the run that has the conversation or else in the next."""
        with self._lock:
            self._ledger.approve(call_id)
            if self._claim:
                self._claim.on_change()

    def deny(self, call_id: str, reason: str | None = None) -> list[Event]:
        """Answer a deferred call with an error result, which tells the model the `reason`."""
        with self._lock:
            return self._ledger.deny(call_id, reason)

    def interrupt(self) -> list[Event]:
        """The Stop button: keep the text so far and the finished pairs, and end the turn.

        Returns the closing events. A run that has the conversation ends with no more of its own.
        """
        return self._revoke(self._ledger.interrupt)

    def abort(self) -> list[Event]:
        """Give up this response, and the run if there is one. The turn stays open."""
        return self._revoke(self._ledger.abort)

    def add_user(self, content: Any, *, cancel_calls: bool = False) -> list[Event]:
        """Begin the next turn. Calls that can still be answered are an error, unless cancelled."""
        return self._revoke(partial(self._ledger.add_user, content, cancel_calls))

    def state(self) -> str:
        """Versioned JSON for `restore`. It holds the whole request, so keep it on the server.

        A response that is still arriving is saved as a cut one.
        """
        from . import saved  # only here and in `restore`, to keep importing quick

        with self._lock:
            return saved.dump(self._ledger)

    @classmethod
    def restore(
        cls, state: str | bytes | Mapping[str, Any], **parser_options: Unpack[ParserOptions]
    ) -> Self:
        """Carry on from `state()`. Options that are not given stay as they were."""
        from . import saved

        found = saved.load(state)
        self = cls({}, **found.parser_options() | parser_options)
        self._ledger = found.to_ledger(self.assembler)
        return self

    def claim(self, on_change: Callable[[], None]) -> Claim:
        """For `run` and `arun`. It may change in any release."""
        with self._lock:
            if self._claim and self._claim.is_live:
                raise BusyError("another run has this conversation: let it end, or call abort()")
            self._ledger.abort()
            self._claim = Claim(self._ledger, self._lock, on_change)
            return self._claim

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("_lock", "_claim")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=RLock(), _claim=None)

    def _revoke(self, tidy: Tidy) -> list[Event]:
        with self._lock:
            claim = self._claim
            if claim is None or not claim.is_live:
                return tidy()
            claim.revoke(tidy)
            return [] if claim.is_live else claim.outbox.take_all()
