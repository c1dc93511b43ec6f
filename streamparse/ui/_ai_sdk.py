"""The Vercel AI SDK's UI message stream, version 1, which `useChat` reads."""

import re
from collections.abc import Callable, Iterator
from itertools import count
from typing import ClassVar

import msgspec

from .._conversation.conversation import Conversation
from .._model import events as ev
from .._model.blocks import Block, OtherBlock, ThinkingBlock, ToolCall, ToolResult
from .._model.wire import JSONObject, nested_text

_encode = msgspec.json.Encoder().encode
# The reader rejects a whole chunk that has one of these keys, so such a value goes as JSON text.
_REFUSED_KEY = re.compile(rb'[{,]"(__proto__|prototype)":')
_FINISH_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool-calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content-filter",
    "schema_enforcement_failed": "error",
}


def _without_details(failure: ev.Failed) -> str:
    return "The response failed." + " Please try again." * failure.retryable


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
        describe_error: Callable[[ev.Failed], str] = _without_details,
    ) -> None:
        self._unsent = _frame(
            {"type": "start", **({"messageId": message_id} if message_id else {})}
        )
        self._continues = continues
        self._describe_error = describe_error
        self._part_ids = count()
        self._parts: dict[int, str] = {}
        """The open text or reasoning part of each block."""
        self._calls: dict[str, bool] = {}
        """The calls that this stream has shown, and whether their input is available."""
        self._sources: set[str] = set()
        self._is_in_step = False
        self._ending: JSONObject = {"type": "finish"}

    def feed(self, event: ev.Event) -> bytes:
        """The bytes to send for this event, which may be none."""
        if type(event) is ev.InputDelta:
            return _frame(_InputDelta(event.call_id, event.fragment))
        if type(event) is ev.TextDelta and event.index in self._parts:
            return _frame(_TextDelta(self._parts[event.index], event.text))
        return self._send(self._chunks(event))

    def deny(self, call: ToolCall) -> bytes:
        """Show a call as refused by the user. Send this in place of its result's event."""
        return self._send(iter([{"type": "tool-output-denied", "toolCallId": call.id}]))

    def finish(self, conversation: Conversation | None = None) -> bytes:
        """The last bytes. With `conversation`, deferred calls become approval requests."""
        return self._send(self._last_chunks(conversation)) + b"data: [DONE]\n\n"

    def _send(self, chunks: Iterator[JSONObject | msgspec.Struct]) -> bytes:
        opening, self._unsent = self._unsent, b""
        return opening + b"".join(map(_frame, chunks))

    def _chunks(self, event: ev.Event) -> Iterator[JSONObject | msgspec.Struct]:
        match event:
            case ev.ThinkingDelta(index, text):
                yield {"type": "reasoning-delta", "id": self._parts[index], "delta": text}
            case ev.TextDelta(index, text):  # a part starts late, so that none is empty
                yield self._start_part("text", index)
                yield _TextDelta(self._parts[index], text)
            case ev.MessageStarted():
                yield from self._end_step()
                self._is_in_step = True
                yield {"type": "start-step"}
            case ev.BlockStarted(_, ToolCall() as call):
                self._calls[call.id] = False
                yield _about("tool-input-start", call, toolName=call.name)
            case ev.BlockStarted(index, block) if _reasoning_metadata(block) is not None:
                yield self._start_part("reasoning", index)
            case ev.BlockDone(index, block) if index in self._parts:
                end: JSONObject = {"type": "text-end", "id": self._parts.pop(index)}
                if (metadata := _reasoning_metadata(block)) is not None:
                    end |= {"type": "reasoning-end", "providerMetadata": {"anthropic": metadata}}
                yield end
            case ev.CitationAdded(_, citation):
                yield from self._cite(citation)
            case ev.CallReady(call):
                yield self._make_available(call)
            case ev.CallDropped(call, reason):
                yield from self._drop(call, f"The call was dropped ({reason}).")
            case ev.CallFinished(call, result):
                yield from self._finish_call(call, result)
            case ev.MessageDone(message):
                why = _FINISH_REASONS.get(message.stop_reason or "", "other")
                self._ending = {"type": "finish", "finishReason": why}
            case ev.Failed(kind="aborted"):
                self._ending = {"type": "abort"}
            case ev.Failed():
                self._ending = {"type": "finish", "finishReason": "error"}
                yield {"type": "error", "errorText": self._describe_error(event)}

    def _last_chunks(self, conversation: Conversation | None) -> Iterator[JSONObject]:
        if conversation and conversation.end_reason == "interrupted":
            self._ending = {"type": "abort"}
        for call in _needing_approval(conversation) if conversation else ():
            yield from self._show(call)
            yield {"type": "tool-approval-request", "approvalId": call.id, "toolCallId": call.id}
        yield from self._end_step()
        yield self._ending

    def _end_step(self) -> Iterator[JSONObject]:
        if self._is_in_step:
            self._is_in_step = False
            yield {"type": "finish-step"}

    def _start_part(self, kind: str, index: int) -> JSONObject:
        self._parts[index] = str(next(self._part_ids))
        return {"type": f"{kind}-start", "id": self._parts[index]}

    def _make_available(self, call: ToolCall) -> JSONObject:
        self._calls[call.id] = True
        return _about("tool-input-available", call, toolName=call.name, input=call.input)

    def _show(self, call: ToolCall) -> Iterator[JSONObject]:
        """The reader throws on a result for a call that is not in its message."""
        if not self._calls.get(call.id, self._continues):
            yield self._make_available(call)

    def _drop(self, call: ToolCall, text: str) -> Iterator[JSONObject]:
        if self._calls.get(call.id, self._continues):
            yield _about("tool-output-error", call, errorText=text)
        else:
            given = call.input if call.raw_input is None else call.raw_input
            yield _about("tool-input-error", call, toolName=call.name, input=given, errorText=text)

    def _finish_call(self, call: ToolCall, result: ToolResult) -> Iterator[JSONObject]:
        yield from self._show(call)
        if result.is_error:
            yield _about(
                "tool-output-error", call, errorText=result.error_code or result.text or "error"
            )
            return
        interim = {"preliminary": True} if result.is_running else {}
        yield _about("tool-output-available", call, output=result.content, **interim)
        for hit in result.search_hits:
            yield from self._cite({"url": hit.url, "title": hit.title})

    def _cite(self, citation: JSONObject) -> Iterator[JSONObject]:
        url = nested_text(citation, "url")
        title = nested_text(citation, "title") or nested_text(citation, "document_title")
        source_id = url or str(
            citation.get("source") or f"document-{citation.get('document_index')}"
        )
        if source_id in self._sources:
            return
        self._sources.add(source_id)
        # A front end puts the URL in a link, where another scheme could run a script.
        if url and url.lower().startswith(("http://", "https://")):
            yield {"type": "source-url", "sourceId": url, "url": url, "title": title or url}
        else:
            is_pdf = citation.get("type") == "page_location"
            media_type = "application/pdf" if is_pdf else "text/plain"
            named = {"sourceId": source_id, "title": title or source_id, "mediaType": media_type}
            yield {"type": "source-document", **named}


# The two commonest chunks. A struct encodes more quickly than a dict.
class _TextDelta(msgspec.Struct, tag="text-delta", gc=False):
    id: str
    delta: str


class _InputDelta(msgspec.Struct, tag="tool-input-delta", rename="camel", gc=False):
    tool_call_id: str
    input_text_delta: str


def _needing_approval(conversation: Conversation) -> list[ToolCall]:
    """A loop of the user's own marks no call as deferred, so there all that wait count."""
    elsewhere = {call.id for call in conversation.elsewhere}
    return conversation.deferred or [c for c in conversation.calls_to_run if c.id not in elsewhere]


def _frame(chunk: JSONObject | msgspec.Struct) -> bytes:
    return b"data: %b\n\n" % _encode(chunk)


def _about(kind: str, call: ToolCall, **fields: object) -> JSONObject:
    chunk = {"type": kind, "toolCallId": call.id, **fields}
    for key in chunk.keys() & {"input", "output"}:
        if _REFUSED_KEY.search(encoded := _encode(chunk[key])):
            chunk[key] = encoded.decode()
    if call.kind != "client":
        chunk["providerExecuted"] = True
    if call.kind == "mcp":
        chunk["dynamic"] = True  # the front end cannot know an MCP server's tools
    return chunk


def _reasoning_metadata(block: Block) -> JSONObject | None:
    if isinstance(block, ThinkingBlock):
        return {"signature": block.signature}
    if isinstance(block, OtherBlock) and block.type == "redacted_thinking":
        return {"redactedData": block.extra.get("data")}
    return None
