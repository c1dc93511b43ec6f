"""Timing and usage for each response. A time that the file does not have is None."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from statistics import median

from msgspec import Struct

from ..._model.blocks import ToolCall
from ..._model.events import (
    BlockDone,
    CallDropped,
    CallFinished,
    InputDelta,
    TextDelta,
    ThinkingDelta,
)
from ..._model.wire import JSONObject
from .loader import File, items
from .reader import Reader, Step

_MOST_CALLS_LISTED = 100


class CallTime(Struct, frozen=True):
    id: str
    name: str
    seconds: float | None
    """From the end of the call's block to its result."""


class Stats(Struct, kw_only=True):
    """Times are in seconds. Those named `first_` count from when the request was sent."""

    number: int | None = None
    """From 1, through all the files. None for damage outside any response."""
    id: str | None = None
    request_id: str | None = None
    custom_id: str | None = None
    stop_reason: str | None = None
    error: str | None = None
    first_byte: float | None = None
    first_thinking: float | None = None
    first_text: float | None = None
    total: float | None = None
    median_gap: float | None = None
    longest_gap: float | None = None
    """Between one delta and the next."""
    usage: JSONObject = {}
    finished_calls: list[CallTime] = []
    """The calls whose results came in this response, or with its request."""
    open_calls: list[str] = []
    """The ids of the calls that wait after this response: the latest 100 at most."""


def stats(*files: File) -> Iterator[Stats]:
    """The figures of each response in files that are one conversation."""
    reader = Reader(timed=True)
    return measure((step for file in files for step in reader.steps(items(file))), reader)


def measure(steps: Iterable[Step], reader: Reader) -> Iterator[Stats]:
    row, deltas = Stats(), list[float]()
    called_at: dict[str, float] = {}
    for step in steps:
        if step.begins_file:
            called_at.clear()  # no two files share a clock
        sent_at = step.head.sent_at
        elapsed = None if step.at is None or sent_at is None else step.at - sent_at
        if step.has_bytes and row.first_byte is None:
            row.first_byte = elapsed
        for event in step.events:
            if isinstance(event, (TextDelta, ThinkingDelta, InputDelta)):
                if step.at is not None:
                    deltas.append(step.at)
                    if isinstance(event, TextDelta) and row.first_text is None:
                        row.first_text = elapsed
                    if isinstance(event, ThinkingDelta) and row.first_thinking is None:
                        row.first_thinking = elapsed
            elif isinstance(event, BlockDone):
                if isinstance(event.block, ToolCall) and step.at is not None:
                    called_at[event.block.id] = step.at
            elif isinstance(event, CallDropped):
                called_at.pop(event.call.id, None)
            elif isinstance(event, CallFinished) and not event.result.is_running:
                began = called_at.pop(event.call.id, None)
                seconds = None if began is None or step.at is None else step.at - began
                row.finished_calls.append(CallTime(event.call.id, event.call.name, seconds))
        if step.is_end:
            yield _completed(row, step, reader, deltas, elapsed)
            row, deltas = Stats(), []


def _completed(
    row: Stats, step: Step, reader: Reader, deltas: list[float], elapsed: float | None
) -> Stats:
    if message := reader.assembler.message:
        row.id, row.usage = message.id, message.usage
        row.stop_reason = None if message.cut else message.stop_reason
    if step.head.is_json:  # nothing was streamed, so when each part came is not known
        deltas, row.first_text, row.first_thinking = [], None, None
        row.finished_calls = [
            CallTime(call.id, call.name, call.seconds or None) for call in row.finished_calls
        ]
    if gaps := [later - earlier for earlier, later in pairwise(deltas)]:
        row.median_gap, row.longest_gap = median(gaps), max(gaps)
    row.number, row.request_id = step.number, step.request_id
    row.custom_id, row.total = step.head.custom_id, elapsed
    row.error = str(step.error) if step.error else None
    row.open_calls = reader.assembler.calls.latest_ids(_MOST_CALLS_LISTED)
    return row
