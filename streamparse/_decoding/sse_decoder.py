"""`SSEDecoder`. It is never compiled, so it is an ordinary class in any build."""

import re

from msgspec import Struct

from .._model.limits import Limits
from .sse import USUAL_OPENING, Framer, event_too_large, read_frame

_usual_or_other_frames = re.compile(USUAL_OPENING + r"(.*+)\n\n|((?:.++\n)*+\n)").findall


class ServerSentEvent(Struct, frozen=True, gc=False):
    """One event from an `SSEDecoder`."""

    event: str
    """Its name, which is `message` if it had none."""
    data: str
    """Its data lines, joined with line feeds."""
    id: str = ""
    """The last id that the stream has set."""


class SSEDecoder:
    """Decodes any stream of server-sent events, by the WHATWG standard.

    It knows nothing of Claude, and a `Parser` does not need one.

    Args:
        limits: Only `Limits.event_bytes` counts here.

    Example::

        [event] = SSEDecoder().feed(b"data: hello\\n\\n")
    """

    def __init__(self, limits: Limits = Limits()) -> None:
        self.last_event_id = ""
        """The last id that the stream set, to send as `Last-Event-ID` when you reconnect."""
        self.retry: int | None = None
        """The reconnect delay that the stream asked for, in milliseconds."""
        self._limits = limits
        self._framer = Framer()

    def feed(self, chunk: bytes) -> list[ServerSentEvent]:
        """Read the next bytes, and return the events that they complete.

        Raises:
            LimitError: The unfinished event that it holds from earlier chunks is over the limit.
        """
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
        """Say that the stream has ended. Another may follow.

        The standard discards an event that has no blank line after it, so the list is always empty.
        """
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
