"""Recording an httpx or httpx2 client, through its event hooks, and recording a pipe."""

import inspect
import logging
import os
import sys
import time
import traceback
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from functools import cache
from types import FrameType
from typing import Any, Self

from ..._model.wire import JSONObject
from ..._transport import detaching
from ..._transport.httpx_source import CUT_OFF
from .. import _secrets
from .._items import Chunk, End, Ending, Head
from .._reading.loader import read
from .writer import Writer

Redact = Callable[[JSONObject], JSONObject | None]

_blocks: ContextVar[tuple["Recorder", ...]] = ContextVar("streamparse.recording", default=())
_log = logging.getLogger("streamparse")
_SENT_AT = "streamparse.sent_at"


def record(
    client: Any,
    path: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    redact: Redact | None = None,
) -> "Recorder":
    """Record the Messages API calls of an SDK, httpx or httpx2 client, sync or async.

    Called alone, it records the whole client until `close()`. Used in `with`, it records only
    what that block, and the tasks that it starts, send. `redact` may edit or replace the copy
    of each request body that is written.
    """
    return Recorder(client, path, overwrite, redact)


def record_pipe(
    chunks: Iterable[bytes], path: str | os.PathLike[str], overwrite: bool, is_live: bool = True
) -> None:
    """Write down a stream in any format that the loader reads. A live one's clock starts now."""
    began = time.monotonic()
    timed = (Chunk(data, time.monotonic() - began if is_live else None) for data in chunks)
    with closing(Writer(path, overwrite)) as writer:
        writer.write(read(timed, Head(sent_at=0.0 if is_live else None), to_record=True))


class Recorder:
    """What `record` returns."""

    def __init__(
        self, client: Any, path: str | os.PathLike[str], overwrite: bool, redact: Redact | None
    ) -> None:
        self._client = getattr(client, "_client", client)  # the SDK keeps its httpx2 client there
        if not hasattr(self._client, "event_hooks"):
            raise TypeError(f"a client is the SDK's or httpx's, not {type(client).__name__}")
        self._writer = Writer(path, overwrite)
        self._redact = redact
        self._began = time.monotonic()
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

    def __exit__(self, *_: object) -> None:
        _blocks.set(tuple(recorder for recorder in _blocks.get() if recorder is not self))
        detaching.carriers.discard(self._carry_scope)
        self.close()

    def close(self) -> None:
        self._client.event_hooks = {
            name: [hook for hook in hooks if hook is not self._hooks.get(name)]
            for name, hooks in self._client.event_hooks.items()
        }
        self._writer.close()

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
        request.extensions[_SENT_AT] = time.monotonic()

    def _on_response(self, response: Any) -> None:
        if not self._is_in_scope():
            return
        with _never_failing():
            request, arrived = response.request, time.monotonic()
            body = _secrets.read_request(getattr(request, "_content", None))
            is_stream = response.headers.get("content-type", "").startswith("text/event-stream")
            if response.is_redirect or not (
                is_stream or _secrets.is_messages_call(str(request.url), body)
            ):
                return
            secrets = _secrets.RequestSecrets(request.headers.items())
            head = Head(
                status_code=response.status_code,
                headers=_secrets.clean_headers(response.headers.items()),
                request=secrets.clean_request(self._redacted(body)),
                url=_secrets.clean_url(str(request.url)),
                request_headers=_secrets.clean_headers(request.headers.items()),
                sent_at=request.extensions.get(_SENT_AT, arrived) - self._began,
                headers_at=arrived - self._began,
            )
            _Tape(self._writer, head, secrets, self._began).attach(response)

    def _redacted(self, body: JSONObject | None) -> JSONObject | None:
        if body is None or self._redact is None:
            return body
        with _never_failing():
            edited = self._redact(body)
            return body if edited is None else edited
        return None


class _Tape:
    """Stands in for one response's stream, and writes down what passes."""

    def __init__(
        self, writer: Writer, head: Head, secrets: _secrets.RequestSecrets, began: float
    ) -> None:
        self._writer, self._secrets, self._began = writer, secrets, began
        self._id = writer.begin(head)
        self._is_error = head.status_code != 200
        self._error_chunks: list[tuple[bytes, float]] = []
        self._has_ended = False
        self._stream: Any = None
        self._decoded: Any = None

    def attach(self, response: Any) -> None:
        if response.is_stream_consumed:  # a mock transport's, whose body is in memory
            self._add(response.content)
            self._end("complete")
            return
        self._stream = self._decoded = response.stream
        self._extensions = response.extensions
        if "content-encoding" in response.headers:
            # A person should be able to read the file, so the coding is undone before it.
            self._decoded = type(response)(200, headers=response.headers, stream=response.stream)
            del response.headers["content-encoding"]
        response.stream = _stream_class(type(response).__module__.partition(".")[0])(self)

    def chunks(self) -> Iterator[bytes]:
        with self._reading():
            for chunk in getattr(self._decoded, "iter_bytes", self._stream.__iter__)():
                self._add(chunk)
                yield chunk

    async def async_chunks(self) -> AsyncIterator[bytes]:
        with self._reading():
            async for chunk in getattr(self._decoded, "aiter_bytes", self._stream.__aiter__)():
                self._add(chunk)
                yield chunk

    def close(self) -> Any:
        self._end("closed")
        return self._stream.close()

    def aclose(self) -> Any:
        self._end("closed")
        return self._stream.aclose()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            self._end("closed" if CUT_OFF in self._extensions else "broken")
            raise
        except BaseException:  # cancelled, or dropped without being closed
            self._end("closed")
            raise
        self._end("complete")

    def _add(self, chunk: bytes) -> None:
        at = time.monotonic() - self._began
        if self._is_error:  # it is written whole, in case a chunk ends inside a secret
            self._error_chunks.append((chunk, at))
        else:
            self._write(chunk, at)

    def _write(self, chunk: bytes, at: float) -> None:
        try:
            self._writer.chunk(self._id, chunk, at)
        except OSError:
            _log.exception("recording has stopped")
            self._writer.close()

    def _end(self, ending: Ending) -> None:
        if not self._has_ended:
            self._has_ended = True
            if self._error_chunks:
                body = b"".join(chunk for chunk, _ in self._error_chunks)
                self._write(self._secrets.clean_bytes(body), self._error_chunks[0][1])
            with _never_failing():
                self._writer.end(self._id, End(ending, time.monotonic() - self._began))


@cache
def _stream_class(library: str) -> Any:
    """httpx and httpx2 each accept only subclasses of their own streams."""
    module: Any = sys.modules[library]

    class RecordedStream(module.SyncByteStream, module.AsyncByteStream):  # type: ignore[misc]
        def __init__(self, tape: _Tape) -> None:
            self._tape, self.close, self.aclose = tape, tape.close, tape.aclose

        def __iter__(self) -> Iterator[bytes]:
            return self._tape.chunks()

        def __aiter__(self) -> AsyncIterator[bytes]:
            return self._tape.async_chunks()

    return RecordedStream


def _as_coroutine(hook: Callable[[Any], None]) -> Any:
    async def call(argument: Any) -> None:
        hook(argument)

    return call


@contextmanager
def _never_failing() -> Iterator[None]:
    """A full disk or a faulty hook must not cost the live response."""
    try:
        yield
    except Exception:
        _log.exception("something was left out of the recording")
