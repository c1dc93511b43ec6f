"""One response body: which event may come when, and how the body ends."""

from collections.abc import Callable
from typing import Any, Final, TypeAlias

from .._decoding import strict_json
from .._decoding.copyable import Copyable
from .._model.errors import APIError, LimitError, ProtocolError, TruncatedError, excerpt
from .._model.events import (
    DropReason,
    Event,
    MessageDone,
    MessageStarted,
    Ping,
    Unknown,
)
from .._model.message import Message
from .._model.wire import BLOCK_EVENTS, PIECE_KEYS, JSONObject, nested_text
from . import non_events
from .blocks import NO_BLOCK
from .calls import CallTable
from .deep_inputs import quote_deep_inputs
from .message import MessageBuilder
from .options import Options
from .origin import UNKNOWN

OnEnd: TypeAlias = Callable[[Message, list[Event]], None]

_PING: Final = Ping()
_CONTENT_EVENTS = ("content_block_start", "content_block_delta")
_CLOSING_EVENTS = ("content_block_stop", "message_delta", "message_stop")
_KNOWN_EVENTS = ("ping", "message_start", *_CONTENT_EVENTS, *_CLOSING_EVENTS)
_NAMES_THAT_MATTER = ("", "message", *_KNOWN_EVENTS)


class Body(Copyable):
    def __init__(self, calls: CallTable, options: Options, on_end: OnEnd | None) -> None:
        self.building: MessageBuilder | None = None
        self.ended: Message | None = None
        """The last message that ended, whole or cut."""
        self.has_events = False
        self.latest = NO_BLOCK
        """The open block that the next delta is likeliest to be for."""
        self.origin = UNKNOWN
        self.progress = 0
        self.room = options.limits.message_bytes
        """How many more bytes the current message may take."""
        self.on_end = on_end
        """Called for every message, whole or cut, before its last event."""
        self._calls = calls
        self._options = options
        self._preamble = bytearray()
        """What came before the first event, in case the body is no event stream."""
        self._first_unknown: JSONObject | None = None

    def read_foreign(self, frame: bytes, name: bytes, out: list[Event]) -> None:
        """Lines that are not SSE are no event, but may show that the body is something else."""
        if name.startswith(b"content_block"):
            raise ProtocolError(f"an event has lost its data: {self._quoted(frame)}")
        if not self.has_events:
            self._preamble += frame
        elif frame.lstrip().startswith(b"{"):  # gateways append a bare error body
            out.append(self._options.notice("bare_json", "JSON came without `data:`"))
            self.read_json(frame, out)
        else:
            out.append(
                self._options.notice("stray_text", f"skipped {self._quoted(frame.rstrip())}")
            )

    def read_json(self, data: bytes, out: list[Event], name: bytes = b"") -> JSONObject | None:
        """Returns the event, if it needed no mending."""
        try:
            event, is_clean = strict_json.decode_keeping_surrogates(data)
        except ValueError as error:
            self._read_non_event(data, name, str(error), out)
            return None
        except LimitError:
            if (shallow := quote_deep_inputs(data)) == data:
                raise
            self.read_json(shallow, out, name)
            return None
        if not isinstance(event, dict):
            self._read_non_event(data, name, "not an object", out)
            return None
        halves = None
        if not is_clean:
            field = PIECE_KEYS.get(nested_text(event, "delta", "type") or "", "")
            halves, event = nested_text(event, "delta", field), strict_json.scrub(event)
        kind = event.get("type")
        if not kind or (name == b"error" and kind not in _KNOWN_EVENTS):
            self.has_events = True
            kind = self._infer_type(event, name, out)
        key = event.get("index")
        if (
            type(key) is not int
            and kind in BLOCK_EVENTS
            and self.building is not None
            and not isinstance(key, str | None)
        ):
            raise ProtocolError(f"a block's index is {excerpt(str(key))}")
        self.apply(kind, key, event, out, halves)
        return event if is_clean else None

    def apply(
        self, kind: Any, key: Any, event: JSONObject, out: list[Event], halves: str | None = None
    ) -> None:
        """`halves` is a delta's piece with its lone surrogates, if it may have any."""
        building = self.building
        if building is None:
            self.has_events = True
            self._apply_anywhere(kind, event, out)
            return
        if kind == "content_block_stop":
            building.stop_block(key, bool(event.get("incomplete")), out)
        elif kind == "content_block_start":
            building.start_block(key, event.get("content_block"), out)
        elif kind == "content_block_delta":
            building.apply_delta(key, event, halves, out)
        elif kind == "message_delta":
            building.merge_fields(event, out)
        elif kind == "message_stop":
            if len(event) > 1:  # Bedrock puts its metrics here
                building.merge_fields(event, out)
            self._complete(building, out)
        else:
            self._apply_anywhere(kind, event, out)
            return
        self.latest = building.latest
        self.progress += 1

    def end(self, cut_frame: bytes, out: list[Event]) -> None:
        """No more bytes will come. `cut_frame` is the beginning of a frame that never ended."""
        if cut_frame and non_events.may_hold_content(cut_frame, self.building is not None):
            raise TruncatedError("the stream ended inside an event")
        if self._preamble and not self.has_events:
            document = non_events.read_document(bytes(self._preamble), self.origin.secrets)
            self.read_json(document, out)
        if building := self.building:
            if not building.lacks_only_its_stop:
                raise TruncatedError("the stream ended before its message was whole")
            out.append(self._options.notice("missing_message_stop", "message_stop never came"))
            self._complete(building, out)
        elif self.ended is None:
            if self._first_unknown is not None:
                raise non_events.foreign_stream(self._first_unknown)
            raise TruncatedError("the stream ended before a message began")

    def abandon(self, reason: DropReason, out: list[Event]) -> Message | None:
        """Give up the message under construction, if there is one, and return it."""
        building, self.building, self.latest = self.building, None, NO_BLOCK
        if building is None:
            return None
        self.ended = building.abandon(reason, out)
        if self.on_end:
            self.on_end(self.ended, out)
        return self.ended

    def _apply_anywhere(self, kind: Any, event: JSONObject, out: list[Event]) -> None:
        if kind == "ping":
            out.append(_PING)
        elif kind == "message_start":
            self._start(event.get("message"), out)
        elif kind == "message":
            self._complete(self._start(event, out, may_repeat=False), out)
        elif kind == "error":
            raise APIError.from_body(self._without_secrets(event))
        elif kind == "content_block_start" and event.get("index") == 0 and self.ended is None:
            out.append(self._options.notice("missing_start", "message_start never came"))
            building = self._start({"type": "message", "role": "assistant"}, out)
            building.lacks_its_start = True
            building.start_block(0, event.get("content_block"), out)
            self.latest = building.latest
        elif kind in _CONTENT_EVENTS or (kind in _CLOSING_EVENTS and self.ended is None):
            place = "after message_stop" if self.ended else "before message_start"
            raise ProtocolError(f"{kind} came {place}")
        elif kind in _CLOSING_EVENTS:
            out.append(self._options.notice("late_event", f"{kind} came after message_stop"))
            if kind == "message_delta":
                out.append(Unknown(event))
        else:
            event = self._without_secrets(event)
            self._first_unknown = self._first_unknown or event
            out.append(Unknown(event))

    def _start(self, wire: Any, out: list[Event], may_repeat: bool = True) -> MessageBuilder:
        if not isinstance(wire, dict):
            raise ProtocolError("message_start holds no message")
        if building := self.building:
            old, new = building.head.get("id"), wire.get("id")
            if old != new or not may_repeat or building.lacks_its_start:
                raise ProtocolError(f"message {new!r} began inside {old!r}: two generations")
            out.append(self._options.notice("repeated_start", "message_start came twice"))
            building.was_restarted = building.has_blocks
            return building
        content = wire.pop("content", None)
        if content and not isinstance(content, list):
            raise ProtocolError(f"a message's content is no list: {excerpt(str(content))}")
        building = MessageBuilder(wire, self.origin.request_id, self._calls, self._options)
        self.building = building
        self.progress += 1
        out.append(MessageStarted(building.snapshot()))
        for index, block in enumerate(content or ()):
            building.start_block(index, block, out)
            building.stop_block(index, False, out)
        return building

    def _complete(self, building: MessageBuilder, out: list[Event]) -> None:
        self.ended = building.complete(out)
        self.building = None
        self.room = self._options.limits.message_bytes
        if self.on_end:
            self.on_end(self.ended, out)
        out.append(MessageDone(self.ended))

    def _infer_type(self, event: JSONObject, name: bytes, out: list[Event]) -> str | None:
        if name == b"error" or non_events.is_error(event):
            return "error"
        kind = name.decode(errors="replace")
        if kind not in _KNOWN_EVENTS:
            return None
        out.append(self._options.notice("missing_type", f"only its event line says {kind}"))
        return kind

    def _read_non_event(self, data: bytes, name: bytes, why: str, out: list[Event]) -> None:
        if name == b"error":
            error = APIError.from_body(self._quoted(data))
            error.body = data.decode(errors="replace")
            raise error
        if data.strip() == non_events.END_MARKER:
            out.append(self._options.notice("end_marker", "the stream holds a [DONE] marker"))
        elif name == b"ping":
            out += self._options.notice("odd_ping", "a ping holds no JSON object"), _PING
        elif data.strip() or name.startswith(b"content_block"):
            is_foreign = name.decode(errors="replace") not in _NAMES_THAT_MATTER
            is_trailing = self.ended and not self.building and b"{" not in data
            if not (is_foreign or is_trailing):
                raise ProtocolError(f"an event holds unreadable JSON ({why}): {self._quoted(data)}")
            out.append(self._options.notice("stray_text", f"skipped {self._quoted(data)}"))

    def _quoted(self, data: bytes) -> str:
        return excerpt(self.origin.secrets.clean_bytes(data))

    def _without_secrets(self, event: JSONObject) -> JSONObject:
        return dict(self.origin.secrets.clean_value(event))
