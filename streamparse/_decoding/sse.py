"""The WHATWG event-stream format. A *frame* is the lines of one event, without its blank line."""

import re
from codecs import BOM_UTF8

import msgspec
from msgspec import Struct

from .._model.errors import LimitError
from .._model.limits import Limits

LF, CR = b"\n\r"
Fields = dict[bytes, bytes]
"""A frame's valid `id` and `retry`, and under `FOREIGN` a field that is none of the standard's."""
FOREIGN = b""

_SMALL_PIECE = 256  # held pieces grow to this size, so that tiny chunks do not cost an object each
_USUAL_OPENING = r"(?:event: ?+(.*+)\n)?data: ?"
_usual_opening = re.compile(_USUAL_OPENING.encode()).match
_usual_or_other_frames = re.compile(_USUAL_OPENING + r"(.*+)\n\n|((?:.++\n)*+\n)").findall


class _Typed(Struct, gc=False):
    type: str


_read_type = msgspec.json.Decoder(_Typed).decode


class Framer:
    """Cuts a byte stream after its last complete frame, and makes every line end an LF."""

    def __init__(self) -> None:
        self.held_size = 0
        self.held_lines = 0
        self.is_between_frames = True
        self._held: list[bytes] = []
        self._at_start = True
        self._after_cr = False

    @property
    def held(self) -> bytes:
        """The beginning of the next frame."""
        return b"".join(self._held)

    def feed(self, chunk: bytes) -> bytes:
        """The frames that are now complete, each with its blank line."""
        if self._at_start and not self._held and chunk and chunk[0] != BOM_UTF8[0]:
            self._at_start = False
        if self._at_start or self._after_cr or CR in chunk:
            chunk = self.normalize(chunk)
        held = self._held
        if not held and chunk[-2:] == b"\n\n":
            self.is_between_frames = not self._after_cr
            return chunk
        frames, end = b"", 0
        if LF in chunk:  # far quicker than the search below, inside a long line
            end = chunk.rfind(b"\n\n") + 2
            if end == 1 and not (held and chunk[0] == held[-1][-1] == LF):
                end = 0
            self.held_lines = chunk.count(LF, end) + (0 if end else self.held_lines)
        if end:
            held.append(chunk[:end])
            frames, chunk, self.held_size = b"".join(held), chunk[end:], 0
            held.clear()
        self.held_size += len(chunk)
        if held and len(held[-1]) < _SMALL_PIECE:
            held[-1] += chunk
        elif chunk:
            held.append(chunk)
        self.is_between_frames = not (held or self._after_cr)
        return frames

    def normalize(self, chunk: bytes) -> bytes:
        """Without the stream's BOM, and with every line end an LF."""
        if self._at_start:
            chunk, self._held, self.held_size = self.held + chunk, [], 0
            if len(chunk) < len(BOM_UTF8) and BOM_UTF8.startswith(chunk):
                return chunk
            self._at_start = False
            chunk = chunk.removeprefix(BOM_UTF8)
        if not chunk:
            return chunk
        after_cr, self._after_cr = self._after_cr, chunk[-1] == CR
        if after_cr:
            chunk = chunk.removeprefix(b"\n")
        return chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if CR in chunk else chunk


def read_frame(frames: bytes, start: int = 0) -> tuple[bytes, bytes | None, Fields | None, int]:
    """The frame at `start`: its name, its data if any, its other fields if any, and its end.

    Searching for one byte is many times quicker than for two, which counts in a long line.
    """
    if usual := _usual_opening(frames, start):
        data_start = usual.end()
        end = frames.find(LF, data_start)
        if frames[end + 1] == LF:
            return usual[1] or b"", frames[data_start:end], None, end + 2
    name, lines, others = b"", [], {}
    while (end := frames.find(LF, start)) > start:
        field, _, value = frames[start:end].partition(b":")
        value = value.removeprefix(b" ")
        if field == b"data":
            lines.append(value)
        elif field == b"event":
            name = value
        elif field in (b"id", b"retry"):
            if (0 not in value) if field == b"id" else (value.isdigit() and len(value) < 100):
                others[field] = value
        elif field.strip():
            others[FOREIGN] = field
        start = end + 1
    return name, b"\n".join(lines) if lines else None, others, end + 1


def frame_of(event: bytes) -> bytes:
    """A JSON event as the API frames it. The SDKs need the `event` line, though we do not."""
    if LF in event or CR in event:
        event = event.replace(b"\n", b" ").replace(b"\r", b" ")
    if event.startswith(b'{"type":"content_block_delta"'):
        return b"event: content_block_delta\ndata: %b\n\n" % event
    try:
        name = _read_type(event).type
    except (ValueError, RecursionError):
        return b"data: %b\n\n" % event  # the parser will say what is wrong with it
    return b"event: %b\ndata: %b\n\n" % (b"_".join(name.encode().split()), event)


def event_too_large(limits: Limits) -> LimitError:
    return LimitError(f"an event is larger than Limits.event_bytes ({limits.event_bytes:,})")


class ServerSentEvent(Struct, frozen=True, gc=False):
    event: str
    data: str
    id: str = ""
    """The last id that the stream has set."""


class SSEDecoder:
    """An incremental decoder for any event stream."""

    def __init__(self, limits: Limits = Limits()) -> None:
        self.last_event_id = ""
        self.retry: int | None = None
        """The reconnect delay that the stream asked for, in milliseconds."""
        self._limits = limits
        self._framer = Framer()

    def feed(self, chunk: bytes) -> list[ServerSentEvent]:
        """The events that `chunk` completes. Raises `LimitError` rather than hold too much."""
        framer = self._framer
        if framer.held_size > self._limits.event_bytes:
            raise event_too_large(self._limits)
        events = []
        for name, data, other in _usual_or_other_frames(
            framer.feed(chunk).decode("utf-8", "replace")
        ):
            if not other:
                events.append(ServerSentEvent(name or "message", data, self.last_event_id))
            elif event := self._read_other(other.encode()):
                events.append(event)
        return events

    def finish(self) -> list[ServerSentEvent]:
        """End this stream. An event with no blank line is discarded, so the list is empty."""
        self._framer = Framer()
        return []

    def _read_other(self, frame: bytes) -> ServerSentEvent | None:
        name, data, fields, _ = read_frame(frame)
        if fields and b"id" in fields:
            self.last_event_id = fields[b"id"].decode()
        if fields and b"retry" in fields:
            self.retry = int(fields[b"retry"])
        if data is None:
            return None
        return ServerSentEvent(name.decode() or "message", data.decode(), self.last_event_id)
