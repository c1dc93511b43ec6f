"""AG-UI 1.0, translated from the chunks of the UI message stream."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar

import msgspec

from .._conversation.conversation import Conversation
from .._model.blocks import ToolCall
from .._model.events import Event, Failed
from .._model.wire import JSONObject, nested, nested_text, objects_in
from ._chunks import DECISION, SSE_HEADERS, Chunk, Delta, InputChunk, TextChunk, frame
from ._mapping import ChunkMapper, without_details

_encode = msgspec.json.Encoder().encode
_DENIED = "The user denied this call."
_DECISION_SCHEMA = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}},
    "required": ["approved"],
}


class AGUIEncoder:
    """Turns the events of one turn into an AG-UI 1.0 run.

    Make one encoder for each HTTP response. It does no I/O, and is tested with `HttpAgent` from
    `@ag-ui/client`.

    Example::

        encoder = AGUIEncoder(run_input["threadId"], run_input["runId"])
        body = b"".join(map(encoder.feed, turn)) + encoder.finish(turn.conversation)

    Args:
        thread_id: The `threadId` of the client's `RunAgentInput`.
        run_id: Its `runId`.
        continues: Whether an earlier run began this turn, as before an approval. Results then
            reach the calls that it showed.
        describe_error: A function from a `Failed` event to the text that the browser gets. By
            default that says only that the response failed, because the event's own text may
            quote a gateway or name a host. `lambda failed: failed.text` passes it on.
    """

    HEADERS: ClassVar[dict[str, str]] = SSE_HEADERS.copy()
    """The headers to send with the bytes."""

    def __init__(
        self,
        thread_id: str,
        run_id: str,
        *,
        continues: bool = False,
        describe_error: Callable[[Failed], str] = without_details,
    ) -> None:
        self._mapper = ChunkMapper(continues=continues, describe_error=describe_error)
        self._frames = AGUITranslator(thread_id, run_id).frames

    def feed(self, event: Event) -> bytes:
        """Return the bytes to send for one event. They may be empty.

        Feed every event of the turn, in order, a `Failed` included.
        """
        return self._frames(self._mapper.feed(event))

    def deny(self, call: ToolCall) -> bytes:
        """Return the bytes that show a call as refused by the user.

        Call `Conversation.deny` too, and send these in place of the event that it returns.
        """
        return self._frames(self._mapper.deny(call))

    def finish(self, conversation: Conversation | None = None) -> bytes:
        """Return the last bytes, which end in `RUN_FINISHED` or `RUN_ERROR`.

        Send them however the turn ended.

        Args:
            conversation: With it, each call that waits for a decision is an interrupt, with the
                call's id, and the usage counts the whole turn.
        """
        return self._frames(self._mapper.finish(conversation))


class AGUITranslator:
    """Turns the chunks of one UI message into a run.

    `earlier` chunks are context only, unless the run `replays` them for a client that lacks them.
    It needs no closing call: the run ends with the batch that holds the last response's ending.
    The id of each message is the UI message's id, a colon and a suffix, in every run alike.
    """

    def __init__(
        self, thread_id: str, run_id: str, earlier: Iterable[Chunk] = (), *, replays: bool = False
    ) -> None:
        self._run = {"threadId": thread_id, "runId": run_id}
        self._prefix = run_id
        self._is_running = False
        self._ending: JSONObject | None = None
        self._metadata: JSONObject = {}
        self._reported = Counter[str]()
        """The tokens that earlier runs have reported."""
        self._text: _Text | None = None
        self._parent: str | None = None
        """The assistant message that the next call joins."""
        self._reasoning: set[str] = set()
        self._streaming: dict[str, bool] = {}
        """The calls that have not ended, and whether they have any arguments yet."""
        self._pending: dict[str, bool] = {}
        """The client calls with no result, and whether the server holds them back."""
        self._left_to_client: set[str] = set()
        """The calls whose results the client sends. An echo would show it each one twice."""
        self._interrupts: dict[str, JSONObject] = {}
        self._denials: dict[str, str] = {}
        self._unsent: list[Any] = []
        if replays:
            self._translate(earlier, self._unsent)
            self._ending = None
        else:
            self.frames(chunk for chunk in earlier if isinstance(chunk, dict))
            self._is_running = False
            self._streaming.clear()
            self._reasoning.clear()
            self._left_to_client = {call for call, is_held in self._pending.items() if not is_held}

    def frames(self, chunks: Iterable[Chunk]) -> bytes:
        events, self._unsent = self._unsent, []
        self._translate(chunks, events)
        if self._ending:
            events += self._end_run(self._ending)
        return b"".join(map(frame, events))

    def _translate(self, chunks: Iterable[Chunk], events: list[Any]) -> None:
        for chunk in chunks:
            if not self._is_running:
                self._is_running = True
                events.append({"type": "RUN_STARTED", **self._run, "protocolVersion": "1.0"})
            if type(chunk) is TextChunk and self._text:
                self._text.pieces.append(chunk.delta)
                events.append(_TextContent(self._text.id, chunk.delta))
            elif isinstance(chunk, Delta):
                events += self._delta(chunk)
            else:
                events += self._events(chunk)

    def _id(self, suffix: str) -> str:
        return f"{self._prefix}:{suffix}"

    def _delta(self, chunk: Delta) -> Iterator[Any]:
        if isinstance(chunk, TextChunk):
            self._parent = self._id(chunk.id)
            self._text = _Text(self._parent, [chunk.delta], [])
            yield {"type": "TEXT_MESSAGE_START", "messageId": self._parent, "role": "assistant"}
            yield _TextContent(self._parent, chunk.delta)
        elif not isinstance(chunk, InputChunk):
            yield _ReasoningContent(self._id(chunk.id), chunk.delta)
        elif chunk.delta and chunk.id in self._streaming:
            self._streaming[chunk.id] = True
            yield _Arguments(chunk.id, chunk.delta)

    def _events(self, chunk: JSONObject) -> Iterator[Any]:
        match kind := chunk["type"]:
            case "start":
                yield from self._end_all()
                self._prefix = chunk.get("messageId", self._prefix)
                self._ending = None
                self._interrupts.clear()
            case "start-step" | "finish-step":
                yield from self._end_text()
                self._parent = None
            case "text-end" if self._text:
                self._text.end_part(nested(chunk, "providerMetadata", "anthropic", "citations"))
            case "reasoning-start":
                yield from self._end_text()
                self._parent = None
                self._reasoning.add(message_id := self._id(chunk["id"]))
                named = {"messageId": message_id}
                yield {"type": "REASONING_START", **named}
                yield {"type": "REASONING_MESSAGE_START", **named, "role": "reasoning"}
            case "reasoning-end":
                secrets = nested(chunk, "providerMetadata", "anthropic")
                yield from self._end_reasoning(self._id(chunk["id"]), secrets)
            case "source-url" | "source-document":
                yield {"type": "CUSTOM", "name": "source", "value": chunk}
            case "finish" | "message-metadata":
                self._metadata = self._metadata | chunk.get("messageMetadata", {})
                if kind == "finish" and nested(chunk, "messageMetadata", "stopReason") != "error":
                    self._ending = chunk
            case "abort" | "error":
                self._ending = chunk
            case _ if kind == DECISION:
                self._denials[chunk["approvalId"]] = f"{_DENIED} {chunk.get('reason', '')}".rstrip()
            case _ if "toolCallId" in chunk:
                yield from self._about_call(kind, chunk["toolCallId"], chunk)

    def _about_call(self, kind: str, call_id: str, chunk: JSONObject) -> Iterator[Any]:
        if kind.startswith("tool-input") and call_id not in self._streaming:
            yield from self._end_text()
            self._parent = self._parent or self._id(call_id)
            self._streaming[call_id] = False
            named = {"toolCallId": call_id, "toolCallName": chunk["toolName"]}
            marks = {"metadata": {"providerExecuted": True}} if "providerExecuted" in chunk else {}
            yield {"type": "TOOL_CALL_START", **named, "parentMessageId": self._parent, **marks}
        # A gateway may yet send the input of a server call that is ready without any.
        may_get_input = kind == "tool-input-available" and "providerExecuted" in chunk
        if kind != "tool-input-start" and not (may_get_input and not chunk["input"]):
            yield from self._end_call(call_id, chunk.get("input", {}))
        match kind:
            case "tool-output-available" | "tool-output-error" if call_id in self._left_to_client:
                self._pending.pop(call_id, None)
            case "tool-input-available" if "providerExecuted" not in chunk:
                self._pending[call_id] = "toolMetadata" in chunk  # it may wait behind another
            case "tool-approval-request":
                self._pending[call_id] = True
                named = {"id": chunk["approvalId"], "reason": "tool_call", "toolCallId": call_id}
                self._interrupts[chunk["approvalId"]] = named | {"responseSchema": _DECISION_SCHEMA}
            case "tool-output-available" if chunk.get("preliminary"):
                yield {
                    "type": "ACTIVITY_SNAPSHOT",
                    "messageId": self._id(f"{call_id}-progress"),
                    "activityType": "tool-progress",
                    "content": {"toolCallId": call_id, "value": chunk["output"]},
                }
            case "tool-output-available":
                yield self._result(call_id, _as_text(chunk["output"]))
            case "tool-output-error" | "tool-input-error":
                yield self._result(call_id, chunk["errorText"]) | {"metadata": {"isError": True}}
            case "tool-output-denied":
                marks = {"metadata": {"isError": True, "denied": True}}
                yield self._result(call_id, self._denials.get(call_id, _DENIED)) | marks

    def _result(self, call_id: str, content: str) -> JSONObject:
        self._pending.pop(call_id, None)
        self._parent = None
        named = {"messageId": self._id(f"{call_id}-result"), "toolCallId": call_id}
        return {"type": "TOOL_CALL_RESULT", **named, "role": "tool", "content": content}

    def _end_text(self) -> Iterator[Any]:
        if text := self._text:
            self._text = None
            cited = {"metadata": {"citations": text.citations}} if text.citations else {}
            yield {"type": "TEXT_MESSAGE_END", "messageId": text.id, **cited}

    def _end_reasoning(self, message_id: str, secrets: Any = None) -> Iterator[Any]:
        if message_id in self._reasoning:
            self._reasoning.remove(message_id)
            yield {"type": "REASONING_MESSAGE_END", "messageId": message_id}
            if value := nested_text(secrets, "signature") or nested_text(secrets, "redactedData"):
                named = {"subtype": "message", "entityId": message_id, "encryptedValue": value}
                yield {"type": "REASONING_ENCRYPTED_VALUE", **named}
            yield {"type": "REASONING_END", "messageId": message_id}

    def _end_call(self, call_id: str, given: Any) -> Iterator[Any]:
        if call_id in self._streaming:
            if not self._streaming.pop(call_id):
                yield _Arguments(call_id, _as_text(given))
            yield {"type": "TOOL_CALL_END", "toolCallId": call_id}

    def _end_all(self) -> Iterator[Any]:
        yield from self._end_text()
        for message_id in sorted(self._reasoning):
            yield from self._end_reasoning(message_id)
        for call_id in list(self._streaming):
            yield from self._end_call(call_id, {})

    def _end_run(self, ending: JSONObject) -> Iterator[Any]:
        yield from self._end_all()
        self._is_running, self._ending = False, None
        total = _tokens(self._metadata.get("usage", {}))
        used = {name: max(count - self._reported[name], 0) for name, count in total.items()}
        self._reported = Counter(total)
        report = {"usage": [{"provider": "anthropic", **used}], "metadata": self._metadata}
        if ending["type"] == "error":
            yield {"type": "RUN_ERROR", "message": ending["errorText"], **report}
            return
        outcome: JSONObject = {"type": "success"}
        if ending["type"] == "abort":
            outcome = {"type": "cancelled"}
        elif self._interrupts:
            outcome = {"type": "interrupt", "interrupts": list(self._interrupts.values())}
        elif self._pending:
            outcome["pendingToolCallIds"] = list(self._pending)
        yield {"type": "RUN_FINISHED", **self._run, "outcome": outcome, **report}


class _Text(msgspec.Struct):
    """Text parts in a row make one message, or each cited sentence would get a bubble."""

    id: str
    pieces: list[str]
    citations: list[JSONObject]
    length: int = 0

    def end_part(self, citations: Any) -> None:
        start = self.length
        self.length += len("".join(self.pieces).encode("utf-16-le")) // 2  # as JavaScript counts
        self.pieces.clear()
        self.citations += (c | {"start": start, "end": self.length} for c in objects_in(citations))


class _TextContent(msgspec.Struct, tag="TEXT_MESSAGE_CONTENT", rename="camel", gc=False):
    message_id: str
    delta: str


class _ReasoningContent(_TextContent, tag="REASONING_MESSAGE_CONTENT"):
    pass


class _Arguments(msgspec.Struct, tag="TOOL_CALL_ARGS", rename="camel", gc=False):
    tool_call_id: str
    delta: str


def _as_text(value: Any) -> str:
    match value:
        case str(text) | [{"type": "text", "text": str(text)}]:
            return text
    return _encode(value).decode()


def _tokens(usage: JSONObject) -> dict[str, int]:
    """AG-UI counts cached tokens as part of the input, and the API counts them beside it."""
    read, written, fresh, output = (
        usage.get(f"{name}_tokens", 0)
        for name in ("cache_read_input", "cache_creation_input", "input", "output")
    )
    return {
        "inputTokens": fresh + read + written,
        "outputTokens": output,
        "totalTokens": fresh + read + written + output,
        "cachedInputTokens": read,
        "cacheWriteInputTokens": written,
    }
