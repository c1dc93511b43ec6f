"""`SSEDecoder`. It is never compiled, so it is an ordinary class in any build."""

import re

from msgspec import Struct

from .._model.limits import Limits
from .sse import USUAL_OPENING, Framer, event_too_large, read_frame

_usual_or_other_frames = re.compile(USUAL_OPENING + r"(.*+)\n\n|((?:.++\n)*+\n)").findall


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
            framer.feed(chunk if type(chunk) is bytes else bytes(chunk)).decode("utf-8", "replace")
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
