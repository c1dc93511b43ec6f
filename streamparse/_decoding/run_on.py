"""Streams that run on, with one line end between events, as some gateways send them.

By the standard they are one endless frame. A data line that holds a whole JSON object and is
followed by more data gives them away, since no frame like that is JSON. Until then `LineFramer`
finds the same frames as `Framer`, so it may take over at any point between frames.
"""

from .._model.errors import LimitError
from . import strict_json

RUNS_ON = b""
"""Stands before the first frame that lacked its blank line."""
_MOST_USUAL_LINES = 8


def may_run_on(held: bytes) -> bool:
    """For the beginning of a frame. Many lines count too, so that none is searched often."""
    return held.count(b"data:") > 1 or held.count(b"\n") > _MOST_USUAL_LINES


class LineFramer:
    def __init__(self, event_bytes: int) -> None:
        self._event_bytes = event_bytes
        self._runs_on = False
        self._whole = b""
        """The lines of an event with all of its JSON, until a blank line or more data follows."""
        self._lines = bytearray()
        self._has_data = False
        self._last_line = bytearray()

    @property
    def held(self) -> bytes:
        return self._whole + self._lines + self._last_line

    @property
    def is_too_large(self) -> bool:
        """Whether `feed` has stopped at an event that is over the limit."""
        line = len(self._last_line)
        return line > 0 and len(self._lines) + line > self._event_bytes

    def feed(self, chunk: bytes) -> list[bytes]:
        """The frames that are now complete, each with a blank line. Line ends must be LFs."""
        frames: list[bytes] = []
        *lines, rest = chunk.split(b"\n")
        for piece in lines:
            self._last_line += piece
            if self.is_too_large:
                return frames
            line, self._last_line = bytes(self._last_line), bytearray()
            self._read_line(line, frames)
        self._last_line += rest
        return frames

    def end_line(self) -> list[bytes]:
        """The body has ended, perhaps with no line end after its last event."""
        return self.feed(b"\n") if _data_in(bytes(self._last_line)).endswith((b"}", b"]")) else []

    def _read_line(self, line: bytes, frames: list[bytes]) -> None:
        if not line:
            frames.append(self._take() + b"\n")
            return
        data = _data_in(line)
        if data and self._whole:
            frames += RUNS_ON, self._whole + b"\n"
            self._runs_on, self._whole = True, b""
        elif self._runs_on and self._lines and line.startswith(b"event:"):
            frames.append(self._take() + b"\n")
        self._lines += line + b"\n"
        if data and not self._has_data:
            self._has_data = True
            if not self._runs_on:
                self._whole = self._take() if _is_whole(data) else b""
            elif not data.startswith(b"{") or _is_whole(data):
                frames.append(self._take() + b"\n")

    def _take(self) -> bytes:
        lines = self._whole + self._lines
        self._whole, self._lines, self._has_data = b"", bytearray(), False
        return lines


def _data_in(line: bytes) -> bytes:
    return line[5:].strip() if line.startswith(b"data:") else b""


def _is_whole(data: bytes) -> bool:
    if not (data.startswith(b"{") and data.endswith(b"}")):
        return False
    try:
        strict_json.decode_keeping_surrogates(data)
    except ValueError:
        return False
    except LimitError:
        pass  # whoever reads the event will say so
    return True
