"""What a turn spent its time on: a lane for each response, and one for each call."""

import math
from collections.abc import Iterable, Iterator
from typing import Literal, TypeAlias

from msgspec import Struct

from ..._model import events as ev
from ..._model.blocks import ThinkingBlock, ToolCall
from .reader import Step

Activity: TypeAlias = Literal["wait", "thinking", "text", "input", "call", "unanswered"]

_STALL = 1.0  # seconds without a delta that count as a wait, though a block is open
_DELTAS: dict[type, Activity] = {
    ev.ThinkingDelta: "thinking",
    ev.TextDelta: "text",
    ev.InputDelta: "input",
}


class Span(Struct):
    activity: Activity
    start: float
    end: float


class Lane(Struct):
    name: str
    spans: list[Span]
    """The first is the whole of the lane, and the others lie on it."""
    is_call: bool = False
    outcome: str = ""
    has_failed: bool = False


class Timeline:
    """Times count from the first one. No two files share a clock, so each follows the last."""

    def __init__(self) -> None:
        self.lanes: list[Lane] = []
        self.end = 0.0
        self.untimed = 0
        """The responses that have no times, and so no lane."""
        self._origin: float | None = None
        self._response: Lane | None = None
        self._writing: Span | None = None
        self._calls: dict[str, Lane] = {}

    def watch(self, steps: Iterable[Step]) -> Iterator[Step]:
        for step in steps:
            if step.begins_file:
                self._origin = None
            self._add(step)
            yield step
        for lane in self._calls.values():
            lane.spans[0].end = self.end

    def _add(self, step: Step) -> None:
        at = self._on_our_clock(step.at)
        if at is not None:
            if step.number and self._response is None:
                self._response = Lane(f"response {step.number}", [Span("wait", at, at)])
                self.lanes.append(self._response)
            if self._response and step.number:
                self._response.spans[0].end = max(at, self._response.spans[0].end)
        for event in step.events:
            if at is not None:
                self._apply(event, at)
            if self._response and isinstance(event, ev.MessageDone):
                self._response.outcome = event.message.stop_reason or ""
        if step.is_end and step.number:
            if self._response is None:
                self.untimed += 1
            elif step.error:
                self._response.outcome = step.placed(str(step.error))
                self._response.has_failed = True
            self._response = self._writing = None

    def _on_our_clock(self, at: float | None) -> float | None:
        if at is None or not math.isfinite(at):
            return None
        if self._origin is None:
            self._origin = at - self.end
        at = max(at - self._origin, 0.0)
        self.end = max(self.end, at)
        return at

    def _apply(self, event: ev.Event, at: float) -> None:
        if activity := _DELTAS.get(type(event)):
            self._write(activity, at)
        elif isinstance(event, ev.BlockStarted):
            self._writing = None
            if isinstance(event.block, ThinkingBlock):
                self._write("thinking", at)
        elif isinstance(event, ev.BlockDone) and not event.cut:
            if self._writing:
                self._write(self._writing.activity, at)
            if isinstance(call := event.block, ToolCall):
                lane = Lane(call.name, [Span("unanswered", at, at)], True, "no result")
                self._calls[call.id] = lane
                self.lanes.append(lane)
        elif isinstance(event, ev.CallDropped):
            self._settle(event.call, at, f"dropped: {event.reason}")
        elif isinstance(event, ev.CallFinished) and not event.result.is_running:
            result = event.result
            self._settle(event.call, at, (result.error_code or "failed") if result.is_error else "")

    def _write(self, activity: Activity, at: float) -> None:
        span = self._writing
        # Thinking may be summarised or omitted, so its silences are no waits.
        if (
            span
            and span.activity == activity
            and (activity == "thinking" or at - span.end < _STALL)
        ):
            span.end = max(span.end, at)
        elif self._response:
            self._writing = Span(activity, at, at)
            self._response.spans.append(self._writing)

    def _settle(self, call: ToolCall, at: float, failure: str) -> None:
        if lane := self._calls.pop(call.id, None):
            start = lane.spans[0].start
            lane.spans[0] = Span("call", start, max(start, at))
            lane.outcome, lane.has_failed = failure, bool(failure)
