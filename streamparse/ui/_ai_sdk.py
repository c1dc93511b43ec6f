"""The Vercel AI SDK's UI message stream, version 1, which `useChat` reads."""

from collections.abc import Callable
from typing import ClassVar

from .._conversation.conversation import Conversation
from .._model.blocks import ToolCall
from .._model.events import Event, Failed
from ._chunks import DONE, SSE_HEADERS, Chunk, frame
from ._mapping import ChunkMapper, without_details


class AISDKEncoder:
    """Turns the events of one turn into the stream that the AI SDK's `useChat` reads.

    The turn becomes one UI message, with a step for each response. Make one encoder for each HTTP
    response. It does no I/O, and is tested with `ai` 6 and 7.

    Example::

        encoder = AISDKEncoder()
        body = b"".join(map(encoder.feed, turn)) + encoder.finish(turn.conversation)

    Args:
        message_id: The UI message's id. By default the browser makes one up.
        continues: Whether an earlier HTTP response began this message, as before an approval.
            Results then reach the calls that it showed. Give the same `message_id`, or none.
        describe_error: A function from a `Failed` event to the text that the browser gets. By
            default that says only that the response failed, because the event's own text may
            quote a gateway or name a host. `lambda failed: failed.text` passes it on.
    """

    HEADERS: ClassVar[dict[str, str]] = SSE_HEADERS | {"x-vercel-ai-ui-message-stream": "v1"}
    """The headers to send with the bytes."""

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
        """Return the bytes to send for one event. They may be empty.

        Feed every event of the turn, in order, a `Failed` included.
        """
        chunks = self._mapper.feed(event)
        return frame(chunks[0]) if len(chunks) == 1 and not self._unsent else self._send(chunks)

    def deny(self, call: ToolCall) -> bytes:
        """Return the bytes that show a call as refused by the user.

        Call `Conversation.deny` too, and send these in place of the event that it returns.
        """
        return self._send(self._mapper.deny(call))

    def finish(self, conversation: Conversation | None = None) -> bytes:
        """Return the last bytes: the usage, the stop reason and any error.

        Send them however the turn ended. An error waits until now, because the browser reads
        nothing after one.

        Args:
            conversation: With it, each call that waits for a decision asks for approval, with the
                call's id as its `approvalId`, and the usage counts the whole turn.
        """
        return self._send(self._mapper.finish(conversation)) + DONE

    def _send(self, chunks: list[Chunk]) -> bytes:
        opening, self._unsent = self._unsent, []
        return b"".join(map(frame, opening + chunks))
