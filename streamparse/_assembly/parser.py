"""`Parser`: bytes in, events out. It is never compiled, so it is an ordinary class in any build."""

import sys
from collections.abc import Iterable
from typing import Any

from .._model.blocks import ToolCall
from .._model.errors import StreamError
from .._model.events import Event
from .._model.limits import Limits
from .._model.message import Message, plain_history
from .assembler import Assembler
from .options import DEFAULT_OPTIONS, Options

_DEFAULT_LIMITS = DEFAULT_OPTIONS.limits


class Parser:
    """Turns the responses of one conversation into events, and pairs calls with results.

    Give it to `parse`, or call `feed` and `finish` yourself. It does no I/O, and holds only the
    current message and the open calls. The events are the same however the bytes are split.

    Args:
        history: The request's `messages`, as dicts or the SDK's objects. The calls that they leave
            unanswered start out pending.
        fields: Also report each tool's input value by value while it arrives, with `FieldDelta`
            and `FieldDone`.
        strict: Fail with a `ProtocolError` wherever a `Notice` would come.
        limits: How much to accept.

    Example::

        parser = Parser()
        for chunk in chunks:
            show(parser.feed(chunk))
        show(parser.finish())
    """

    def __init__(
        self,
        history: Iterable[Any] = (),
        *,
        fields: bool = False,
        strict: bool = False,
        limits: Limits = _DEFAULT_LIMITS,
    ) -> None:
        if limits is not _DEFAULT_LIMITS:
            limits = _in_whole_numbers(limits)
        self.assembler = Assembler(Options(bool(fields), bool(strict), limits))
        """For streamparse's own readers. It may change in any release.

        :meta private:
        """
        if history:
            self.assembler.calls.load(plain_history(history))

    @property
    def pending(self) -> list[ToolCall]:
        """The calls of any kind that wait for a result, oldest first."""
        return self.assembler.calls.pending

    @property
    def calls_to_run(self) -> list[ToolCall]:
        """The client calls that are safe to run and have no result yet, oldest first."""
        return self.assembler.calls.to_run

    @property
    def message(self) -> Message | None:
        """A snapshot of the message so far, or between responses the last one. None before any."""
        return self.assembler.message

    def feed(self, chunk: bytes | bytearray | memoryview) -> list[Event]:
        """Read the response's next bytes, and return the events that they complete.

        Bad input never raises here. The list then ends with `Failed`, the rest of the response is
        ignored, and `finish` raises the error.

        Raises:
            TypeError: The chunk is not bytes.
        """
        return self.assembler.response.feed(chunk)

    def feed_event(self, payload: Any) -> list[Event]:
        """Like `feed`, for an event that is already decoded, or for a whole message.

        Args:
            payload: A dict or an SDK object, such as what `messages.create()` returns.
        """
        return self.assembler.response.feed_event(payload)

    def fail(self, error: StreamError) -> list[Event]:
        """Fail this response for a cause that its bytes do not show, such as an HTTP status.

        It returns the last events, which end with `Failed`. `finish` then raises `error`.
        """
        if not isinstance(error, StreamError):
            raise TypeError(f"the error must be a StreamError, not {type(error).__name__}")
        return self.assembler.response.fail(error)

    def finish(self, broken_by: BaseException | None = None) -> list[Event]:
        """Say that the response has ended, and get its last events.

        Whether or not this raises, the parser is then ready for the next response.

        Args:
            broken_by: The exception that ended the response, if the connection broke.

        Raises:
            StreamError: The response failed or was cut. `StreamError.events` has its last events.
        """
        return self.assembler.finish(broken_by)

    def abort(self) -> list[Event]:
        """Give up this response, as a Stop button does, and get its last events.

        Open blocks are cut and the response's calls are dropped, as after a failure, but nothing is
        raised. A message that was already whole stays so.
        """
        return self.assembler.abort()

    def add_result(
        self, tool_use_id: str, content: Any, *, is_error: bool = False, status: str | None = None
    ) -> list[Event]:
        """Give a client call its result, which no response carries. Returns its `CallFinished`.

        Args:
            tool_use_id: The call's id.
            content: A string, or a list of content blocks.
            is_error: Whether the tool failed.
            status: `"running"` makes this an interim result, and keeps the call open.

        Raises:
            ValueError: No client call with this id is open, or `is_error` comes with a `status`.
            TypeError: The content is neither a string nor a list.
        """
        return [self.assembler.add_result(tool_use_id, content, is_error, status)]


def _in_whole_numbers(limits: Limits) -> Limits:
    """Compiled code takes no float for an int, but `1e6` and `math.inf` are natural limits."""
    names = Limits.__struct_fields__
    return Limits(**{name: int(min(getattr(limits, name), sys.maxsize)) for name in names})
