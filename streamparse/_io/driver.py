"""The decisions in driving a turn, which `run` and `arun` share."""

import random
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

from .._assembly.options import ParserOptions
from .._conversation.conversation import Conversation
from .._model.blocks import Block, TextBlock, ThinkingBlock, ToolCall
from .._model.errors import APIError, LimitError, StreamError, ToolError, TruncatedError
from .._model.events import Event, Failed, Notice, Ping
from .._model.wire import JSONObject
from . import clients
from .intake import CALLER_FAULTS, Intake

Tool: TypeAlias = Callable[[ToolCall], Any]

IDLE = (Ping(),)
"""Stands for a chunk that gave no event, such as a gateway's keep-alive comment."""
WATCHED = frozenset({Ping, Notice, Failed})

_FIRST_BACKOFF = 0.5
_LONGEST_BACKOFF = 8.0
_LONGEST_RETRY_AFTER = 60.0
_TOOL_FAILED = "The tool failed."
_TOOL_STOPPED = "The tool was stopped while it ran, and may or may not have taken effect."


class Driver:
    def __init__(
        self,
        client: Any,
        request: Mapping[str, Any] | Conversation,
        tools: Mapping[str, Tool] | None = None,
        *,
        defer: Callable[[ToolCall], bool] | None = None,
        edit_request: Callable[[JSONObject], JSONObject | None] | None = None,
        max_responses: int = 100,
        max_retries: int = 2,
        progress_timeout: float | None = 900.0,
        **parser_options: Any,
    ) -> None:
        if unknown := parser_options.keys() - ParserOptions.__annotations__:
            raise TypeError(f"run has no option {min(unknown)!r}")
        if not isinstance(tools, Mapping | None):
            raise TypeError("tools is a dict from each tool's name to its function")
        if not isinstance(request, Conversation):
            request = Conversation(request, **parser_options)
        elif parser_options:
            raise TypeError(f"give {', '.join(parser_options)} to the Conversation, not to run")
        self.conversation = request
        self._client = client
        self._tools = tools or {}
        self._defer = defer
        self._edit_request = edit_request
        self._max_responses = max_responses
        self._max_retries = max_retries
        self._progress_timeout = progress_timeout
        self._answered = self._retries = self._earlier_responses = 0
        self._quiet_since = 0.0

    @property
    def has_request(self) -> bool:
        return self.conversation.end_reason is None and not self.conversation.calls_to_run

    def calls(self) -> Iterator[ToolCall]:
        """The calls to run now. Each is checked as late as can be, in case of a Stop."""
        for call in self.conversation.calls_to_run:
            if self._is_open(call) and not (self._defer and self._defer(call)):
                yield call

    def next_request(self) -> JSONObject:
        if self._edit_request is None:
            return self.conversation._next_request() or {}  # nothing can change it, so no copy
        request = self.conversation.next_request() or {}
        return self._edit_request(request) or request

    def connect(self, request: JSONObject) -> Any:
        """The client's context manager for a request, if one more is allowed."""
        if self._answered >= self._max_responses:
            raise LimitError(f"the turn needs more than max_responses ({self._max_responses})")
        self._earlier_responses = len(self.conversation.responses)
        return clients.connect(self._client, request, self._progress_timeout)

    def watch(self, event: Event, chunk: bytes, has_progressed: bool) -> list[Event]:
        """What to give for a `WATCHED` event. `has_progressed`: others came since the last one."""
        out: list[Event] = [] if event is IDLE[0] else [event]
        if has_progressed or b"content_block_delta" in chunk:  # some deltas give no event
            self._quiet_since = time.monotonic()
        elif (limit := self._progress_timeout) and time.monotonic() - self._quiet_since > limit:
            error = TruncatedError(f"the stream made no progress for {limit:g} seconds")
            body = self.conversation._body
            is_whole = body.ended is not None and not (body.building or body.is_over)
            out += self.conversation.abort() if is_whole else self.conversation.fail(error)
        return list(_unless_failed(out))

    def end(self, intake: Intake) -> Iterator[Event]:
        """The last events of a response, and then its error if it has one."""
        yield from _unless_failed(intake.end())
        self._answered, self._retries = self._answered + 1, 0

    def failed(self, failure: Exception) -> tuple[StreamError, float | None]:
        """The typed error, and the seconds to wait before a retry if there is to be one."""
        if isinstance(failure, CALLER_FAULTS):
            raise failure
        error = failure if isinstance(failure, StreamError) else clients.typed_error(failure)
        was_retried = False
        if error is not failure:
            error.__cause__ = failure
            was_retried = clients.is_sdk(self._client) and self._client.max_retries > 0
        has_content = error.partial is not None and any(
            map(_shows_something, error.partial.content)
        )
        is_answered = any(not m.cut for m in self.conversation.responses[self._earlier_responses :])
        asked = error.retry_after if isinstance(error, APIError) else None
        if (
            not error.retryable
            or was_retried
            or has_content
            or is_answered
            or self._retries >= self._max_retries
            or (asked or 0) > _LONGEST_RETRY_AFTER
        ):
            return error, None
        backoff = min(_FIRST_BACKOFF * 2**self._retries, _LONGEST_BACKOFF) * random.uniform(0.75, 1)
        self._retries += 1
        return error, backoff if asked is None else asked

    def tool_for(self, call: ToolCall) -> Tool:
        if call.name not in self._tools:
            raise ToolError(f"There is no tool named {call.name!r}.")
        return self._tools[call.name]

    @contextmanager
    def running(self, call: ToolCall, out: list[Event]) -> Iterator[Callable[[Any], None]]:
        """Run a tool in this block and pass on what it returns. However the block ends, the call
        has a result afterwards, so that it can never run twice."""

        def answer(content: Any, is_error: bool = False) -> None:
            if self._is_open(call):
                out.extend(self.conversation.add_result(call.id, content, is_error=is_error))

        try:
            yield answer
        except ToolError as error:
            answer(str(error) or _TOOL_FAILED, is_error=True)
        except Exception:
            import logging

            logging.getLogger("streamparse").exception("the tool %r failed", call.name)
            answer(_TOOL_FAILED, is_error=True)
        except BaseException:
            answer(_TOOL_STOPPED, is_error=True)
            raise

    def _is_open(self, call: ToolCall) -> bool:
        return self.conversation._calls.get(call.id) is not None


def _shows_something(block: Block) -> bool:
    match block:
        case TextBlock(text="") | ThinkingBlock(thinking=""):
            return False
    return True


def _unless_failed(events: Iterable[Event]) -> Iterator[Event]:
    """`Failed` waits until a retry is ruled out."""
    return (event for event in events if not isinstance(event, Failed))


def retry_notice(error: StreamError, delay: float) -> Notice:
    return Notice("retry", f"{error}; trying again in {delay:.1f} s")
