"""What one response does to calls: when each is ready, dropped or finished."""

from .._decoding.copyable import Copyable
from .._model.blocks import Block, ToolCall, ToolResult
from .._model.errors import ProtocolError
from .._model.events import CallDropped, CallFinished, CallReady, DropReason, Event
from .._model.message import Message
from .._model.stops import meaning_of
from .calls import CallTable
from .options import Options


class Pairing(Copyable):
    def __init__(self, calls: CallTable, options: Options) -> None:
        self._calls = calls
        self._options = options
        self._unfinished: list[ToolCall] = []
        """Calls whose input ended early. What comes next shows if they are cut or invalid."""

    def block_begins(self, is_call: bool, is_fallback: bool, out: list[Event]) -> None:
        if is_call:
            self._calls.check_room()
        if self._unfinished:
            self._drop_unfinished("cut" if is_fallback else "invalid", out)
        if is_fallback:
            self.drop(self._calls.tentative, "fallback", out)

    def block_ends(self, block: Block, cut: bool, out: list[Event]) -> None:
        if type(block) is ToolCall:
            self.call_ends(block, cut, out)
        elif type(block) is ToolResult and not self.pair(block, out):
            detail = f"the result for {block.tool_use_id!r} has no open call"
            out.append(self._options.notice("result_without_call", detail))

    def call_ends(self, call: ToolCall, cut: bool, out: list[Event]) -> None:
        earlier = self._calls.get(call.id)
        is_taken = earlier and (earlier.kind == "client" or self._calls.is_tentative(call.id))
        if is_taken and earlier != call:  # a server's results name its ids, so they cannot change
            raise ProtocolError(f"two different calls have the id {call.id!r}")
        if cut:
            self._unfinished.append(call)
        elif call.raw_input is not None:
            out.append(CallDropped(call, "invalid"))
        else:
            if earlier:
                out.append(self._options.notice("repeated_call", f"{call.id!r} is already open"))
            if earlier != call:
                self._calls.open(call)
                if call.kind != "client":
                    out.append(CallReady(call))

    def call_changes(self, call: ToolCall, cut: bool, out: list[Event]) -> None:
        """More input came for a call that had ended."""
        if not self._calls.is_tentative(call.id):
            return
        if call.raw_input is None:
            is_news = call != self._calls.get(call.id)
            self._calls.open(call)
            if is_news and call.kind != "client":  # it was ready with less than its input
                out.append(CallReady(call))
        else:
            self._calls.close(call.id)
            self.call_ends(call, cut, out)

    def put_in_order(self, calls: list[ToolCall]) -> None:
        """Calls run in the order of their blocks, though some ended late."""
        for call in calls:
            if self._calls.get(call.id) is call:
                self._calls.open(call)

    def pair(self, result: ToolResult, out: list[Event]) -> bool:
        """Whether the result met an open call."""
        if call := self._calls.close(result.tool_use_id):
            out.append(CallFinished(call, result))
        return call is not None

    def message_ends(self, message: Message, out: list[Event]) -> None:
        """Only now can nothing void a client call."""
        stop_reason = message.stop_reason
        calls = [block for block in message.content if isinstance(block, ToolCall)]
        runs_calls = meaning_of(stop_reason).runs_calls
        if self._unfinished:
            self._drop_unfinished("invalid" if runs_calls else "cut", out)
        client_calls = [call for call in self._calls.tentative if call.kind == "client"]
        if client_calls and stop_reason == "end_turn":
            detail = "the stop reason is end_turn, but client calls are waiting"
            out.append(self._options.notice("end_turn_with_calls", detail))
        elif stop_reason == "tool_use" and not client_calls and not self._has_client_call(calls):
            detail = "the stop reason is tool_use, but there is no client call"
            out.append(self._options.notice("tool_use_without_call", detail))
        if runs_calls:
            out += map(CallReady, client_calls)
        else:
            self.drop(client_calls, "stop_reason", out)
        all_go_back = runs_calls or message.resumption_token
        self._calls.commit([call.id for call in calls if all_go_back or call.kind != "client"])

    def message_fails(
        self, reason: DropReason, cut_calls: list[ToolCall], out: list[Event]
    ) -> None:
        out += [CallDropped(call, reason) for call in self._calls.roll_back()]
        self._unfinished += cut_calls
        self._drop_unfinished("cut", out)

    def drop(self, calls: list[ToolCall], reason: DropReason, out: list[Event]) -> None:
        for call in calls:
            self._calls.close(call.id)
            out.append(CallDropped(call, reason))

    def _has_client_call(self, calls: list[ToolCall]) -> bool:
        """A resumed response may stop for the calls from before its break."""
        return any(call.kind == "client" for call in calls) or bool(self._calls.held)

    def _drop_unfinished(self, reason: DropReason, out: list[Event]) -> None:
        for call in self._unfinished:
            out.append(CallDropped(call, reason))
        self._unfinished.clear()
