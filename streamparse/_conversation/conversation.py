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
    """A `Parser` that also keeps the history, and builds the next request. It does no I/O.

    Pass it to `run` or `arun`, or send `next_request()` yourself and pass it to `parse`. While a
    run has it, any task or thread may use it, except to feed it.

    It mends what the API would refuse where the intent is plain, and raises otherwise. A method
    that raises leaves the history and any run as they were.

    Wherever it takes content, the `data` of a base64 source may be a `Path`, a binary file or
    bytes. It is read as it is given, and a file that can seek keeps its position. A string is
    always taken for base64, never for a path.

    Args:
        request: The arguments of `messages.create` as a dict, which is copied. Its history may
            hold the SDK's objects.
        **parser_options: `fields`, `strict` and `limits`, as for `Parser`.

    Raises:
        ValueError: For an unknown role, an item that is no block for its role, a blank last user
            message, a compaction's signed summary that is not the first block, or a request with
            `thread`. Also for a file that is empty or cannot be read.
        TypeError: For a value that is not JSON, such as a file outside a base64 source.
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
        """A copy of the history as the API's `messages`, with the results given so far."""
        with self._lock:
            return self._ledger.history.as_messages()

    @property
    def responses(self) -> list[Message]:
        """The messages of this turn, in order. Those that failed or were stopped have `cut` set."""
        return self._ledger.responses

    @property
    def end_reason(self) -> str | None:
        """The stop reason that ended the turn, or `"interrupted"` after a Stop.

        It is `None` while the turn is open, as after a failure or while a call waits.
        """
        with self._lock:
            return self._ledger.end_reason

    @property
    def usage(self) -> JSONObject:
        """What this turn has used, over all its responses.

        The keys are `input_tokens`, `output_tokens`, `cache_creation_input_tokens`,
        `cache_read_input_tokens`, and `server_tool_use`, a dict of counts. Unlike the API's totals,
        it includes compaction and advisors, which may have other prices. A model that declined
        before a fallback is not counted. Each response's `usage["iterations"]` has every pass.
        """
        return total_usage(self.responses)

    @property
    def message(self) -> Message | None:
        """A snapshot of the message that is arriving, or else of the last one."""
        with self._lock:
            return super().message

    @property
    def pending(self) -> list[ToolCall]:
        """The calls that have no result yet, yours and the server's, oldest first."""
        with self._lock:
            return super().pending

    @property
    def calls_to_run(self) -> list[ToolCall]:
        """The client calls that need a result, and that no run has started.

        Those in `deferred` and `elsewhere` are among them.
        """
        with self._lock:
            return self._ledger.calls_with(*set(Permit) - {Permit.STARTED})

    @property
    def deferred(self) -> list[ToolCall]:
        """The calls that a run's `defer` has held back, which wait for `approve` or `deny`."""
        with self._lock:
            return self._ledger.calls_with(Permit.DEFERRED)

    @property
    def elsewhere(self) -> list[ToolCall]:
        """The calls that wait for `add_result`, because a run had `None` for their tool."""
        with self._lock:
            return self._ledger.calls_with(Permit.ELSEWHERE)

    def next_request(self) -> JSONObject | None:
        """The request to send next, with `stream=True`, or `None` if the turn is over.

        It is a copy, which you may edit. After a failed response it is the same request again.

        Raises:
            ValueError: If a call in `calls_to_run` still lacks its result.
        """
        with self._lock:
            request = self._ledger.next_request()
            return request and self._ledger.copy_of(request)

    def add_result(
        self, tool_use_id: str, content: Any, *, is_error: bool = False, status: str | None = None
    ) -> list[Event]:
        """Give a client call its result, and return the `CallFinished` event in a list.

        Args:
            tool_use_id: The call's `id`.
            content: A string or a list of blocks. A dict, or a list of data, goes as JSON text.
            is_error: Whether to tell the model that the tool failed.
            status: `"completed"`, `"failed"`, or `"running"`, which keeps the call open for a later
                result and needs the API's wait tool. It cannot be combined with `is_error`.

        Raises:
            ValueError: If no such client call is ready, or the status is unknown. Also if the code
                execution tool made the call, and the result is more than text or is `"running"`.
            TypeError: If the content is not JSON.
        """
        with self._lock:
            return self._ledger.add_result(tool_use_id, content, is_error, status)

    def approve(self, call_id: str) -> None:
        """Let a deferred call run, in the run that has the conversation or else in the next.

        Raises:
            ValueError: If no call in `deferred` has this id.
        """
        with self._lock:
            self._ledger.approve(call_id)
            if self._claim:
                self._claim.on_change()

    def deny(self, call_id: str, reason: str | None = None) -> list[Event]:
        """Refuse a deferred call, and return its `CallFinished` event in a list.

        The model gets an error result, which says that the user denied the call, and the `reason`.

        Raises:
            ValueError: If no call in `deferred` has this id.
        """
        with self._lock:
            return self._ledger.deny(call_id, reason)

    def interrupt(self) -> list[Event]:
        """End the turn as `Turn.stop` does, but return the closing events.

        The text so far and the finished calls stay in the history. A run that has the conversation
        gives no more events, and a `parse` that feeds it ends at its next chunk.
        """
        return self._revoke(self._ledger.interrupt)

    def abort(self) -> list[Event]:
        """Give up the response that is arriving, and any run, and return the closing events.

        The response stays out of the history, and the turn stays open to be run again.
        """
        return self._revoke(self._ledger.abort)

    def add_user(self, content: Any, *, cancel_calls: bool = False) -> list[Event]:
        """Begin the next turn with a message from the user, and return any closing events.

        A response that is still arriving is given up and stays out of the history, and a run that
        has the conversation ends. Call `interrupt` first to keep its text.

        Args:
            content: A string, or a list of blocks and strings.
            cancel_calls: Whether to close the open calls. Client calls get an error result, and
                server calls leave the history.

        Raises:
            ValueError: If the content is blank, is not a user's, or holds a `tool_result`. Also if
                an unfinished turn has open calls, and `cancel_calls` is false.
            TypeError: If the content is not JSON.
        """
        return self._revoke(partial(self._ledger.add_user, content, cancel_calls))

    def state(self) -> str:
        """The whole conversation as a JSON string, which `restore` opens in any later release.

        It holds the history, the decisions, which calls have started, and the whole request with
        any credential in it, so keep it on the server. It holds nothing of the client's, such as
        its key. A response that is still arriving is saved as a cut one.
        """
        from . import saved  # only here and in `restore`, to keep importing quick

        with self._lock:
            return saved.dump(self._ledger)

    @classmethod
    def restore(
        cls, state: str | bytes | Mapping[str, Any], **parser_options: Unpack[ParserOptions]
    ) -> Self:
        """Make a new conversation from what `state` gave.

        A call that was running gets an error result, which says that it may have taken effect. A
        state from 0.1.0 has its history mended, and its open client calls deferred. A later state's
        history is trusted as it is: to edit one, make a `Conversation` from `messages`.

        Args:
            state: The JSON as a string, as bytes, or decoded.
            **parser_options: As for `Parser`. Those that are not given stay as they were.

        Raises:
            ValueError: If it is no state, is damaged, or comes from a later release.
        """
        from . import saved

        found = saved.load(state)
        self = cls({}, **found.parser_options() | parser_options)
        self._ledger = found.to_ledger(self.assembler)
        return self

    def _claim_for_run(self, on_change: Callable[[], None]) -> Claim:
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
