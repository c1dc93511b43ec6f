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
from .options import Options

_DEFAULT_LIMITS = Limits()


class Parser:
    """Turns the responses of one conversation into events, and pairs calls with results.

    `history` is a request's `messages`: the calls that it leaves unanswered start out pending.
    With `fields`, tool inputs are also reported value by value while they arrive. With `strict`,
    whatever would be a `Notice` is a `ProtocolError`.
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
        """For streamparse's own readers. It may change in any release."""
        if history:
            self.assembler.calls.load(plain_history(history))

    @property
    def pending(self) -> list[ToolCall]:
        """The open calls, oldest first."""
        return self.assembler.calls.pending

    @property
    def calls_to_run(self) -> list[ToolCall]:
        """The open client calls that are safe to run."""
        return self.assembler.calls.to_run

    @property
    def message(self) -> Message | None:
        """A snapshot of the message so far. Between bodies, the last one's message."""
        return self.assembler.message

    def feed(self, chunk: bytes | bytearray | memoryview) -> list[Event]:
        """The events that `chunk` completes. Bad input never raises: it ends them with `Failed`."""
        return self.assembler.response.feed(chunk)

    def feed_event(self, payload: Any) -> list[Event]:
        """The same for an event that is already decoded, or a whole non-streamed message."""
        return self.assembler.response.feed_event(payload)

    def fail(self, error: StreamError) -> list[Event]:
        """Fail this body for a cause that its bytes do not show, such as an HTTP status."""
        if not isinstance(error, StreamError):
            raise TypeError(f"the error must be a StreamError, not {type(error).__name__}")
        return self.assembler.response.fail(error)

    def finish(self, broken_by: BaseException | None = None) -> list[Event]:
        """The body has ended; raise if it failed or was cut. The next body may follow.

        `broken_by` is the exception that ended it, if the connection broke.
        """
        return self.assembler.finish(broken_by)

    def abort(self) -> list[Event]:
        """Give up this body, as a Stop button does: a failure's clean-up, without raising."""
        return self.assembler.abort()

    def add_result(
        self, tool_use_id: str, content: Any, *, is_error: bool = False, status: str | None = None
    ) -> list[Event]:
        """Give a client call its result: a string or blocks. `status="running"` keeps it open."""
        return [self.assembler.add_result(tool_use_id, content, is_error, status)]


def _in_whole_numbers(limits: Limits) -> Limits:
    """Compiled code takes no float for an int, but `1e6` and `math.inf` are natural limits."""
    names = Limits.__struct_fields__
    return Limits(**{name: int(min(getattr(limits, name), sys.maxsize)) for name in names})
