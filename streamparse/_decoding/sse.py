"""The WHATWG event-stream format. A *frame* is the lines of one event, without its blank line."""

from codecs import BOM_UTF8

import msgspec
from msgspec import Struct

from .._model.errors import LimitError
from .._model.limits import Limits

LF, CR = b"\n\r"


class _Typed(Struct, gc=False):
    type: str


_read_type = msgspec.json.Decoder(_Typed).decode


class Framer:
    """Cuts a byte stream after its last complete frame, and makes every line end an LF."""

    __slots__ = ("_after_cr", "_at_start", "held")

    def __init__(self) -> None:
        self.held = bytearray()
        """The beginning of the next frame."""
        self._at_start = True
        self._after_cr = False

    @property
    def is_between_frames(self) -> bool:
        return not (self.held or self._after_cr)

    def feed(self, chunk: bytes) -> bytes:
        """The frames that are now complete, each with its blank line."""
        if self._at_start or self._after_cr or CR in chunk:
            chunk = self._normalize(chunk)
        held = self.held
        if not held and chunk[-2:] == b"\n\n":
            return chunk
        end = 0
        if LF in chunk:  # far quicker than the search below, inside a long line
            end = chunk.rfind(b"\n\n") + 2
            if end == 1 and not (chunk[0] == LF and held[-1:] == b"\n"):
                end = 0
        if not end:
            held += chunk
            return b""
        self.held = bytearray(chunk[end:])
        return b"".join((held, chunk[:end]))

    def _normalize(self, chunk: bytes) -> bytes:
        if self._at_start:
            chunk = bytes(self.held) + chunk if self.held else chunk
            self.held.clear()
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


def read_fields(frame: bytes) -> tuple[bytes, bytes | None, list[tuple[bytes, bytes]] | None]:
    """A frame's event name, its data if it has any, and its other fields if it has any."""
    first, _, second = frame.partition(b"\n")
    if first[:7] == b"event: " and second[:6] == b"data: " and LF not in second:
        return first[7:], second[6:], None
    name, lines, others = b"", [], []
    for line in frame.split(b"\n"):
        field, _, value = line.partition(b":")
        if field == b"data":
            lines.append(value.removeprefix(b" "))
        elif field == b"event":
            name = value.removeprefix(b" ")
        elif field:
            others.append((field, value.removeprefix(b" ")))
    return name, b"\n".join(lines) if lines else None, others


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
        if len(framer.held) > self._limits.event_bytes:
            raise event_too_large(self._limits)
        events = []
        for frame in framer.feed(chunk).split(b"\n\n")[:-1]:
            name, data, others = read_fields(frame)
            if others:
                self._remember(others)
            if data is not None:
                event = name.decode("utf-8", "replace") or "message"
                text = data.decode("utf-8", "replace")
                events.append(ServerSentEvent(event, text, self.last_event_id))
        return events

    def finish(self) -> list[ServerSentEvent]:
        """End this stream. An event with no blank line is discarded, so the list is empty."""
        self._framer = Framer()
        return []

    def _remember(self, fields: list[tuple[bytes, bytes]]) -> None:
        for field, value in fields:
            if field == b"id" and 0 not in value:
                self.last_event_id = value.decode("utf-8", "replace")
            elif field == b"retry" and value.isdigit() and len(value) < 100:
                self.retry = int(value)
