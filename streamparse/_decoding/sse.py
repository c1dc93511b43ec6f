"""The WHATWG event-stream format. A *frame* is the lines of one event, without its blank line."""

import re
from codecs import BOM_UTF8
from typing import Final

import msgspec

from .._model.errors import LimitError
from .._model.limits import Limits
from .copyable import Copyable

LF: Final = 10
CR: Final = 13
Fields = dict[bytes, bytes]
"""A frame's valid `id` and `retry`, and under `FOREIGN` a field that is none of the standard's."""
FOREIGN = b""

_SMALL_PIECE: Final = 256  # held pieces grow to this size, or tiny chunks would cost an object each
USUAL_OPENING = r"(?:event: ?+(.*+)\n)?data: ?"
_usual_opening: Final = re.compile(USUAL_OPENING.encode()).match
_read_type = msgspec.json.Decoder(msgspec.defstruct("Typed", [("type", str)], gc=False)).decode


class Framer(Copyable):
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
        name = _read_type(event).type  # type: ignore[attr-defined]
    except (ValueError, RecursionError):
        return b"data: %b\n\n" % event  # the parser will say what is wrong with it
    return b"event: %b\ndata: %b\n\n" % (b"_".join(name.encode().split()), event)


def event_too_large(limits: Limits) -> LimitError:
    return LimitError(f"an event is larger than Limits.event_bytes ({limits.event_bytes:,})")
