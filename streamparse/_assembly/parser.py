"""`Parser`: bytes in, events out, with one fast path in front of one general path."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from .._decoding import fast_path, strict_json
from .._decoding.sse import FOREIGN, LF, Framer, event_too_large, read_frame
from .._model.blocks import Block, OtherBlock, ToolCall, client_result
from .._model.errors import LimitError, StreamError, TruncatedError
from .._model.events import CallFinished, Event, Failed
from .._model.limits import Limits
from .._model.message import Message, plain_history
from . import non_events
from .blocks import Builder
from .body import Body
from .calls import CallTable
from .options import Options

_NOT_LF = re.compile(rb"[^\n]|\Z")
_NO_BLOCK: Builder[Block] = Builder(0, 0, OtherBlock(""))
_LEAST_CHARGE = 64  # for a frame, so that endless tiny ones soon reach the limit too
_DIALECT_BYTES = 37  # enough for `event: message_start`, `data: ` and the first JSON colon


class Parser:
    """Turns the responses of one conversation into events, and pairs calls with results.

    `history` is a request's `messages`: the calls that it leaves unanswered start out pending.
    With `fields`, tool inputs are also reported value by value while they arrive. With `strict`,
    whatever would be a `Notice` is a `ProtocolError`.
    """

    def __init__(
        self,
        history: Iterable[Any] = (),
        *,
        fields: bool = False,
        strict: bool = False,
        limits: Limits = Limits(),
    ) -> None:
        self._options = Options(fields, strict, limits)
        self._event_bytes = limits.event_bytes
        self._calls = CallTable(limits.open_calls)
        if history:
            self._calls.load(plain_history(history))
        self._earlier_message: Message | None = None
        self._dialect = b""
        self._await_body()

    @property
    def pending(self) -> list[ToolCall]:
        """The open calls, oldest first."""
        return self._calls.pending

    @property
    def calls_to_run(self) -> list[ToolCall]:
        """The open client calls that are safe to run."""
        return self._calls.to_run

    @property
    def message(self) -> Message | None:
        """A snapshot of the message so far. Between bodies, the last one's message."""
        body = self._body
        if body.building:
            return body.building.snapshot()
        return body.ended if self._has_begun else self._earlier_message

    def feed(self, chunk: bytes | bytearray | memoryview) -> list[Event]:
        """The events that `chunk` completes. Bad input never raises: it ends them with `Failed`."""
        head = self._head
        if head and type(chunk) is bytes:
            body, size = self._body, len(chunk)
            if size <= body.room and size <= self._event_bytes:
                piece = fast_path.read_one(chunk, head)
                if piece is not None:
                    body.room -= size
                    return self._block.append(piece)
        return self._guarded(self._read_chunk, chunk)

    def feed_event(self, payload: Any) -> list[Event]:
        """The same for an event that is already decoded, or a whole non-streamed message."""
        return self._guarded(self._read_payload, payload)

    def fail(self, error: StreamError) -> list[Event]:
        """Fail this body for a cause that its bytes do not show, such as an HTTP status."""
        out: list[Event] = []
        if self._error is None:
            self._fail(error, out)
        return out

    def finish(self, broken_by: BaseException | None = None) -> list[Event]:
        """The body has ended; raise if it failed or was cut. The next body may follow.

        `broken_by` is the exception that ended it, if the connection broke.
        """
        out = self._guarded(self._read_end, broken_by)
        error, self._earlier_message = self._error, self._body.ended
        self._await_body()
        if error is None:
            return out
        error.events = out
        raise error

    def abort(self) -> list[Event]:
        """Give up this body, as a Stop button does: a failure's clean-up, without raising."""
        out: list[Event] = []
        body = self._body
        if self._has_begun:
            if self._error is None and (body.building or body.ended is None):
                body.abandon("cancelled", out)
                out.append(Failed("aborted", "the response was given up", retryable=False))
            self._earlier_message = body.ended
        body.is_over = body.is_aborted = True  # a loop may be waiting for its first byte
        self._await_body()
        return out

    def add_result(
        self, tool_use_id: str, content: Any, *, is_error: bool = False, status: str | None = None
    ) -> list[Event]:
        """Give a client call its result: a string or blocks. `status="running"` keeps it open."""
        call = self._calls.get(tool_use_id)
        if call is None:
            raise ValueError(f"no call with the id {tool_use_id!r} is open")
        if call.kind != "client":
            raise ValueError(f"the server runs {call.name} ({call.id}) and sends its result")
        if isinstance(content, (str, list, tuple)):
            content = strict_json.decode(strict_json.encode(content))  # a copy, in valid Unicode
        result = client_result(call, content, is_error=is_error, status=status)
        self._calls.answer(result)
        return [CallFinished(call, result)]

    def _message_ended(self, message: Message, out: list[Event]) -> None:
        """Called for every message, whole or cut, before its last event."""

    def _await_body(self) -> None:
        self._error: StreamError | None = None
        self._has_begun = False
        self._framer = Framer()
        self._body = Body(self._calls, self._options, self._message_ended)
        # What the fast path expects next, and where it puts it. An empty head turns it off.
        self._head = b""
        self._block = _NO_BLOCK
        self._block_head = b""

    def _guarded(self, read: Callable[[Any, list[Event]], None], source: Any) -> list[Event]:
        out: list[Event] = []
        if self._error is None:
            try:
                read(source, out)
            except StreamError as error:
                self._fail(error, out)
        return out

    def _fail(self, error: StreamError, out: list[Event]) -> None:
        self._error, self._head, self._has_begun = error, b"", True
        self._body.is_over, self._framer = True, Framer()
        error.partial = self._body.abandon("failed", out)
        out.append(error.to_event())

    def _read_chunk(self, chunk: Any, out: list[Event]) -> None:
        if type(chunk) is not bytes:
            if not isinstance(chunk, (bytes, bytearray, memoryview)):
                raise TypeError(f"a chunk must be bytes, not {type(chunk).__name__}")
            chunk = bytes(chunk)
        self._has_begun = True
        framer = self._framer
        if frames := framer.feed(chunk):
            self._read_frames(frames, out)
        if not framer.is_between_frames:
            self._head = b""
            if framer.held_size > self._event_bytes + 2:  # it may have a line end on each side
                raise event_too_large(self._options.limits)

    def _read_frames(self, frames: bytes, out: list[Event]) -> None:
        body, at, size, declined_until = self._body, 0, len(frames), 0
        head = self._head or self._predict()
        while at < size:
            if head and at >= declined_until and frames[at : at + len(head)] == head:
                pieces, declined_until = fast_path.read_run(frames, at, head)
                taken = declined_until - at
                if pieces and taken <= body.room and taken <= self._event_bytes:
                    body.room -= taken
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
        self._has_begun, self._head = True, b""
        self._body.room -= max(len(data), _LEAST_CHARGE)
        if self._body.room < 0 or len(data) > self._event_bytes:
            raise self._limit_error(len(data))
        self._body.read_json(data, out)

    def _read_end(self, broken_by: BaseException | None, out: list[Event]) -> None:
        rest = self._framer.held.strip(b"\n")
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
            detail = f"the connection broke after a whole message: {broken_by!r}"
            out.append(self._options.notice("broken_connection", detail))

    def _limit_error(self, event_size: int) -> LimitError:
        limits = self._options.limits
        if event_size > limits.event_bytes:
            return event_too_large(limits)
        return LimitError(
            f"a message is larger than Limits.message_bytes ({limits.message_bytes:,})"
        )
