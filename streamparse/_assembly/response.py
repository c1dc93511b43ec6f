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
from .._decoding.fast_path import FIXED, read_one, read_run
from .._decoding.run_on import RUNS_ON, LineFramer, may_run_on
from .._decoding.sse import CR, FOREIGN, LF, Framer, event_too_large, read_frame
from .._model.blocks import Block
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
_LEAST_CHARGE: Final = 64  # for a frame, so that endless tiny ones soon reach the limit too


class Response(Copyable):
    def __init__(self, body: Body, options: Options) -> None:
        self.state: State = AWAITED
        self.error: StreamError | None = None
        self.body = body
        self._options = options
        self._event_bytes = options.limits.event_bytes
        self._framer = Framer()
        self._by_line: LineFramer | None = None
        """It takes over for good once the body may lack its blank lines."""
        self._expected: Builder[Block] | None = None
        """The latest block, or `NO_BLOCK`, while the next chunk may be one whole frame."""

    @property
    def message(self) -> Message | None:
        building = self.body.building
        return building.snapshot() if building else self.body.ended

    @property
    def is_whole(self) -> bool:
        """Whether a message has come whole, and no other has begun."""
        body = self.body
        return body.building is None and body.ended is not None and not body.ended.cut

    @property
    def is_inside_message(self) -> bool:
        return self.body.building is not None

    @property
    def has_stop_reason(self) -> bool:
        """Whether the message has said why it ends, but has not ended."""
        building = self.body.building
        return building is not None and building.has_said_why

    @property
    def progress(self) -> tuple[int, int]:
        """It changes with every event of a message, though not with pings."""
        block = self.body.latest
        return self.body.progress, len(block.pieces) + block.empty_pieces

    @property
    def has_events(self) -> bool:
        return self.body.has_events

    def begin(self, origin: Origin) -> None:
        self.state, self.body.origin = ARRIVING, origin

    def feed(self, chunk: Any, only_a_delta: bool = False) -> list[Event]:
        """With `only_a_delta`, any other chunk is left unread, and gives `DECLINED`."""
        block = self._expected
        if block is None or type(chunk) is not bytes:
            return DECLINED if only_a_delta else self._guarded(self._read_chunk, chunk)
        piece, size = read_one(chunk, block.head, block.tail), len(chunk)
        if piece is not None and size <= self._event_bytes and (room := self.body.room - size) >= 0:
            self.body.room = room
            return block.append(piece)
        has_cr = CR in chunk
        if has_cr and chunk[-4:] == b"\r\n\r\n" and CR not in (lf := chunk.replace(b"\r\n", b"\n")):
            return self.feed(lf, only_a_delta)  # sse-starlette, for one, ends its lines so
        if only_a_delta:
            return DECLINED
        if size <= fast_path.LONGEST_FIXED and (fixed := FIXED.get(chunk)):
            return self._guarded(self._read_fixed, fixed)
        needs_framing = has_cr or chunk[-2:] != b"\n\n"
        return self._guarded(self._read_chunk if needs_framing else self._read_frames, chunk)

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
        if self.error is not None:
            self.error.events = out
        return out

    def abort(self) -> list[Event]:
        out: list[Event] = []
        if self.state is ARRIVING and not self.is_whole:
            self.body.abandon("cancelled", out)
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
        self.body.origin.explain(error)
        error.partial = self.body.abandon("failed", out)
        out.append(error.to_event())

    def _stop_reading(self, state: State) -> None:
        self.state, self._expected = state, None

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
            self._expected = None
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
        self._expected = None
        if by_line.is_too_large:
            raise event_too_large(self._options.limits)
        return by_line.held if is_end else b""

    def _read_frames(self, frames: bytes, out: list[Event]) -> None:
        body, at, size, declined_until = self.body, 0, len(frames), 0
        while at < size:
            start, block = at, body.latest
            if block.head and frames.startswith(block.head, start) and start >= declined_until:
                pieces, at = read_run(frames, start, block.head, block.tail)
                length = at - start
                if pieces and length <= body.room and length <= self._event_bytes:
                    body.room -= length
                    body.progress += 1
                    out += block.extend(pieces)
                    continue
                declined_until = at
            at = frames.find(b"\n\n", start, start + fast_path.LONGEST_FIXED) + 2
            if fixed := FIXED.get(frames[start:at]):
                self._read_fixed(fixed, out)
            else:
                at = self._read_frame(frames, start, out)
        self._expected = body.latest if self._by_line is None else None

    def _read_fixed(self, fixed: fast_path.Fixed, out: list[Event]) -> None:
        size, kind, key, event = fixed
        self._charge(size)
        body = self.body
        body.apply(kind, key, event, out)
        self._expected = body.latest

    def _read_frame(self, frames: bytes, start: int, out: list[Event]) -> int:
        """The general path. Returns how far it has read."""
        body = self.body
        if frames[start] == LF:
            end = _NOT_LF.search(frames, start).start()  # type: ignore[union-attr]
            body.room -= end - start
            if body.room < 0:
                raise self._limit_error(0)
            return end
        name, data, others, end = read_frame(frames, start)
        if others is not None and data and LF in data and self._by_line is None:
            self._read_lines(frames[start:] + self._framer.held, out)
            return len(frames)
        self._charge(end - start)
        if data is None:
            if others and FOREIGN in others:
                body.read_foreign(frames[start:end], name, out)
        elif (event := body.read_json(data, out, name)) and others is None:
            if body.latest.pieces and not body.latest.has_tried_to_learn:
                body.latest.learn_spelling(frames[start:end])
            if end - start <= fast_path.LONGEST_FIXED:
                fast_path.remember_if_fixed(frames[start:end], event)
        return end

    def _charge(self, size: int, framing: int = 2) -> None:
        """A frame's last two line ends count for the message, but not for the event."""
        body = self.body
        body.room -= size if size > _LEAST_CHARGE else _LEAST_CHARGE
        if body.room < 0 or size - framing > self._event_bytes:
            raise self._limit_error(size - framing)

    def _read_payload(self, payload: Any, out: list[Event]) -> None:
        # Going through JSON copies the payload, and subjects it to every check that bytes get.
        data = strict_json.encode(payload)
        self._expected = None
        self._charge(len(data), framing=0)
        self.body.read_json(data, out)

    def _read_end(self, broken_by: BaseException | None, out: list[Event]) -> None:
        rest = self._framer.held if self._by_line is None else b""
        if rest or self._by_line is not None:
            rest = self._read_lines(rest, out, is_end=True).strip(b"\n")
        # The standard discards an unterminated event, but if its JSON is whole, so is it.
        if rest and not non_events.is_cut_frame(rest):
            self._read_frames(rest + b"\n\n", out)
            rest = b""
        try:
            self.body.end(rest, out)
        except TruncatedError:
            if broken_by is None:
                raise
            raise TruncatedError(f"the connection broke: {broken_by!r}") from broken_by
        if broken_by is not None:
            cause = self.body.origin.secrets.clean_text(repr(broken_by))
            detail = f"the connection broke after a whole message: {cause}"
            out.append(self._options.notice("broken_connection", detail))

    def _limit_error(self, event_size: int) -> LimitError:
        limits = self._options.limits
        if event_size > limits.event_bytes:
            return event_too_large(limits)
        return LimitError(
            f"a message is larger than Limits.message_bytes ({limits.message_bytes:,})"
        )
