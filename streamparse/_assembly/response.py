"""One response: its bytes in, its events out, with one fast path in front of one general path.

A response has one state, and only these transitions:

    AWAITED   -> ARRIVING    a reader takes it, or input comes
    ARRIVING  -> FAILED      bad input, or `fail`; further input is ignored
    any       -> FINISHED    `finish`: the body has ended
    any       -> ABORTED     `abort`: it was given up

A response that is over ignores input, so a reader that still holds it can do no harm.
"""

import re
from collections.abc import Callable
from enum import Enum
from typing import Any, Final

from .._decoding import fast_path, strict_json
from .._decoding.copyable import Copyable
from .._decoding.run_on import RUNS_ON, LineFramer, may_run_on
from .._decoding.sse import CR, FOREIGN, LF, Framer, event_too_large, read_frame
from .._model.blocks import Block, OtherBlock
from .._model.errors import LimitError, StreamError, TruncatedError
from .._model.events import Event, Failed
from .._model.message import Message
from . import non_events
from .blocks import Builder
from .body import Body
from .options import Options
from .origin import Origin


class State(Enum):
    AWAITED = "awaited"
    ARRIVING = "arriving"
    FAILED = "failed"
    FINISHED = "finished"
    ABORTED = "aborted"


# A member of an enum is slow to look up, and readers check the state for every event.
AWAITED: Final = State.AWAITED
ARRIVING: Final = State.ARRIVING
FAILED: Final = State.FAILED
FINISHED: Final = State.FINISHED
ABORTED: Final = State.ABORTED

GIVEN_UP: Final = Failed("aborted", "the response was given up", retryable=False)
DECLINED: Final[list[Event]] = []

_NOT_LF = re.compile(rb"[^\n]|\Z")
_NO_BLOCK: Builder[Block] = Builder(0, 0, OtherBlock(""))
_LEAST_CHARGE = 64  # for a frame, so that endless tiny ones soon reach the limit too
_DIALECT_BYTES = 37  # enough for `event: message_start`, `data: ` and the first JSON colon


class Response(Copyable):
    def __init__(self, body: Body, options: Options) -> None:
        self.state: State = AWAITED
        self.error: StreamError | None = None
        self._body = body
        self._options = options
        self._event_bytes = options.limits.event_bytes
        self._framer = Framer()
        self._by_line: LineFramer | None = None
        """It takes over for good once the body may lack its blank lines."""
        self._dialect = b""
        # What the fast path expects next, and where it puts it. An empty head turns it off.
        self._head = b""
        self._block = _NO_BLOCK
        self._block_head = b""

    @property
    def message(self) -> Message | None:
        building = self._body.building
        return building.snapshot() if building else self._body.ended

    @property
    def is_whole(self) -> bool:
        """Whether a message has come whole, and no other has begun."""
        body = self._body
        return body.building is None and body.ended is not None and not body.ended.cut

    @property
    def is_inside_message(self) -> bool:
        return self._body.building is not None

    @property
    def has_stop_reason(self) -> bool:
        """Whether the message has said why it ends, but has not ended."""
        building = self._body.building
        return building is not None and building.has_said_why

    @property
    def progress(self) -> tuple[int, int]:
        """It changes with every event of a message, though not with pings."""
        return self._body.progress, len(self._block.pieces) + self._block.empty_pieces

    @property
    def has_events(self) -> bool:
        return self._body.has_events

    def begin(self, origin: Origin) -> None:
        self.state, self._body.origin = ARRIVING, origin

    def feed(self, chunk: Any, only_a_delta: bool = False) -> list[Event]:
        """With `only_a_delta`, any other chunk is left unread, and gives `DECLINED`."""
        head = self._head
        if head and type(chunk) is bytes:
            body, size = self._body, len(chunk)
            if size <= body.room and size <= self._event_bytes:
                piece = fast_path.read_one(chunk, head)
                if piece is not None:
                    body.room -= size
                    return self._block.append(piece)
        return DECLINED if only_a_delta else self._guarded(self._read_chunk, chunk)

    def feed_event(self, payload: Any) -> list[Event]:
        return self._guarded(self._read_payload, payload)

    def fail(self, error: StreamError) -> list[Event]:
        out: list[Event] = []
        if self.state is ARRIVING or self.state is AWAITED:
            self._fail(error, out)
        return out

    def finish(self, broken_by: BaseException | None) -> list[Event]:
        out = self._guarded(self._read_end, broken_by)
        self._stop_reading(FINISHED)
        return out

    def abort(self) -> list[Event]:
        out: list[Event] = []
        if self.state is ARRIVING and not self.is_whole:
            self._body.abandon("cancelled", out)
            out.append(GIVEN_UP)
        self._stop_reading(ABORTED)
        return out

    def _guarded(self, read: Callable[[Any, list[Event]], None], source: Any) -> list[Event]:
        out: list[Event] = []
        if self.state is AWAITED:
            self.state = ARRIVING
        if self.state is ARRIVING:
            try:
                read(source, out)
            except StreamError as error:
                self._fail(error, out)
        return out

    def _fail(self, error: StreamError, out: list[Event]) -> None:
        self._stop_reading(FAILED)
        self._framer, self._by_line, self.error = Framer(), None, error
        self._body.origin.explain(error)
        error.partial = self._body.abandon("failed", out)
        out.append(error.to_event())

    def _stop_reading(self, state: State) -> None:
        self.state, self._head = state, b""

    def _read_chunk(self, chunk: Any, out: list[Event]) -> None:
        if type(chunk) is not bytes:
            if not isinstance(chunk, (bytes, bytearray, memoryview)):
                raise TypeError(f"a chunk must be bytes, not {type(chunk).__name__}")
            chunk = bytes(chunk)
        framer, by_line = self._framer, self._by_line
        if by_line is not None:
            self._read_lines(framer.normalize(chunk), out)
            return
        if frames := framer.feed(chunk):
            self._read_frames(frames, out)
        if not framer.is_between_frames and self._by_line is None:
            self._head = b""
            if framer.held_size > self._event_bytes or (
                framer.held_lines > 1 and (LF in chunk or CR in chunk) and may_run_on(framer.held)
            ):
                self._read_lines(framer.held, out)

    def _read_lines(self, lines: bytes, out: list[Event], is_end: bool = False) -> bytes:
        """At the end, returns what is left over."""
        by_line = self._by_line = self._by_line or LineFramer(self._event_bytes)
        for frame in by_line.feed(lines) + (by_line.end_line() if is_end else []):
            if frame == RUNS_ON:
                detail = "events follow each other with no blank line"
                out.append(self._options.notice("missing_blank_line", detail))
            else:
                self._read_frames(frame, out)
        self._head = b""
        if by_line.is_too_large:
            raise event_too_large(self._options.limits)
        return by_line.held if is_end else b""

    def _read_frames(self, frames: bytes, out: list[Event]) -> None:
        body, at, size, declined_until = self._body, 0, len(frames), 0
        head = self._head or self._predict()
        while at < size:
            if head and at >= declined_until and frames[at : at + len(head)] == head:
                pieces, declined_until = fast_path.read_run(frames, at, head)
                taken = declined_until - at
                if pieces and taken <= body.room and taken <= self._event_bytes:
                    body.room -= taken
                    body.progress += 1
                    out += self._block.extend(pieces)
                    at += taken
                    continue
            start = at
            if frames[start] == LF:
                at = _NOT_LF.search(frames, start).start()  # type: ignore[union-attr]
                body.room -= at - start
                if body.room < 0:
                    raise self._limit_error(0)
                continue
            name, data, others, at = read_frame(frames, start)
            if others is not None and data and LF in data and self._by_line is None:
                self._read_lines(frames[start:] + self._framer.held, out)
                return
            length = at - start
            body.room -= length if length > _LEAST_CHARGE else _LEAST_CHARGE
            if body.room < 0 or length - 2 > self._event_bytes:
                raise self._limit_error(length - 2)
            if body.building is None:
                self._dialect = frames[start : start + _DIALECT_BYTES]
            if data is not None:
                body.read_json(data, out, name)
            elif others and FOREIGN in others:
                body.read_foreign(frames[start:at], name, out)
            head = self._predict()
        self._head = head

    def _predict(self) -> bytes:
        """The head of the next delta frame, if the fast path may take one."""
        building = self._body.building
        if building is None or (latest := building.latest) is None or latest.half_pair:
            return b""
        if latest is not self._block:
            self._block, self._block_head = latest, b""
            if latest.delta_type and type(latest.key) is int:
                self._block_head = fast_path.predict_head(
                    self._dialect, latest.key, latest.delta_type, latest.delta_field
                )
        return self._block_head

    def _read_payload(self, payload: Any, out: list[Event]) -> None:
        # Going through JSON copies the payload, and subjects it to every check that bytes get.
        data = strict_json.encode(payload)
        self._head = b""
        self._body.room -= max(len(data), _LEAST_CHARGE)
        if self._body.room < 0 or len(data) > self._event_bytes:
            raise self._limit_error(len(data))
        self._body.read_json(data, out)

    def _read_end(self, broken_by: BaseException | None, out: list[Event]) -> None:
        rest = self._framer.held if self._by_line is None else b""
        if rest or self._by_line is not None:
            rest = self._read_lines(rest, out, is_end=True).strip(b"\n")
        # The standard discards an unterminated event, but if its JSON is whole, so is it.
        if rest and not non_events.is_cut_frame(rest):
            self._read_frames(rest + b"\n\n", out)
            rest = b""
        try:
            self._body.end(rest, out)
        except TruncatedError:
            if broken_by is None:
                raise
            raise TruncatedError(f"the connection broke: {broken_by!r}") from broken_by
        if broken_by is not None:
            cause = self._body.origin.secrets.clean_text(repr(broken_by))
            detail = f"the connection broke after a whole message: {cause}"
            out.append(self._options.notice("broken_connection", detail))

    def _limit_error(self, event_size: int) -> LimitError:
        limits = self._options.limits
        if event_size > limits.event_bytes:
            return event_too_large(limits)
        return LimitError(
            f"a message is larger than Limits.message_bytes ({limits.message_bytes:,})"
        )
