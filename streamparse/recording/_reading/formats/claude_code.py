"""Claude Code's `stream-json` logs and session files.

With partial messages a response comes as `stream_event` lines, and again as `assistant` lines,
which are then skipped. Otherwise it comes only as `assistant` lines of one block each, between
which results and sub-agents' lines may stand. Those wait in a queue until the response is known to
be over, so that responses never mix and a result follows its call.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain

from msgspec import Struct

from ...._decoding import strict_json
from ...._decoding.sse import frame_of
from ...._model.errors import StreamError, error_body, excerpt
from ...._model.wire import (
    JSONObject,
    answered_id,
    blocks_of,
    call_kind,
    nested,
    nested_text,
    objects_in,
)
from ..._items import (
    JSON,
    SSE,
    Chunks,
    ClientResult,
    End,
    FileFormatError,
    Head,
    Item,
    Prompt,
    Remark,
    joined,
    text_of,
    whole,
)
from ..lines import Lines, Stray, objects

_KINDS = (
    *("system", "assistant", "user", "result", "stream_event", "control_response", "keep_alive"),
    *("summary", "file-history-snapshot", "queue-operation", "permission-mode", "progress"),
    *("attachment", "last-prompt"),
)
_API_ERRORS = {
    "rate_limit": "rate_limit_error",
    "overloaded": "overloaded_error",
    "server_error": "api_error",
}
_NOT_TYPED = ("isMeta", "isSynthetic", "isCompactSummary")
_INTERRUPTED = "[Request interrupted by user"


def is_log(first: JSONObject) -> bool:
    return bool(first.keys() & {"session_id", "sessionId"}) or first.get("type") in _KINDS


def read(batches: Iterable[Lines]) -> Iterator[Item]:
    log, found, is_known = _Log(), list[Item](), False
    try:
        for batch in batches:
            for line in objects(batch):
                if isinstance(line, Stray):
                    found += log.skip(line)
                else:
                    is_known = is_known or line.get("type") in _KINDS
                    found += log.add(line, batch.at)
            yield from joined(found)
            found.clear()
    except StreamError:
        yield from joined([*found, *log.end()])
        raise
    yield from log.end()
    if not is_known:
        raise FileFormatError("the file is a log of a session, but has none of Claude Code's lines")
    if not log.has_response:
        yield Remark("no_response", "the log holds no response")


def _is_saved(line: JSONObject) -> bool:
    """Whether the line is from a session file, and not from `stream-json`."""
    return "sessionId" in line or "session_id" not in line


class _Places:
    """Which run a line belongs to, when it came, and whether it has come before."""

    def __init__(self) -> None:
        self._sidechains: dict[str | None, str] = {}
        self._seen: set[int] = set()
        self._origin: float | None = None

    def run_of(self, line: JSONObject) -> str | None:
        """None for the main run. Older sub-agents have no id, only a chain of parents."""
        if not line.get("isSidechain"):
            return nested_text(line, "parent_tool_use_id")
        uuid, parent = nested_text(line, "uuid"), nested_text(line, "parentUuid")
        run = nested_text(line, "agentId") or self._sidechains.get(parent) or uuid or "sidechain"
        if uuid:
            self._sidechains[uuid] = run
        return run

    def time_of(self, line: JSONObject, arrived: float | None) -> float | None:
        if arrived is not None and not _is_saved(line):
            return arrived  # its stream events have no other clock
        try:
            stamp = datetime.fromisoformat(nested_text(line, "timestamp") or "").timestamp()
        except (ValueError, OverflowError):
            return None
        self._origin = stamp if self._origin is None else self._origin
        return round(stamp - self._origin, 6)

    def is_repeated(self, line: JSONObject) -> bool:
        """A session that is resumed may write its history again."""
        if not (_is_saved(line) and line.get("uuid")):
            return False
        mark = hash(strict_json.encode([line["uuid"], nested(line, "message", "content")]))
        is_repeated = mark in self._seen
        self._seen.add(mark)
        return is_repeated


class _Gathered(Struct):
    """A response that comes as `assistant` lines."""

    head: Head
    fields: JSONObject = {}
    parts: list[tuple[str | None, list[JSONObject]]] = []
    """Each line's `uuid` and blocks."""
    at: float | None = None
    is_over: bool = False
    seems_whole: bool = False
    """The lines seldom carry a stop reason, so it shows in how the log goes on."""
    was_answered: bool = False
    is_cut: bool = False

    def add(self, line: JSONObject, at: float | None) -> None:
        message, usage = line["message"], self.fields.get("usage")
        self.parts.append((nested_text(line, "uuid"), blocks_of(message)))
        self.fields |= {k: v for k, v in message.items() if v or k not in self.fields}
        if _output_tokens(usage) > _output_tokens(self.fields.get("usage")):
            self.fields["usage"] = usage
        self.is_cut |= line.get("aborted") is True
        if not self.was_answered:  # else a call would seem to end before it began
            self.at = at
        # A session file has no line that ends a run, and no answer ends with thinking.
        if _is_saved(line):
            self.seems_whole = any("thinking" not in str(b.get("type")) for b in self.parts[-1][1])

    def items(self, replaced: set[str]) -> Iterator[Item]:
        if not (kept := [blocks for uuid, blocks in self.parts if uuid not in replaced]):
            return
        content = [block for blocks in kept for block in blocks]
        reason = self.fields.get("stop_reason")
        if not reason and (self.seems_whole or self.was_answered):
            reason = "tool_use" if "client" in map(call_kind, content) else "end_turn"
        message = self.fields | {"type": "message", "content": content}
        message["stop_reason"] = None if self.is_cut else reason
        yield from whole(self.head, strict_json.encode(message), self.at)

    @property
    def has_calls(self) -> bool:
        return any(call_kind(block) == "client" for _, blocks in self.parts for block in blocks)


def _output_tokens(usage: object) -> int:
    return count if isinstance(count := nested(usage, "output_tokens"), int) else 0


def _head(line: JSONObject, sent_at: float | None) -> Head:
    id = nested_text(line, "requestId") or nested_text(line, "request_id")
    return Head(headers=JSON | ({"request-id": id} if id else {}), sent_at=sent_at)


class _Log:
    def __init__(self) -> None:
        self.has_response = False
        self._places = _Places()
        self._queue: deque[_Gathered | Item] = deque()
        self._gathering: dict[str | None, _Gathered] = {}
        """The response in progress for each run."""
        self._asked_at: dict[str | None, float | None] = {}
        """Each run's latest prompt or result, upon which its next request was sent."""
        self._prompts: dict[str | None, list[Prompt]] = {}
        """Where runs overlap, each prompt waits so as to stand just before its own response."""
        self._has_sub_agents = False
        self._replaced: set[str] = set()
        self._streamed_id: str | None = None
        self._is_streaming = self._is_aborted = False

    def add(self, line: JSONObject, at: float | None) -> Iterator[Item]:
        run = self._places.run_of(line)
        self._has_sub_agents |= run is not None
        if isinstance(uuids := line.get("supersedes"), list) and uuids:
            self._replaced.update(map(str, uuids))
            self._queue.append(Remark("superseded", f"{len(uuids)} earlier lines were replaced"))
        match line.get("type"):
            case "stream_event":
                yield from self._stream(line.get("event"), at)
            case "system" if line.get("subtype") == "init" and run is None:
                yield from self._end_stream(at)
                self._give_up(None)
            case "assistant" | "user" if self._places.is_repeated(line):
                pass
            case "assistant" if line.get("error") or line.get("isApiErrorMessage"):
                self._fail(run, line, self._places.time_of(line, at))
                if run is None:
                    yield from self._end_stream(at)
            case "assistant" if nested(line, "message", "model") == "<synthetic>":
                text = excerpt(text_of(line["message"]))
                self._queue.append(Remark("synthetic", f"Claude Code, not a model, said {text}"))
            case "assistant" if isinstance(line.get("message"), dict):
                self._gather(run, line, self._places.time_of(line, at))
            case "assistant":
                self._queue.append(Remark("stray_line", "skipped an answer that has no message"))
            case "user":
                self._hear(run, line, self._places.time_of(line, at))
            case "attachment" if nested(line, "attachment", "type") == "queued_command":
                if text := text_of({"content": line["attachment"].get("prompt")}):
                    self._ask(run, Prompt(text, self._places.time_of(line, at)))
            case "result":
                yield from self._end_stream(at)
                self._end_run(line)
        yield from self._release()

    def skip(self, stray: Stray) -> Iterator[Item]:
        if self._is_streaming and b'"stream_event"' in stray.text:
            yield Chunks.one(frame_of(stray.text))  # the response has lost an event, so it fails
        self._queue.append(stray.remark())
        yield from self._release()

    def end(self) -> Iterator[Item]:
        yield from self._end_stream(None)
        self._give_up(*self._gathering)
        self._queue += chain.from_iterable(self._prompts.values())
        yield from self._release()

    def _ask(self, run: str | None, prompt: Prompt) -> None:
        (self._prompts.setdefault(run, []) if self._has_sub_agents else self._queue).append(prompt)

    def _stream(self, event: JSONObject | None, at: float | None) -> Iterator[Item]:
        kind = nested_text(event, "type")
        if kind == "message_start":
            yield from self._end_stream(at)
            self._close(None)
            yield from self._release()
            self._streamed_id, self._is_aborted = nested_text(event, "message", "id"), False
        elif (kind == "ping" and not self._is_streaming) or self._is_aborted:
            return
        if not self._is_streaming:
            self._is_streaming = self.has_response = True
            yield from self._prompts.pop(None, ())
            yield Head(headers=SSE.copy())
        yield Chunks.one(frame_of(strict_json.encode(event)), at)
        if kind in ("message_stop", "error"):
            yield from self._end_stream(at)

    def _end_stream(self, at: float | None) -> Iterator[Item]:
        if self._is_streaming:
            self._is_streaming = False
            yield End(at=at)

    def _gather(self, run: str | None, line: JSONObject, at: float | None) -> None:
        id, gathered = line["message"].get("id"), self._gathering.get(run)
        if self._streamed_id is not None and id == self._streamed_id:
            self._is_aborted |= line.get("aborted") is True
            return
        if not gathered or gathered.fields.get("id") != id or (not id and gathered.was_answered):
            self._close(run)
            gathered = self._gathering[run] = _Gathered(_head(line, self._asked_at.pop(run, None)))
            self._queue += [*self._prompts.pop(run, ()), gathered]
        self.has_response = True
        gathered.add(line, at)

    def _fail(self, run: str | None, line: JSONObject, at: float | None) -> None:
        if gathered := self._gathering.get(run):
            gathered.seems_whole = False
        self._give_up(run)
        kind = nested_text(line, "error") or "unknown_error"
        error = error_body(_API_ERRORS.get(kind, kind), text_of(line.get("message")))
        head = _head(line, self._asked_at.pop(run, None))
        self._queue += self._prompts.pop(run, ())
        self._queue += whole(head, strict_json.encode(error), at)
        self.has_response = True

    def _hear(self, run: str | None, line: JSONObject, at: float | None) -> None:
        for block in objects_in(nested(line, "message", "content")):
            if call_id := answered_id(block):
                self._close(call_id)
                self._queue.append(ClientResult(block, at))
        text, gathered = text_of(line.get("message")), self._gathering.get(run)
        if text.startswith(_INTERRUPTED):
            self._queue.append(Remark("interrupted", "the user interrupted the run"))
            if gathered and not (gathered.was_answered or gathered.fields.get("stop_reason")):
                gathered.is_cut |= not gathered.has_calls
        elif text and not (text.startswith("<local-command-") or any(map(line.get, _NOT_TYPED))):
            self._ask(run, Prompt(text, at))
        if gathered:
            gathered.was_answered = True
        self._asked_at[run] = at

    def _end_run(self, line: JSONObject) -> None:
        subtype = nested_text(line, "subtype") or ""
        if subtype.startswith("error") or line.get("is_error"):
            cause = subtype if subtype.startswith("error") else "an error"
            said = f": {excerpt(text)}" if (text := nested_text(line, "result")) else ""
            self._queue.append(Remark("run_failed", f"the run ended with {cause}{said}"))
            self._give_up(*self._gathering)
            return
        last = self._gathering.get(None)
        if last and not (last.fields.get("stop_reason") or last.has_calls):
            last.fields["stop_reason"] = nested_text(line, "stop_reason")
        self._close(*self._gathering)

    def _close(self, *runs: str | None) -> None:
        for run in runs:
            if gathered := self._gathering.pop(run, None):
                gathered.is_over = gathered.seems_whole = True

    def _give_up(self, *runs: str | None) -> None:
        """Unless something has shown that a response ended, it reads as cut."""
        for run in runs:
            if gathered := self._gathering.pop(run, None):
                gathered.is_over = True

    def _release(self) -> Iterator[Item]:
        while self._queue and not self._is_streaming:
            first = self._queue[0]
            if not isinstance(first, _Gathered):
                yield first
            elif first.is_over:
                yield from first.items(self._replaced)
            else:
                return
            self._queue.popleft()
