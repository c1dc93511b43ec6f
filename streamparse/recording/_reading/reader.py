"""From items to events: one parser for a conversation, however many files it takes."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Unpack

from msgspec import Struct

from ..._assembly.options import ParserOptions
from ..._assembly.parser import Parser
from ..._model.errors import StreamError
from ..._model.events import Event, Notice
from ..._model.wire import JSONObject, answered_id, objects_in
from ..._transport.intake import Intake
from ..._transport.source import Source
from .._items import (
    Chunks,
    ClientResult,
    End,
    Head,
    Item,
    Prompt,
    Remark,
    broken_connection,
    text_of,
)
from .loader import File, items

# A log of responses alone never shows client results, so its calls would pile up in memory.
_CLIENT_CALLS_KEPT = 128


class Step(Struct):
    """The events that one piece of a file gave."""

    head: Head
    events: list[Event]
    at: float | None = None
    begins_file: bool = False
    has_bytes: bool = False
    is_end: bool = False
    error: StreamError | None = None
    prompt: str | None = None
    """What the user said: a log's prompt, or the new text of the request that begins here."""
    number: int | None = None
    """The response's place, from 1 and through all the files. None between responses."""

    @property
    def request_id(self) -> str | None:
        return getattr(self.error, "request_id", None) or self.head.headers.get("request-id")

    def placed(self, text: str) -> str:
        """The text of an error, and which response it is about."""
        request = f", request id {self.request_id}" if self.request_id else ""
        return f"{text} (response {self.number}{request})" if self.number else text


def events(*files: File, **parser_options: Unpack[ParserOptions]) -> Iterator[Event]:
    """Read files as one conversation, and give its events.

    The results of your own tools come as `CallFinished` where a later request or a log shows
    them. One that cannot be applied gives the notice `odd_result`.

    Args:
        *files: Paths, binary files or bytes, in any format that `load` reads.
        **parser_options: As for `streamparse.Parser`, such as `fields=True`.

    Raises:
        StreamError: The first failure, but only after the last event. A response that failed
            ends in `Failed`, and reading goes on, since a retry may follow.
    """
    reader, errors = Reader(**parser_options), list[StreamError]()
    for file in files:
        for step in reader.steps(items(file)):
            yield from step.events
            if step.error and not errors:
                step.error.args = (step.placed(str(step.error)),)
                errors.append(step.error)
    if errors:
        raise errors[0]


class Reader:
    def __init__(self, *, timed: bool = False, **parser_options: Unpack[ParserOptions]) -> None:
        """Unless `timed`, chunks are joined, which is quicker and gives the same events."""
        self._timed = timed
        self._responses = 0
        self._number: int | None = None
        self._forget_at = 2 * _CLIENT_CALLS_KEPT
        self._may_show_results = False
        self._options = parser_options
        self._shared = self.assembler = Parser(**parser_options).assembler

    def steps(self, found: Iterable[Item]) -> Iterator[Step]:
        """Never raises for bad input: a step carries the error."""
        for step in self._steps(found):
            step.number = self._number
            if step.is_end:
                self._number = None
            yield step

    def _steps(self, found: Iterable[Item]) -> Iterator[Step]:
        head, intake = Head(), None
        yield Step(head, [], begins_file=True)
        try:
            for item in found:
                if isinstance(item, Chunks) and intake:
                    if self._timed and item.times:
                        for data, at in item.each():
                            yield Step(head, list(intake.feed(data)), at, has_bytes=True)
                    else:
                        yield Step(head, list(intake.feed(b"".join(item.pieces))))
                elif isinstance(item, Head):
                    head = item
                    yield Step(head, self._begin(head), head.sent_at, prompt=_prompt(head))
                    intake = self._open(head)
                elif isinstance(item, End) and intake:
                    ending, intake = intake, None
                    yield _end(
                        head,
                        ending,
                        broken_connection() if item.ending == "broken" else None,
                        item.at,
                    )
                elif isinstance(item, ClientResult):
                    self._may_show_results = True
                    yield Step(head, self._answer_in_log(item.block), item.at)
                elif isinstance(item, Prompt):
                    self._may_show_results = True
                    yield Step(head, [], item.at, prompt=item.text)
                elif isinstance(item, Remark):
                    yield Step(head, [Notice(item.code, item.detail)])
        except StreamError as error:
            yield _end(head if intake else Head(), intake or self._open(Head()), error, None)

    def _open(self, head: Head) -> Intake:
        self.assembler.abort()
        return Intake(self.assembler, Source(head.status_code, head.headers))

    def _begin(self, head: Head) -> list[Event]:
        self._number = self._responses = self._responses + 1
        is_separate = head.custom_id is not None
        self.assembler = Parser(**self._options).assembler if is_separate else self._shared
        calls, out = self.assembler.calls, list[Event]()
        if history := objects_in((head.request or {}).get("messages")):
            for message in history:
                if len(calls) and message.get("role") == "user":
                    for block in objects_in(message.get("content")):
                        out += self._answer(block)
            calls.load(history)  # the recording may begin in the middle of a turn
        elif len(calls) > self._forget_at and not self._may_show_results:
            out += self._forget_old_calls()
        return out

    def _forget_old_calls(self) -> list[Event]:
        calls = self.assembler.calls
        forgotten = calls.to_run[:-_CLIENT_CALLS_KEPT]
        for call in forgotten:
            calls.remove(call.id)
        self._forget_at = 2 * max(len(calls), _CLIENT_CALLS_KEPT)
        detail = f"{len(forgotten)} old client calls with no result in the file are no longer kept"
        return [Notice("calls_forgotten", detail)] if forgotten else []

    def _answer_in_log(self, block: JSONObject) -> list[Event]:
        if self.assembler.calls.get(call_id := answered_id(block) or "") is None:
            return [Notice("result_without_call", f"a result is for {call_id}, which is not open")]
        return self._answer(block)

    def _answer(self, block: JSONObject) -> list[Event]:
        call_id, status = answered_id(block), block.get("status")
        if call_id is None or self.assembler.calls.get(call_id) is None:
            return []
        if status == "running" and self.assembler.calls.is_running(call_id):
            return []  # every later request repeats it
        try:
            is_error = block.get("is_error") is True
            return [self.assembler.add_result(call_id, block.get("content"), is_error, status)]
        except (ValueError, TypeError) as error:
            return [Notice("odd_result", str(error))]


def _prompt(head: Head) -> str | None:
    """The user's text since the last answer. A request that only continues a turn has none."""
    history = objects_in((head.request or {}).get("messages"))
    if history and history[-1].get("role") == "assistant":
        if any(block.get("type") != "text" for block in objects_in(history[-1].get("content"))):
            return None  # a paused turn
        history = history[:-1]  # a prefill
    newest = list(takewhile(lambda message: message.get("role") != "assistant", reversed(history)))
    texts = [text_of(message) for message in reversed(newest) if message.get("role") == "user"]
    return "\n".join(filter(None, texts)) or None


def _end(head: Head, intake: Intake, broken_by: Exception | None, at: float | None) -> Step:
    return Step(head, intake.end(broken_by), at, is_end=True, error=intake.response.error)
