"""The Vercel AI SDK's UI message stream, version 1, which `useChat` reads."""

from collections.abc import Callable
from typing import ClassVar

from .._conversation.conversation import Conversation
from .._model.blocks import ToolCall
from .._model.events import Event, Failed
from ._chunks import DONE, Chunk, frame
from ._mapping import ChunkMapper, without_details


class AISDKEncoder:
    """Encodes the events of one turn as one UI message.

    Set `continues` when an earlier HTTP response began this UI message, so that results reach
    the calls that it showed. A failure's own text may quote a gateway or name a host, so the
    browser gets it only through `describe_error`.
    """

    HEADERS: ClassVar[dict[str, str]] = {
        "content-type": "text/event-stream",
        "cache-control": "no-cache",
        "connection": "keep-alive",
        "x-vercel-ai-ui-message-stream": "v1",
        "x-accel-buffering": "no",
    }

    def __init__(
        self,
        message_id: str | None = None,
        *,
        continues: bool = False,
        describe_error: Callable[[Failed], str] = without_details,
    ) -> None:
        self._mapper = ChunkMapper(message_id, continues=continues, describe_error=describe_error)
        self._unsent = self._mapper.start()

    def feed(self, event: Event) -> bytes:
        """The bytes to send for this event, which may be none."""
        chunks = self._mapper.feed(event)
        return frame(chunks[0]) if len(chunks) == 1 and not self._unsent else self._send(chunks)

    def deny(self, call: ToolCall) -> bytes:
        """Show a call as refused by the user. Send this in place of its result's event."""
        return self._send(self._mapper.deny(call))

    def finish(self, conversation: Conversation | None = None) -> bytes:
        """The last bytes, with any error. With `conversation`, deferred calls ask for approval."""
        return self._send(self._mapper.finish(conversation)) + DONE

    def _send(self, chunks: list[Chunk]) -> bytes:
        opening, self._unsent = self._unsent, []
        return b"".join(map(frame, opening + chunks))
