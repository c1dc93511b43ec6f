"""What a conversation keeps, and how responses, results and the user change it."""

from collections.abc import Sequence
from typing import Any

from .._assembly.assembler import Assembler
from .._model.blocks import ToolCall, ToolResult, block_from_wire
from .._model.events import CallDropped, CallReady, DropReason, Event, Failed
from .._model.message import Message, reply_blocks
from .._model.stops import meaning_of
from .._model.wire import JSONObject, answered_id, call_kind, plain, unanswered_ids
from .given import given_result, given_user_message, in_valid_unicode
from .history import History
from .mending import mend
from .settings import Settings
from .states import Act, Permit, Permits

_CANCELLED = "The user stopped the turn before this call gave a result."
_DENIED = "The user denied this call, so it was not run."
STOPPED_WHILE_RUNNING = "The tool was stopped while it ran, and may have taken effect."


class Ledger:
    """It takes no lock, and knows of no run. `Conversation` sees to both."""

    def __init__(
        self,
        assembler: Assembler,
        settings: Settings,
        history: History,
        responses: Sequence[Message] = (),
        legal_for_claude: bool | None = None,
    ) -> None:
        """`legal_for_claude` says whose rules the history is known to keep, if anyone's."""
        settings.request = in_valid_unicode(settings.request)
        settings.mend()
        history.for_claude = settings.is_for_claude(responses[-1] if responses else None)
        if history.for_claude != legal_for_claude:
            mend(history, settings.is_resuming)
        history.take_stock()
        self.assembler = assembler
        self.settings = settings
        self.history = history
        self.responses = list(responses)
        self.end_reason: str | None = None
        self.permits = Permits({})
        self._calls = assembler.calls
        self._calls.remember_ids()
        self._calls.load(history.messages)
        for wire in [*history.results.values(), *history.updates.values()]:
            if isinstance(result := block_from_wire(wire), ToolResult):
                self._calls.answer(result)
        if settings.is_resuming:
            self._calls.hold(self._calls.to_run)
        assembler.on_message_end(self._message_ended)

    def calls_with(self, *permits: Permit) -> list[ToolCall]:
        """Of the client calls that wait for a result."""
        return [call for call in self._calls.to_run if self.permits.of(call.id) in permits]

    @property
    def has_request(self) -> bool:
        return self.end_reason is None and not self._calls.to_run

    def next_request(self) -> JSONObject | None:
        """It shares its nested values with the history, which replaces them but changes none."""
        if self.end_reason is not None:
            return None
        if missing := self._calls.to_run:
            raise ValueError(f"{names(missing)} without a result: call add_result first")
        self._place_results()
        messages = self.history.to_send(self.settings.room_for_marks, self.settings.is_resuming)
        return self.settings.build(messages)

    def copy_of(self, request: JSONObject) -> JSONObject:
        return {k: v if k in self.settings.objects else plain(v) for k, v in request.items()}

    def add_result(
        self, call_id: str, content: Any, is_error: bool = False, status: str | None = None
    ) -> list[Event]:
        history, call = self.history, self._calls.get(call_id)
        if self._calls.is_tentative(call_id):
            raise ValueError(f"the response that makes the call {call_id!r} is not whole yet")
        if call:
            content = given_result(call, content, is_error, status)
        is_update = self._calls.is_running(call_id) and call_id not in history.results
        finished = self.assembler.add_result(call_id, content, is_error, status)
        (history.updates if is_update else history.results)[call_id] = finished.result.to_dict()
        self.permits.end(call_id)
        return [finished]

    def approve(self, call_id: str) -> None:
        self._check_deferred(call_id)
        self.permits.apply(call_id, Act.APPROVE)

    def deny(self, call_id: str, reason: str | None) -> list[Event]:
        self._check_deferred(call_id)
        return self.add_result(call_id, f"{_DENIED} {reason or ''}".rstrip(), is_error=True)

    def abort(self) -> list[Event]:
        """Give up what is under way, and leave the turn open."""
        out = self.assembler.abort()
        for call in self._calls.held + self._calls.to_run:
            if self.permits.of(call.id) is Permit.STARTED:
                out += self.add_result(call.id, STOPPED_WHILE_RUNNING, is_error=True)
        return out

    def interrupt(self) -> list[Event]:
        out = self.assembler.abort()
        if self.end_reason is None:
            self.set_end_reason("interrupted")
            if self.responses and self.responses[-1].cut and not self.settings.get("compaction"):
                self._keep_cut(self.responses[-1], out)
            self._give_up_resuming(out)
            self.settings.drop_single_use_keys()
        self._cancel_calls(out)
        return _with_failed_last(out)

    def add_user(self, content: Any, cancel_calls: bool) -> list[Event]:
        message, held = given_user_message(content), self._calls.held
        waiting = [
            c for c in self._calls.pending if not (self._calls.is_running(c.id) or c in held)
        ]
        if waiting and self.end_reason is None and not cancel_calls:
            raise ValueError(
                f"{names(waiting)} still open: finish the turn, or pass cancel_calls=True"
            )
        out = self.assembler.abort()
        self._give_up_resuming(out)
        if cancel_calls:
            self._cancel_calls(out)
        else:
            self._drop(self.history.remove_open_server_calls(), "stop_reason", out)
        self.history.add_user(message)
        self.settings.begin_turn()
        self.responses = []
        self.set_end_reason(None)
        return _with_failed_last(out)

    def set_end_reason(self, reason: str | None) -> None:
        self.end_reason = reason
        self.assembler.is_stopped = reason == "interrupted"

    def _check_deferred(self, call_id: str) -> None:
        if self.permits.of(call_id) is not Permit.DEFERRED:
            raise ValueError(f"no call with the id {call_id!r} waits for a decision")

    def _place_results(self) -> None:
        if not self.settings.is_resuming:  # a token continues the assistant's message
            self.history.place_results()

    def _message_ended(self, message: Message, out: list[Event]) -> None:
        self.responses.append(message)
        if message.cut:
            return
        stop, history = meaning_of(message.stop_reason), self.history
        self._place_results()  # in case this response was fed without asking for its request
        is_compaction_request = bool(self.settings.get("compaction"))
        was_resuming = self.settings.is_resuming
        self.settings.follow(message)
        history.for_claude = self.settings.is_for_claude(message)
        if stop.discards:
            history.add_reply([], was_resuming)
            history.remove_open_server_calls()
            self._drop(
                {call.id for call in self._calls.pending if call.kind != "client"},
                "stop_reason",
                out,
            )
        elif is_compaction_request:
            self._replace_history(message, out)
        else:
            self._keep_whole(message, was_resuming, out)
        if was_resuming and not self.settings.is_resuming:
            self._settle_held_calls(message, out)
        goes_on = (
            self.settings.is_resuming
            or (stop.continues and not is_compaction_request)
            or (stop.runs_calls and bool(history.results or self._calls.to_run))
        )
        self.set_end_reason(None if goes_on else message.stop_reason)

    def _keep_whole(self, message: Message, was_resuming: bool, out: list[Event]) -> None:
        history, is_resuming = self.history, self.settings.is_resuming
        blocks = reply_blocks(message, is_resuming)
        self._drop(history.add_reply(blocks, was_resuming, is_resuming), "fallback", out)
        if kept_ids := {block["id"] for block in blocks if call_kind(block) and block["name"]}:
            kept_ids &= unanswered_ids(blocks)
        calls = [b for b in message.content if isinstance(b, ToolCall) and b.id in kept_ids]
        for call in calls:
            if call.raw_input is not None:
                history.results[call.id] = call.invalid_input_result()
        if is_resuming:
            self._hold([call for call in calls if call.raw_input is None], out)

    def _hold(self, calls: list[ToolCall], out: list[Event]) -> None:
        """The parser has dropped the client's calls, not knowing that their response goes on."""
        for call in calls:
            self._calls.open(call)
        self._calls.commit()
        self._calls.hold(self._calls.to_run)
        ids = {call.id for call in calls}
        out[:] = [e for e in out if not (type(e) is CallDropped and e.call.id in ids)]

    def _settle_held_calls(self, message: Message, out: list[Event]) -> None:
        """The resumed response has ended, and its stop reason decides for all of its parts."""
        held, later = self._calls.held, self._calls.to_run
        if message.stop_reason == "tool_use" or later:
            self._calls.hold(held, is_held=False)
            ready = (at for at, e in enumerate(out) if type(e) is CallReady and e.call in later)
            first = next(ready, len(out))
            out[first:first] = map(CallReady, held)
        else:
            self._remove_held_calls("stop_reason", out)

    def _give_up_resuming(self, out: list[Event]) -> None:
        if self.settings.is_resuming:
            self.settings.drop_token()
            self.history.add_reply([], was_resuming=True)  # what only a token excused is mended
            self._remove_held_calls("cancelled", out)

    def _remove_held_calls(self, reason: DropReason, out: list[Event]) -> None:
        ids = {call.id for call in self._calls.held}
        self.history.remove_calls(ids, self.history.reply_start())
        self._drop(ids, reason, out)

    def _keep_cut(self, message: Message, out: list[Event]) -> None:
        history, blocks = self.history, reply_blocks(message)
        history.for_claude = self.settings.is_for_claude(message)
        self._place_results()
        self._drop(history.add_reply(blocks, self.settings.is_resuming), "fallback", out)
        self.settings.note_container(message)
        for call_id in filter(None, map(answered_id, blocks)):
            self._calls.remove(call_id)  # the failure had opened it again

    def _replace_history(self, message: Message, out: list[Event]) -> None:
        """On-demand compaction: the summary, if one came, stands for all that was sent."""
        blocks = message.to_param()["content"]
        if any(block["type"] == "compaction" and block.get("content") for block in blocks):
            self.history = History([], for_claude=self.history.for_claude)
            self.history.add_reply(blocks)
            self._drop({call.id for call in self._calls.pending}, "stop_reason", out)

    def _cancel_calls(self, out: list[Event]) -> None:
        self.history.remove_open_server_calls()
        for call in self._calls.pending:
            if call.kind == "client":
                has_started = self.permits.of(call.id) is Permit.STARTED
                text = STOPPED_WHILE_RUNNING if has_started else _CANCELLED
                self.add_result(call.id, text, is_error=True)
            self._calls.remove(call.id)
            out.append(CallDropped(call, "cancelled"))

    def _drop(self, ids: set[str], reason: DropReason, out: list[Event]) -> None:
        for call in self._calls.pending if ids else ():
            if call.id in ids:
                self._calls.remove(call.id)
                self.permits.end(call.id)
                out.append(CallDropped(call, reason))


def _with_failed_last(events: list[Event]) -> list[Event]:
    return sorted(events, key=lambda event: type(event) is Failed)


def names(calls: list[ToolCall]) -> str:
    listed = ", ".join(f"{call.name} ({call.id})" for call in calls)
    return f"the call {listed} is" if len(calls) == 1 else f"the calls {listed} are"
