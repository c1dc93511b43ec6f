"""What one response does to calls: when each is ready, dropped or finished."""

from .._decoding.copyable import Copyable
from .._model.blocks import ToolCall, ToolResult
from .._model.errors import ProtocolError
from .._model.events import CallDropped, CallFinished, CallReady, DropReason, Event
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
            self._drop(self._calls.tentative, "fallback", out)

    def call_ends(self, call: ToolCall, cut: bool, out: list[Event]) -> None:
        earlier = self._calls.get(call.id)
        if earlier != call and self._calls.is_tentative(call.id):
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

    def pair(self, result: ToolResult, out: list[Event]) -> bool:
        """Whether the result met an open call."""
        if call := self._calls.close(result.tool_use_id):
            out.append(CallFinished(call, result))
        return call is not None

    def result_ends(self, result: ToolResult, out: list[Event]) -> None:
        if not self.pair(result, out):
            detail = f"the result for {result.tool_use_id!r} has no open call"
            out.append(self._options.notice("result_without_call", detail))

    def message_ends(self, stop_reason: str, out: list[Event]) -> None:
        """Only now can nothing void a client call."""
        runs_calls = meaning_of(stop_reason).runs_calls
        self._drop_unfinished("invalid" if runs_calls else "cut", out)
        client_calls = [call for call in self._calls.tentative if call.kind == "client"]
        if client_calls and stop_reason == "end_turn":
            detail = "the stop reason is end_turn, but client calls are waiting"
            out.append(self._options.notice("end_turn_with_calls", detail))
        if runs_calls:
            out += map(CallReady, client_calls)
        else:
            self._drop(client_calls, "stop_reason", out)
        self._calls.commit()

    def message_fails(
        self, reason: DropReason, cut_calls: list[ToolCall], out: list[Event]
    ) -> None:
        out += [CallDropped(call, reason) for call in self._calls.roll_back()]
        self._unfinished += cut_calls
        self._drop_unfinished("cut", out)

    def _drop_unfinished(self, reason: DropReason, out: list[Event]) -> None:
        for call in self._unfinished:
            out.append(CallDropped(call, reason))
        self._unfinished.clear()

    def _drop(self, calls: list[ToolCall], reason: DropReason, out: list[Event]) -> None:
        for call in calls:
            self._calls.close(call.id)
            out.append(CallDropped(call, reason))
