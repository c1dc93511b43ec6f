"""One response's events, fed to a parser one at a time, so that each notice has its place."""

from contextlib import suppress
from itertools import pairwise
from typing import Any

from .._assembly.parser import Parser
from .._decoding import strict_json
from .._decoding.partial_json import PartialJSON
from .._decoding.sse import frame_of
from .._model.blocks import Block, ToolCall
from .._model.errors import JSONError, StreamError
from .._model.events import BlockDone, CallDropped, Event, Failed, MessageDone, Notice
from .._model.stops import meaning_of
from .._model.wire import JSONObject
from ._fields import Fields
from ._findings import Tally
from ._sdk_view import SDKView

# The parser's way round the first leads it to the others, which are then no mistakes of their own.
_LEADS_TO = {
    "stray_delta": ("missing_stop",),
    "misfit_delta": ("missing_stop", "bad_input"),
    "missing_index": ("missing_stop",),
    "unexpected_index": ("missing_stop", "stray_delta", "stray_input", "stray_stop"),
    "nameless_call": ("tool_use_without_call",),
    "stray_input": ("tool_use_without_call", "bad_input", "stray_stop"),
    "odd_input": ("bad_input",),
}


class MessageCheck:
    def __init__(self, tally: Tally) -> None:
        self.has_begun = self.is_whole = False
        self.has_failed = False
        """Whether the parser has given up. Fields are still checked, but order no longer is."""
        self._tally = tally
        self._parser = Parser()
        self._fields = Fields(tally)
        self._view = SDKView(tally)
        self._has_stray_input = False
        self._last_done = 0
        self._cut_ids: set[str] = set()
        self._explained: set[str] = set()

    @property
    def is_inside_message(self) -> bool:
        return self.has_begun and not (self.is_whole or self.has_failed)

    def read(self, frame: bytes, kind: str, event: JSONObject) -> None:
        errors = self._tally.errors
        if kind == "message":
            self._fields.check_message(event, is_streamed=False)
        else:
            self._fields.check_event(kind, event)
        index = self._fields.index_of(kind, event, len(self._view.blocks))
        if index is not event.get("index"):
            event = event | {"type": kind, "index": index}
            frame = frame_of(strict_json.encode(event))
        if self.has_failed:
            return
        if kind == "message_start" and self.is_whole:
            self._tally.add("second_message", "message_start came after message_stop")
            self.has_failed = True
            return
        is_explained = self._tally.errors > errors
        if not (is_explained and kind == "content_block_delta"):
            self._view.apply(kind, event)
        for parsed in self._parser.feed(frame):
            if isinstance(parsed, Failed):
                self.has_failed = True
                if not is_explained:
                    self._tally.add(self._failure_code(parsed, kind), parsed.text)
            elif not is_explained or not isinstance(parsed, Notice):
                self._hear(parsed, kind, event)
        if kind == "message_delta" and self.is_whole:
            self._view.check_stop_reason()
        self.has_begun |= kind in ("message_start", "message", "content_block_start")

    def read_other(self, frame: bytes) -> list[str]:
        """For a frame that is no event: the codes of what the parser made of it."""
        parsed = [] if self.has_failed else self._parser.feed(frame)
        self.has_failed |= any(isinstance(event, Failed) for event in parsed)
        return [event.code for event in parsed if isinstance(event, Notice)]

    def end(self, broken_by: Exception | None, was_left: bool) -> StreamError | None:
        """Returns why the body is no stream, if so. `was_left`: the recording may stop early."""
        if self.has_failed:
            return None
        try:
            for parsed in self._parser.finish(broken_by):
                if was_left and isinstance(parsed, Notice):
                    self._tally.add("unfinished", parsed.detail)
                else:
                    self._hear(parsed, "", {})
        except StreamError as error:
            if error.kind != "truncated":
                return error
            self._tally.add("unfinished" if was_left else "cut", str(error))
        return None

    def _failure_code(self, failure: Failed, kind: str) -> str:
        if failure.kind == "limit":
            return "too_large"
        if failure.kind == "truncated":
            return "missing_stop_reason"
        if kind in ("message_start", "message") and self.has_begun:
            return "second_message"
        if self._has_stray_input and kind == "message_stop":
            return "stray_input"
        return "out_of_order" if self.has_begun else "missing_start"

    def _hear(self, parsed: Event, kind: str, event: JSONObject) -> None:
        if isinstance(parsed, Notice):
            if parsed.code not in self._explained and (code := self._code(parsed, kind, event)):
                self._tally.add(code, parsed.detail)
                self._view.has_wrong_indexes |= code == "unexpected_index"
            self._has_stray_input |= parsed.code == "stray_input"
            self._explained.update(_LEADS_TO.get(parsed.code, ()))
        elif isinstance(parsed, BlockDone):
            self._last_done = parsed.index
        elif isinstance(parsed, CallDropped):
            if parsed.reason == "invalid":
                self._tell_bad_input(parsed.call, "is no JSON object")
            elif parsed.reason == "cut":
                self._cut_ids.add(parsed.call.id)
        elif isinstance(parsed, MessageDone):
            self._check_cut_calls(parsed.message.content)
            self.is_whole, place = True, self._tally.event
            self._view.end(meaning_of(parsed.message.stop_reason).cuts)
            self._tally.event = place

    def _check_cut_calls(self, blocks: tuple[Block, ...]) -> None:
        """The API cuts an input only where a model stops writing: at the end, or at a fallback."""
        for block, following in pairwise([*blocks, None]):
            if isinstance(block, ToolCall) and block.raw_input and block.id in self._cut_ids:
                reader = PartialJSON()
                reader.feed(block.raw_input)
                with suppress(JSONError):
                    reader.finish()
                if reader.error and not reader.error.unfinished:
                    self._tell_bad_input(block, "is no JSON object")
                elif reader.error and following and following.type != "fallback":
                    self._tell_bad_input(block, "ends early, though another block follows")

    def _tell_bad_input(self, call: ToolCall, why: str) -> None:
        if "bad_input" not in self._explained:
            self._tally.add("bad_input", f"a call's input {why}:", (call.raw_input or "").encode())

    def _code(self, notice: Notice, kind: str, event: JSONObject) -> str | None:
        """The rule for a notice. What some do to the SDKs depends on where they come."""
        index: Any = event.get("index")
        has_block = self._view.block_at(index) is not None
        match notice.code:
            case "stray_delta" | "stray_input" | "misfit_delta" if has_block:
                is_late = notice.code == "stray_delta" and self._view.fits(event)
                return "late_delta" if is_late else None  # the view tells what does not fit
            case "stray_stop" | "late_event" if kind == "content_block_stop" and not has_block:
                return "stop_without_start"
            case "unexpected_index" if kind != "content_block_start":
                return None  # the parser made a block for a stray delta
            case "unexpected_index" if index == len(self._view.blocks) - 1:
                return None  # and has counted one too many since
            case "result_without_call" if self._last_done < self._view.opening_results:
                return None
            case "odd_input":
                return None  # only the message's end shows whether fragments replace it
            case "missing_type":
                return None  # it has been told with the event's name
        return notice.code
