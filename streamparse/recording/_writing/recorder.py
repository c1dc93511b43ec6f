"""Recording an httpx or httpx2 client, through its event hooks."""

import inspect
import logging
import os
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from types import FrameType
from typing import Any, Self

from ..._transport import detaching
from .. import _secrets
from .._items import Remark
from .tap import tap
from .tape import Redact, never_failing
from .writer import Writer

_blocks: ContextVar[tuple["Recorder", ...]] = ContextVar("streamparse.recording", default=())
_log = logging.getLogger("streamparse")


def record(
    client: Any,
    path: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    redact: Redact | None = None,
) -> "Recorder":
    """Write a client's calls to Claude into a file, with their exact chunks and arrival times.

    In `with`, only that block and the tasks that it starts are recorded, so other tasks and
    threads may share the client. Called alone, it records the whole client until `close()`.
    Credentials are not written. A write that fails is logged, and the live stream goes on.

    Args:
        client: An Anthropic SDK, httpx or httpx2 client, sync or async.
        path: The new file, which is best on a local disk. Only its owner may read it.
        overwrite: Whether to replace a file that exists.
        redact: A function that gets a copy of each request before it is written, and edits it or
            returns another.

    Raises:
        FileExistsError: The file exists, and `overwrite` is False.
        TypeError: The client is of another kind.

    Example::

        with recording.record(client, "turn.jsonl"):
            client.messages.create(**request)
    """
    return Recorder(client, path, overwrite, redact)


class Recorder:
    """A recording in progress, as `record` returns it. Use it in `with`, or call `close`."""

    def __init__(
        self, client: Any, path: str | os.PathLike[str], overwrite: bool, redact: Redact | None
    ) -> None:
        self._client = getattr(client, "_client", client)  # the SDK keeps its httpx2 client there
        if not hasattr(self._client, "event_hooks"):
            raise TypeError(f"a client is the SDK's or httpx's, not {type(client).__name__}")
        self._writer = Writer(path, overwrite)
        self._path, self._redact, self._is_open = path, redact, True
        self._sent_at = f"streamparse.sent_at.{id(self)}"  # each recorder has its own clock
        self._unanswered: list[float] = []
        """When each request was sent that has had no response. No hook tells of a failure."""
        self._block: FrameType | None = None
        self._hooks: dict[str, Any] = {"request": self._on_request, "response": self._on_response}
        if hasattr(self._client, "aclose"):
            self._hooks = {name: _as_coroutine(hook) for name, hook in self._hooks.items()}
        # New lists, since other tasks may be going through the old ones. Ours comes first, before
        # a hook that reads the body or raises for the status.
        hooks = self._client.event_hooks
        self._client.event_hooks = {
            name: [ours, *hooks[name]] for name, ours in self._hooks.items()
        }

    def __enter__(self) -> Self:
        here = inspect.currentframe()
        self._block = here and here.f_back
        _blocks.set((*_blocks.get(), self))
        detaching.carriers.add(self._carry_scope)
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        _blocks.set(tuple(recorder for recorder in _blocks.get() if recorder is not self))
        detaching.carriers.discard(self._carry_scope)
        # Where warnings are errors, one would hide the exception that is on its way.
        self._close(_log.warning if failure else _warn)

    def close(self) -> None:
        """Stop recording, and close the file. The client and its open responses go on working.

        If nothing was recorded, this gives a `UserWarning`. A block that ends in an exception logs
        it instead.
        """
        self._close(_warn)

    def _close(self, say: Callable[[str], None]) -> None:
        self._client.event_hooks = {
            name: [hook for hook in hooks if hook is not self._hooks.get(name)]
            for name, hooks in self._client.event_hooks.items()
        }
        unanswered, self._unanswered = self._unanswered, []
        with never_failing():
            details = (f"the request sent at {at:.3f} s got no response" for at in unanswered)
            self._writer.write(Remark("no_response", detail) for detail in details)
        self._writer.close()
        was_open, self._is_open = self._is_open, False
        if was_open and not self._writer.responses:
            say(
                f"nothing was recorded in {self._path}: this client got no response from the "
                "Messages API"
                + " in this block, which leaves out other threads"
                * (self._block is not None)
            )

    def _is_in_scope(self) -> bool:
        if self._block is None or self in _blocks.get():
            return True
        # Web frameworks run each step of a generator in a new context, but its frame stays.
        stack = traceback.walk_stack(inspect.currentframe())
        return any(frame is self._block for frame, _ in stack)

    def _carry_scope(self) -> None:
        if self._is_in_scope():
            _blocks.set((*_blocks.get(), self))

    def _on_request(self, request: Any) -> None:
        request.extensions[self._sent_at] = sent_at = self._writer.now()
        if self._is_in_scope() and _secrets.is_messages_call(str(request.url), None):
            self._unanswered.append(sent_at)

    def _on_response(self, response: Any) -> None:
        with suppress(ValueError):
            self._unanswered.remove(response.request.extensions.get(self._sent_at))
        if not self._is_in_scope():
            return
        with never_failing():
            request = response.request
            body = _secrets.read_request(getattr(request, "_content", None))
            is_stream = response.headers.get("content-type", "").startswith("text/event-stream")
            if not response.is_redirect and (
                is_stream or _secrets.is_messages_call(str(request.url), body)
            ):
                sent_at = request.extensions.get(self._sent_at, self._writer.now())
                tap(response, request, self._writer, sent_at, self._redact)


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=4)


def _as_coroutine(hook: Callable[[Any], None]) -> Any:
    async def call(argument: Any) -> None:
        hook(argument)

    return call
