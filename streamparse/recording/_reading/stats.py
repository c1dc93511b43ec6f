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
    """How long one tool call took, in `Stats.finished_calls`."""

    id: str
    """The call's id, such as `toolu_01A`."""
    name: str
    """The name of the tool that was called."""
    seconds: float | None
    """From the end of the call's input to its result, or None if the file does not show that."""


class Stats(Struct, kw_only=True):
    """Timing and usage for one response, as `stats` gives them.

    Times are in seconds, and are None where the file does not have them.
    """

    number: int | None = None
    """From 1, through all the files. None for damage outside any response."""
    id: str | None = None
    """The message's id, or None if no message began."""
    request_id: str | None = None
    """The API's id for the request, which Anthropic's support asks for."""
    custom_id: str | None = None
    """In batch results, the id that you gave the request."""
    stop_reason: str | None = None
    """Why the model stopped, or None if the message is cut."""
    error: str | None = None
    """Why the response failed or the file could not be read, or None."""
    first_byte: float | None = None
    """From sending the request to the first byte of the stream."""
    first_thinking: float | None = None
    """From sending the request to the first piece of thinking."""
    first_text: float | None = None
    """From sending the request to the first piece of text."""
    total: float | None = None
    """From sending the request to the end of the response."""
    median_gap: float | None = None
    """The usual wait between one delta and the next."""
    longest_gap: float | None = None
    """The longest wait between one delta and the next."""
    usage: JSONObject = {}
    """The API's token counts, such as `output_tokens`."""
    finished_calls: list[CallTime] = []
    """The calls whose results came in this response, or with its request."""
    open_calls: list[str] = []
    """The ids of the calls that wait after this response: the latest 100 at most."""


def stats(*files: File) -> Iterator[Stats]:
    """Read files as one conversation, and give the `Stats` of each response.

    Bad input raises nothing: it is reported in `Stats.error`.

    Args:
        *files: Paths, binary files or bytes, in any format that `load` reads.

    Raises:
        OSError: A file cannot be opened.
        ImportError: A file's format needs the `vcr` or `bedrock` extra.
    """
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
