"""A turn's events as the chunks of one UI message. Every protocol and the history start here."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from .._conversation.conversation import Conversation
from .._conversation.output import as_content
from .._conversation.usage import total_usage
from .._decoding import strict_json
from .._model import events as ev
from .._model.blocks import Block, ThinkingBlock, ToolCall, ToolResult
from .._model.message import Message
from .._model.stops import meaning_of
from .._model.wire import JSONObject, nested, nested_text
from ._chunks import DECISION, Chunk, InputChunk, ReasoningChunk, TextChunk
from ._values import as_output, is_link, part_metadata, readable, unencrypted

_FINISH_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool-calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content-filter",
    "schema_enforcement_failed": "error",
    "error": "error",
}
# A sub-agent yields these too, and they can hold a token or an upstream error's text.
_PRIVATE_EVENTS = (ev.MessageStarted, ev.MessageDone, ev.Failed, ev.Notice, ev.Unknown)


def without_details(failure: ev.Failed) -> str:
    return "The response failed." + " Please try again." * failure.retryable


class ChunkMapper:
    """Maps the events of one HTTP response.

    `earlier` holds the message's chunks so far. If they break off, `finish` with no `start`
    gives what they lack. `continues` says that there were some, when they are not at hand.
    """

    def __init__(
        self,
        message_id: str | None = None,
        *,
        continues: bool = False,
        earlier: Iterable[Chunk] = (),
        describe_error: Callable[[ev.Failed], str] = without_details,
    ) -> None:
        self._message_id = message_id
        self._describe_error = describe_error
        self._part_count = 0
        self._parts: dict[int, str] = {}
        """The id of each open block's text or reasoning part."""
        self._ends: dict[str, str] = {}
        """The type of the chunk that will end each open part."""
        self._calls: dict[str, JSONObject] = {}
        """The first chunk of each call that has been shown."""
        self._streaming: dict[str, Any] = {}
        """The calls whose input is not available yet, and what is known of it."""
        self._settled: set[str] = set()
        self._decided: set[str] = set()
        self._sources: set[str] = set()
        self._cut: tuple[Block, str | None] | None = None
        """A withdrawn block and its part. The next response may go on with it."""
        self._is_in_step = self._owes_step = self._is_whole = False
        self._responses: list[Message] = []
        self._earlier_usage: JSONObject = {}
        self._failure: ev.Failed | None = None
        for chunk in earlier:
            continues = False  # the chunks say exactly which calls were shown
            if isinstance(chunk, dict):
                self._recall(chunk)
        self._has_unseen_calls = continues

    def start(self) -> list[Chunk]:
        self._ends.clear()  # a reader knows only the open parts of its own response
        self._is_in_step = False
        return [{"type": "start", **({"messageId": self._message_id} if self._message_id else {})}]

    def feed(self, event: ev.Event) -> list[Chunk]:
        if type(event) is ev.TextDelta:
            if part := self._parts.get(event.index):
                return [TextChunk(part, event.text)]
            start = self._start_part("text", event.index)  # late, so that no part is empty
            return [start, TextChunk(start["id"], event.text)]
        if type(event) is ev.InputDelta:
            return [InputChunk(event.call_id, event.fragment)]
        if type(event) is ev.ThinkingDelta:
            return [ReasoningChunk(self._parts[event.index], event.text)]
        return list(self._chunks(event))

    def deny(self, call: ToolCall) -> list[Chunk]:
        self._settled.add(call.id)
        return [{"type": "tool-output-denied", "toolCallId": call.id}]

    def finish(
        self, conversation: Conversation | None = None, failure: ev.Failed | None = None
    ) -> list[Chunk]:
        """The last of these is `finish`, `abort` or `error`, where a client stops reading."""
        if failure:
            self._fail(failure)
        reason = self._stop_reason(conversation)
        is_broken = reason in ("error", "interrupted")
        out: list[Chunk] = [*self._give_up_cut()]
        out += ({"type": end, "id": part} for part, end in self._ends.items())
        self._ends.clear()
        if is_broken:
            out += self._end_calls(conversation, failure)
        for call in self._needing_approval(conversation, is_broken) if conversation else ():
            out += self._show(call)
            out += [{"type": "tool-approval-request", "approvalId": call.id, "toolCallId": call.id}]
        out += self._end_step()
        known = {"usage": self._usage(conversation), "stopReason": reason}
        metadata = {"messageMetadata": {key: value for key, value in known.items() if value}}
        if reason == "interrupted":
            return [*out, {"type": "message-metadata", **metadata}, {"type": "abort"}]
        why = {"finishReason": _FINISH_REASONS.get(reason, "other")} if reason else {}
        out.append({"type": "finish", **why, **metadata})
        if self._failure and reason == "error":
            out.append({"type": "error", "errorText": self._describe_error(self._failure)})
        return out

    def _recall(self, chunk: JSONObject) -> None:
        match kind := chunk["type"]:
            case "text-start" | "reasoning-start":
                self._part_count += 1
                self._ends[chunk["id"]] = kind.replace("start", "end")
            case "text-end" | "reasoning-end":
                self._ends.pop(chunk["id"], None)
            case "start" | "start-step" | "finish-step":
                self._ends.clear()
                self._is_in_step = kind == "start-step"
            case "source-url" | "source-document":
                self._sources.add(chunk["sourceId"])
            case "finish" | "message-metadata":
                usage = nested(chunk, "messageMetadata", "usage")
                self._earlier_usage = usage or self._earlier_usage
            case _ if kind == DECISION:
                self._decided.add(chunk["approvalId"])
            case _ if "toolCallId" in chunk:
                self._note(chunk)

    def _note(self, chunk: JSONObject) -> JSONObject:
        """Follow the state of a call's part."""
        kind, call_id = chunk["type"], chunk["toolCallId"]
        self._calls.setdefault(call_id, chunk)
        if kind == "tool-input-start":
            self._streaming[call_id] = {}
            self._settled.discard(call_id)
        else:
            self._streaming.pop(call_id, None)
        if kind.startswith(("tool-output", "tool-input-error")) and not chunk.get("preliminary"):
            self._settled.add(call_id)
        return chunk

    def _chunks(self, event: ev.Event) -> Iterator[Chunk]:
        match event:
            case ev.BlockStarted(index, block):
                yield from self._start_block(index, block)
            case ev.BlockDone(index, block):
                if isinstance(block, ToolCall) and block.id in self._streaming:
                    self._streaming[block.id] = _given_input(block)
                part = self._parts.pop(index, None)
                if event.incomplete:
                    yield from self._give_up_cut()
                    self._cut = block, part
                elif part:
                    yield self._end_part(part, block)
            case ev.MessageStarted(message):
                self._responses.append(replace(message, content=(), stop_reason=None))
                self._failure = None  # the failed request was tried again
                self._owes_step, self._is_whole = True, False
                yield from self._start_step()
            case ev.MessageDone(message):
                self._responses[-1:] = [replace(message, content=())]
                self._is_whole = _ends_the_turn(message)
            case ev.CitationAdded(_, citation):
                yield from self._cite(citation)
            case ev.CallReady(call):
                yield self._make_available(call)
            case ev.CallDropped(call, reason) if not (self._cut and _is_same(self._cut[0], call)):
                yield self._drop(call, reason)
            case ev.CallProgress(call, value):
                yield from self._report(call, value)
            case ev.CallFinished(call, result):
                yield from self._finish_call(call, result)
            case ev.Failed():
                self._fail(event)

    def _fail(self, failure: ev.Failed) -> None:
        if failure.kind != "aborted" or not self._failure:
            self._failure = failure

    def _stop_reason(self, conversation: Conversation | None) -> str | None:
        if self._failure and self._failure.kind != "aborted":
            return "error"
        if conversation and conversation.end_reason:
            return conversation.end_reason
        if self._failure and not self._is_whole:
            return "interrupted"
        responses = self._responses or (conversation.responses if conversation else ())
        return responses[-1].stop_reason if responses else None

    def _usage(self, conversation: Conversation | None) -> JSONObject | None:
        if conversation and conversation.responses:
            return conversation.usage
        if not self._responses:
            return None if self._earlier_usage or self._has_unseen_calls else total_usage([])
        earlier = replace(self._responses[0], usage=self._earlier_usage)
        return total_usage([earlier, *self._responses])

    def _needing_approval(self, conversation: Conversation, is_broken: bool) -> list[ToolCall]:
        if conversation.deferred or is_broken:
            return conversation.deferred
        # A loop of the user's own marks no call as deferred, so there all that wait count.
        exempt = self._decided | {call.id for call in conversation.elsewhere}
        return [call for call in conversation.calls_to_run if call.id not in exempt]

    def _start_step(self) -> Iterator[Chunk]:
        # The reader looks for an unfinished part in the current step only, and would add another.
        if self._owes_step and not (self._cut or self._streaming):
            yield from self._end_step()
            self._is_in_step, self._owes_step = True, False
            yield {"type": "start-step"}

    def _end_step(self) -> Iterator[Chunk]:
        if self._is_in_step:
            self._is_in_step = False
            yield {"type": "finish-step"}

    def _start_block(self, index: int, block: Block) -> Iterator[Chunk]:
        if self._cut and _is_same(self._cut[0], block):
            if part := self._cut[1]:
                self._parts[index] = part
            self._cut, self._owes_step = None, False
            return
        yield from self._give_up_cut()
        yield from self._start_step()
        self._owes_step = False
        if isinstance(block, ToolCall):
            yield self._about("tool-input-start", block, toolName=block.name)
        elif isinstance(block, ThinkingBlock) or block.type == "redacted_thinking":
            yield self._start_part("reasoning", index)

    def _give_up_cut(self) -> Iterator[Chunk]:
        if self._cut:
            (block, part), self._cut = self._cut, None
            if isinstance(block, ToolCall):
                yield self._drop(block, "cut")
            elif part:
                yield self._end_part(part, block)

    def _start_part(self, kind: str, index: int) -> JSONObject:
        part = self._parts[index] = str(self._part_count)
        self._part_count += 1
        self._ends[part] = f"{kind}-end"
        return {"type": f"{kind}-start", "id": part}

    def _end_part(self, part: str, block: Block) -> JSONObject:
        end: JSONObject = {"type": self._ends.pop(part), "id": part}
        if metadata := part_metadata(block):
            end["providerMetadata"] = {"anthropic": metadata}
        return end

    def _about(self, kind: str, call: ToolCall, **fields: object) -> JSONObject:
        chunk = {"type": kind, "toolCallId": call.id, **fields}
        for key in chunk.keys() & {"input", "output"}:
            chunk[key] = readable(chunk[key])
        if call.kind != "client":
            chunk["providerExecuted"] = True
        if call.kind == "mcp":
            chunk["dynamic"] = True  # the front end cannot know an MCP server's tools
        if kind.startswith("tool-input") and (toolset := nested_text(call.extra, "toolset_name")):
            chunk["toolMetadata"] = {"toolset": toolset}
        return self._note(chunk)

    def _has_input(self, call: ToolCall) -> bool:
        return call.id not in self._streaming and (call.id in self._calls or self._has_unseen_calls)

    def _make_available(self, call: ToolCall) -> JSONObject:
        return self._about("tool-input-available", call, toolName=call.name, input=call.input)

    def _show(self, call: ToolCall) -> Iterator[Chunk]:
        """The reader throws on a result for a call that is not in its message."""
        if not self._has_input(call):
            yield self._make_available(call)

    def _drop(self, call: ToolCall, reason: str) -> JSONObject:
        text = f"The call was dropped ({reason})."
        if self._has_input(call):
            if reason == "cancelled":
                text = "The call was stopped. If it had begun, it may have taken effect."
            return self._about("tool-output-error", call, errorText=text)
        given = _given_input(call)
        return self._about(
            "tool-input-error", call, toolName=call.name, input=given, errorText=text
        )

    def _end_calls(
        self, conversation: Conversation | None, failure: ev.Failed | None
    ) -> Iterator[Chunk]:
        """Close the calls that a broken turn has left with no event to end them.

        Those that have their input are closed only for a `failure` that came as no event.
        """
        reason = "cancelled" if failure and failure.kind == "aborted" else "failed"
        error = {"errorText": f"The call was dropped ({reason})."}
        for call_id, given in list(self._streaming.items()):
            ending = {"type": "tool-input-error", "input": readable(given), **error}
            yield self._note(self._calls[call_id] | ending)
        alive = {call.id for call in conversation.pending} if conversation else set()
        for call_id in list(self._calls) if failure else ():
            if call_id not in self._settled and call_id not in alive:
                yield self._note({"type": "tool-output-error", "toolCallId": call_id, **error})

    def _report(self, call: ToolCall, value: Any) -> Iterator[Chunk]:
        yield from self._show(call)
        yield self._about("tool-output-available", call, output=_progress(value), preliminary=True)

    def _finish_call(self, call: ToolCall, result: ToolResult) -> Iterator[Chunk]:
        yield from self._show(call)
        if result.is_error:
            text = result.error_code or result.text or "error"
            yield self._about("tool-output-error", call, errorText=text)
            return
        content = unencrypted(result.content) if call.kind == "server" else result.content
        interim = {"preliminary": True} if result.is_running else {}
        yield self._about("tool-output-available", call, output=as_output(content), **interim)
        for hit in result.search_hits:
            yield from self._cite({"url": hit.url, "title": hit.title})

    def _cite(self, citation: JSONObject) -> Iterator[Chunk]:
        url = nested_text(citation, "url")
        title = nested_text(citation, "title") or nested_text(citation, "document_title")
        source_id = url or str(
            citation.get("source") or f"document-{citation.get('document_index')}"
        )
        if source_id in self._sources:
            return
        self._sources.add(source_id)
        if is_link(url):
            yield {"type": "source-url", "sourceId": url, "url": url, "title": title or url}
        else:
            is_pdf = citation.get("type") == "page_location"
            media_type = "application/pdf" if is_pdf else "text/plain"
            named = {"sourceId": source_id, "title": title or source_id, "mediaType": media_type}
            yield {"type": "source-document", **named}


def _progress(value: Any) -> Any:
    """A value that cannot be shown goes as its type, so the page still sees that the tool works."""
    if isinstance(value, _PRIVATE_EVENTS):
        return {"type": value.type}
    if not isinstance(value, Iterator):  # it may be the result too, and reading would use it up
        with suppress(Exception):  # encoding runs the value's own methods
            return as_output(strict_json.decode(strict_json.encode(as_content(value))))
    return {"type": type(value).__name__}


def _ends_the_turn(message: Message) -> bool:
    stop = meaning_of(message.stop_reason)
    has_calls = any(isinstance(b, ToolCall) and b.kind == "client" for b in message.content)
    runs_calls = message.stop_reason == "tool_use" or (stop.runs_calls and has_calls)
    return not (runs_calls or stop.continues or message.resumption_token)


def _is_same(cut: Block, block: Block) -> bool:
    return cut.type == block.type and getattr(cut, "id", None) == getattr(block, "id", None)


def _given_input(call: ToolCall) -> Any:
    return call.input if call.raw_input is None else call.raw_input
