"""Claude Code's `stream-json` logs.

With partial messages a response comes as `stream_event` lines, and again as `assistant` lines,
which are then skipped. Without them, and in nested runs, it comes only as `assistant` lines of one
block each, between which results and other runs' lines may stand. Those wait in a queue until the
response is known to be over, so that responses never mix and a result follows its call.
"""

from collections import deque
from collections.abc import Iterable, Iterator

from msgspec import Struct

from ...._decoding import strict_json
from ...._decoding.sse import frame_of
from ...._model.errors import StreamError, error_body
from ...._model.wire import JSONObject, answered_id, call_kind, nested, nested_text, objects_in
from ..._items import JSON, SSE, Chunks, ClientResult, End, Head, Item, Remark, joined, whole
from ..lines import Lines, objects


class _Gathered(Struct):
    message: JSONObject
    at: float | None
    is_over: bool = False
    was_answered: bool = False


def is_log(first: JSONObject) -> bool:
    kinds = ("system", "assistant", "user", "result", "stream_event")
    return "session_id" in first or first.get("type") in kinds


def read(batches: Iterable[Lines]) -> Iterator[Item]:
    log, found = _Log(), list[Item]()
    try:
        for batch in batches:
            for line, at in objects([batch]):
                found += log.add(line, at)
            yield from joined(found)
            found.clear()
    except StreamError:
        yield from joined([*found, *log.end()])
        raise
    yield from log.end()


class _Log:
    def __init__(self) -> None:
        self._queue: deque[_Gathered | Item] = deque()
        self._gathering: dict[str | None, _Gathered] = {}
        """The response in progress for each run, by the id of the call that launched the run."""
        self._streamed_id: str | None = None
        self._is_streaming = False

    def add(self, line: JSONObject, at: float | None) -> Iterator[Item]:
        run = nested_text(line, "parent_tool_use_id")
        match line.get("type"):
            case "stream_event":
                yield from self._stream(line.get("event"), at)
            case "system" if line.get("subtype") == "init" and run is None:
                yield from self._end_stream(at)
                self._give_up(None)
            case "assistant" if line.get("error"):
                self._give_up(run)
                blocks = objects_in(nested(line, "message", "content"))
                text = " ".join(nested_text(block, "text") or "" for block in blocks)
                error = error_body(line["error"], text)
                self._queue += whole(Head(headers=JSON.copy()), strict_json.encode(error), at)
                yield from self._end_stream(at)
            case "assistant" if isinstance(message := line.get("message"), dict):
                self._gather(run, message, at)
            case "user":
                for block in objects_in(nested(line, "message", "content")):
                    if call_id := answered_id(block):
                        self._close(call_id)
                        self._queue.append(ClientResult(block, at))
                if gathered := self._gathering.get(run):
                    gathered.was_answered = True
            case "result":
                yield from self._end_stream(at)
                if (subtype := nested_text(line, "subtype") or "").startswith("error"):
                    self._queue.append(Remark("run_failed", f"the run ended with {subtype}"))
                else:
                    self._close(None, nested_text(line, "stop_reason"))
                self._give_up(*self._gathering)
        yield from self._release()

    def end(self) -> Iterator[Item]:
        yield from self._end_stream(None)
        self._give_up(*self._gathering)
        yield from self._release()

    def _stream(self, event: JSONObject | None, at: float | None) -> Iterator[Item]:
        kind = nested_text(event, "type")
        if kind == "message_start":
            yield from self._end_stream(at)
            self._close(None)
            yield from self._release()
            self._streamed_id = nested_text(event, "message", "id")
        elif kind == "ping" and not self._is_streaming:
            return
        if not self._is_streaming:
            self._is_streaming = True
            yield Head(headers=SSE.copy())
        yield Chunks.one(frame_of(strict_json.encode(event)), at)
        if kind in ("message_stop", "error"):
            yield from self._end_stream(at)

    def _end_stream(self, at: float | None) -> Iterator[Item]:
        if self._is_streaming:
            self._is_streaming = False
            yield End(at=at)

    def _gather(self, run: str | None, message: JSONObject, at: float | None) -> None:
        if self._streamed_id is not None and message.get("id") == self._streamed_id:
            return
        blocks, gathered = objects_in(message.get("content")), self._gathering.get(run)
        if gathered and gathered.message.get("id") == message.get("id"):
            gathered.message["content"] += blocks
            news = {key: value for key, value in message.items() if value and key != "content"}
            gathered.message |= news
        else:
            self._close(run)
            self._gathering[run] = _Gathered(message | {"type": "message", "content": blocks}, at)
            self._queue.append(self._gathering[run])

    def _close(self, run: str | None, stop_reason: str | None = None) -> None:
        """The lines carry no stop reason, but the log has gone on, so the content shows it."""
        if gathered := self._gathering.pop(run, None):
            message, gathered.is_over = gathered.message, True
            has_calls = "client" in map(call_kind, message["content"])
            evident = "tool_use" if has_calls else stop_reason or "end_turn"
            message["stop_reason"] = message.get("stop_reason") or evident

    def _give_up(self, *runs: str | None) -> None:
        """Unless results show that a response ended, it keeps no stop reason, and reads as cut."""
        for run in runs:
            if gathered := self._gathering.get(run):
                if gathered.was_answered:
                    self._close(run)
                gathered.is_over = True
                self._gathering.pop(run, None)

    def _release(self) -> Iterator[Item]:
        while self._queue and not self._is_streaming:
            first = self._queue[0]
            if not isinstance(first, _Gathered):
                yield first
            elif first.is_over:
                body = strict_json.encode(first.message)
                yield from whole(Head(headers=JSON.copy()), body, first.at)
            else:
                return
            self._queue.popleft()
