"""One response's bytes: its status, its framing, and whether each event is JSON."""

import re
from codecs import BOM_UTF8
from typing import Any

from msgspec import Struct

from .._assembly import non_events
from .._decoding import strict_json
from .._decoding.run_on import RUNS_ON, LineFramer
from .._decoding.sse import Framer, event_too_large, frame_of, read_frame
from .._model.errors import APIError, LimitError, StreamError
from .._model.limits import Limits
from .._model.wire import JSONObject, nested, nested_text
from .._transport import bedrock
from ..recording._items import MOST_HELD, Ending
from ._fields import PAYLOADS, has_half_pair
from ._findings import Tally
from ._message import MessageCheck

_LIMITS = Limits()
_SNIFF_SIZE = 200
_TOO_DEEP = "nested too deeply"
_NEEDED_EVENTS = (
    *("message_start", "content_block_start", "content_block_delta", "message_delta"),
    "message_stop",
)
_MESSAGE_EVENTS = (*_NEEDED_EVENTS, "content_block_stop")
_NEEDED_TYPE = re.compile(rb'"type": ?"(%b)"' % "|".join(_NEEDED_EVENTS).encode())


class Setting(Struct, kw_only=True):
    """What is known of a body besides its bytes."""

    status: int | None = None
    """None if the source does not show the HTTP exchange."""
    content_type: str | None = None
    wants_stream: bool = False
    """Whether the request is known to have asked for one."""
    is_framed: bool = True
    """Whether the framing is the server's, and not the loader's."""
    is_saved: bool = False
    """Whether an editor may have changed how the bytes end."""
    is_gathered: bool = False
    """Whether the message was put together from a log, which need not say why it stopped."""

    @property
    def is_success(self) -> bool:
        return self.status is None or 200 <= self.status < 300

    @property
    def must_stream(self) -> bool:
        return self.wants_stream or "event-stream" in (self.content_type or "").lower()


class BodyCheck:
    def __init__(self, tally: Tally, setting: Setting) -> None:
        tally.response = tally.responses = tally.responses + 1
        tally.event = None
        self._tally = tally
        self._setting = setting
        self._message = MessageCheck(tally)
        self._framer, self._lines = Framer(), LineFramer(_LIMITS.event_bytes)
        self._held: bytearray | None = bytearray()
        """The body so far, until it has shown that it is no JSON document."""
        self._is_document = not setting.is_success
        is_bedrock = setting.status == 200 and setting.content_type == bedrock.CONTENT_TYPE
        self._bedrock = bedrock.BedrockFrames() if is_bedrock else None
        self._opening = b""
        self._events = 0
        self._runs_on = self._lacks_names = False
        self.is_over = False
        """Nothing more is read after an error event, or past a limit."""

    def feed(self, chunk: bytes) -> None:
        if self.is_over:
            return
        if self._bedrock:
            self._read_bedrock(self._bedrock, chunk)
            return
        if self._held is None:
            self._read_lines(chunk)
            return
        self._held += chunk
        if len(self._held) > MOST_HELD:
            self.give_up(f"the body is larger than {MOST_HELD:,} bytes")
        elif not self._is_document and len(self._held) >= _SNIFF_SIZE:
            self._sniff()

    def is_spliced(self) -> bool:
        """Another message begins here. If this one is not whole, that is its finding."""
        self._sniff()
        if self.is_over or not self._message.is_inside_message:
            return False
        self._tally.event, self.is_over = self._events + 1, True
        detail = "a new message began before this one was whole, as when a retry is spliced in"
        self._tally.add("second_message", detail)
        return True

    def end(self, ending: Ending, broken_by: Exception | None = None) -> None:
        self._sniff()
        if self.is_over:
            pass
        elif self._held is not None:
            self._read_document(bytes(self._held), was_left=ending in ("closed", "unknown"))
        else:
            self._end_stream(ending, broken_by)
        self._tally.response = self._tally.event = None

    def _sniff(self) -> None:
        if self._held is None or self.is_over:
            return
        start = bytes(self._held)
        self._is_document |= start.removeprefix(BOM_UTF8).lstrip().startswith((b"{", b"["))
        if self._is_document:
            return
        self._held, self._opening = None, start[:4096]
        if start.startswith(BOM_UTF8):
            self._tally.add("bom", "the body begins with a byte order mark")
        stated = self._setting.content_type
        if stated is not None and not stated.lower().startswith("text/event-stream"):
            self._tally.add("content_type", f"the content type is {stated or 'missing'}")
        self._read_lines(start)

    def _read_document(self, body: bytes, was_left: bool) -> None:
        tally, setting = self._tally, self._setting
        document, why = _decoded(body.removeprefix(BOM_UTF8))
        is_message = nested(document, "type") == "message" or nested(document, "role")
        if setting.status and 300 <= setting.status < 400:
            tally.add("unfinished", f"the status {setting.status} is a redirect: follow it")
        elif not setting.is_success:
            self._read_error(document, body, setting.status)
        elif setting.must_stream or (setting.status and not is_message and not why):
            tally.add("not_a_stream", f"the status is {setting.status}, and the body is", body)
        elif why:
            tally.add("unfinished" if was_left else "bad_json", f"the body is {why}:", body)
        elif not is_message:
            self._read_error(document, body)
        elif setting.is_gathered and not document.get("stop_reason"):
            tally.add("unfinished", "the log does not show how the response ended")
        else:
            if document.get("type") != "message":
                tally.add("odd_field", "message.type is", document.get("type"), "message.type")
                document["type"] = "message"
            self._message.read(frame_of(strict_json.encode(document)), "message", document)

    def _read_bedrock(self, frames: bedrock.BedrockFrames, chunk: bytes) -> None:
        self._held = None
        try:
            for frame in frames.feed(chunk):
                self._read_lines(frame)
        except APIError as error:
            self._read_error(error.to_body(), b"")
        except StreamError as error:
            self._tally.add("not_a_stream", str(error))
            self.is_over = True

    def _read_lines(self, chunk: bytes) -> None:
        self._read_frames(self._lines.feed(self._framer.normalize(chunk)))
        if self._lines.is_too_large:
            self.give_up(str(event_too_large(_LIMITS)))

    def _read_frames(self, frames: list[bytes]) -> None:
        for frame in frames:
            if self.is_over:
                return
            if frame == RUNS_ON:
                self._tally.event, self._runs_on = self._events + 1, True
                self._tally.add("missing_blank_line", "the next event follows with no blank line")
            elif frame != b"\n":
                self._read_frame(frame)

    def _end_stream(self, ending: Ending, broken_by: Exception | None) -> None:
        self._read_frames(self._lines.end_line())
        was_left = ending in ("closed", "unknown")
        rest = self._lines.held.strip(b"\n")
        if self.is_over:
            return
        if rest and non_events.is_cut_frame(rest):
            self._message.read_other(rest)
        elif rest:
            matters = self._read_frame(rest + b"\n\n") in ("message_stop", "error")
            if matters and not was_left and self._setting.is_framed and not self._runs_on:
                self._tell_open_end()
        if self.is_over:
            return
        self._tally.event = None
        if ending == "broken":
            broken_by = broken_by or ConnectionError()
        if error := self._message.end(broken_by, was_left):
            if self._events:
                self._tally.add("not_a_stream", str(error))
            else:
                self._tally.add("not_a_stream", "the body has no events, and begins", self._opening)

    def _tell_open_end(self) -> None:
        code, detail = "missing_last_blank_line", "no blank line follows the last event"
        if self._setting.is_saved:
            code = "saved_or_sent"
        elif self._setting.status is None:
            detail += " (if an editor may have trimmed it, give lint the file's name)"
        self._tally.add(code, detail, about="end")

    def _read_frame(self, frame: bytes) -> str | None:
        """Returns the event's type."""
        raw_name, data, _, _ = read_frame(frame)
        name, tally = raw_name.decode(errors="replace"), self._tally
        if data is not None or name:
            tally.event = self._events = self._events + 1
            tally.events += 1
        event, why = _decoded(data or b"")
        if not frame.isascii():
            self._check_utf8(frame)
        if name == "error" and nested_text(event, "type") not in (*_MESSAGE_EVENTS, "ping"):
            self._read_error(event, data or b"")
            return name
        if why:
            self._read_non_event(frame, name, data, why)
            return None
        if has_half_pair(data or b""):
            tally.add("split_surrogate", "a string holds half of a surrogate pair")
        kind = nested_text(event, "type") or ""
        if kind == "error" or (not kind and non_events.is_error(event) and name != "message_start"):
            if self._setting.is_framed:
                tally.add("hidden_error", "an error is not named as one:", data)
            self._read_error(event, data or b"")
        else:
            self._read_event(frame, name, kind, event)
        return kind

    def _read_event(self, frame: bytes, name: str, kind: str, event: JSONObject) -> None:
        tally, has_begun = self._tally, self._message.has_begun
        if not kind and name == "ping":
            tally.add("odd_ping", "a ping has no type")
        elif not kind and (name in _MESSAGE_EVENTS or (has_begun and not self._setting.is_framed)):
            code = "odd_field" if name == "content_block_stop" else "missing_type"
            tally.add(code, "an event has no type:", event, about="type")
            kind = name
        elif not kind and has_begun and not name:
            code = "missing_event_line" if event and not self._message.is_whole else "stray_text"
            tally.add(code, "an event has neither a name nor a type:", event)
        elif kind not in _MESSAGE_EVENTS and nested_text(event, "delta", "type") in PAYLOADS:
            tally.add("misnamed_event", "a block's delta came in an event of type", kind)
        elif self._setting.is_framed:
            self._check_name(name, kind)
        if kind == "message" and self._setting.is_framed and not has_begun and "content" in event:
            tally.add("not_a_stream", "a whole message came as one event")
        self._message.read(frame, kind, event)

    def _check_name(self, name: str, kind: str) -> None:
        if name == kind or not kind:
            return
        if not name:
            self._lacks_names |= kind in _NEEDED_EVENTS
            code = "missing_event_line" if self._lacks_names else "odd_event_line"
            self._tally.add(code, "there is no `event:` line for", kind)
        else:
            is_lost = name == "ping" if kind in _NEEDED_EVENTS else name in _NEEDED_EVENTS
            code = "misnamed_event" if name == "error" or is_lost else "odd_event_line"
            self._tally.add(code, "an event's name and type differ:", [name, kind])

    def _read_non_event(self, frame: bytes, name: str, data: bytes | None, why: str) -> None:
        if name in _MESSAGE_EVENTS and not data:
            if name in _NEEDED_EVENTS:  # a lost stop shows when its block stays open
                self._tally.add("missing_data", "an event has no data:", frame)
            return
        had_failed, is_read = self._message.has_failed, bool(data) and name not in ("", "ping")
        codes = self._message.read_other(frame)
        if "bare_json" in codes:
            is_spare = nested(_decoded(frame)[0], "type") in ("ping", "content_block_stop")
            self._tally.add("stray_text" if is_spare else "bare_json", "bare JSON came:", frame)
            self._message.has_failed |= not is_spare  # clients do not see what the parser took
        elif why == _TOO_DEEP:
            self.give_up(f"an event is {why}")
        elif is_read or self._message.has_failed > had_failed:
            self._tally.add("bad_json", f"an event's data is {why}:", data or frame)
        elif _NEEDED_TYPE.search(frame):
            self._tally.add("missing_data", "an event's line does not begin with `data:`:", frame)
        else:
            for code in codes:
                self._tally.add(code, "the stream holds", frame)

    def _read_error(self, error: Any, body: bytes, status: int | None = None) -> None:
        self.is_over = True
        said = [nested_text(error, "error", name) for name in ("type", "message")]
        if nested(error, "type") == "error" and None not in said:
            self._tally.add("api_error", f"the server said {APIError.from_body(error, status)}")
        else:
            under = f" under the status {status}" if status else ""
            self._tally.add("odd_error", f"an error{under} reads", body)

    def _check_utf8(self, frame: bytes) -> None:
        try:
            frame.decode()
        except UnicodeDecodeError as error:
            self._tally.add("bad_utf8", f"the byte {frame[error.start]:#x} is not UTF-8 here")

    def give_up(self, why: str) -> None:
        self._tally.add("too_large", why)
        self.is_over = True


def _decoded(data: bytes) -> tuple[Any, str]:
    """The object, or else what the data is instead."""
    try:
        value, _ = strict_json.decode_keeping_surrogates(data)
    except ValueError:
        return None, "no JSON" if data.strip() else "empty"
    except LimitError:
        return None, _TOO_DEEP
    return (value, "") if isinstance(value, dict) else (None, "no object")
