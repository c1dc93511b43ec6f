"""Copying a response of httpx or httpx2 to a tape while its client reads it."""

import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from ..._transport.httpx_source import CUT_OFF
from .tape import Redact, Tape
from .writer import Writer


def tap(
    response: Any, request: Any, writer: Writer, sent_at: float, redact: Redact | None = None
) -> None:
    """Record a response that is still unread, sync or async. `sent_at` is by `writer.now()`."""
    tape = Tape(
        writer,
        url=str(request.url),
        request_headers=request.headers.multi_items(),
        body=getattr(request, "_content", None),
        status=response.status_code,
        headers=response.headers.items(),
        sent_at=sent_at,
        redact=redact,
        coding="" if response.is_stream_consumed else response.headers.get("content-encoding", ""),
    )
    _Tap(tape).attach(response)


class _Tap:
    """Stands in for one response's stream."""

    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self._stream: Any = None

    def attach(self, response: Any) -> None:
        if response.is_stream_consumed:  # a mock transport's, whose body is in memory
            self._tape.add(response.content)
            self._tape.end("complete")
            return
        self._stream = response.stream
        self._extensions = response.extensions
        response.stream = _stream_class(type(response).__module__.partition(".")[0])(self)

    def chunks(self) -> Iterator[bytes]:
        with self._reading():
            for chunk in self._stream:
                self._tape.add(chunk)
                yield chunk

    async def async_chunks(self) -> AsyncIterator[bytes]:
        with self._reading():
            async for chunk in self._stream:
                self._tape.add(chunk)
                yield chunk

    def close(self) -> Any:
        self._tape.end("closed")
        return self._stream.close()

    def aclose(self) -> Any:
        self._tape.end("closed")
        return self._stream.aclose()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            self._tape.end("closed" if CUT_OFF in self._extensions else "broken")
            raise
        except BaseException:  # cancelled, or dropped without being closed
            self._tape.end("closed")
            raise
        self._tape.end("complete")


@cache
def _stream_class(library: str) -> Any:
    """httpx and httpx2 each accept only subclasses of their own streams."""
    module: Any = sys.modules[library]

    class RecordedStream(module.SyncByteStream, module.AsyncByteStream):  # type: ignore[misc]
        def __init__(self, tap: _Tap) -> None:
            self._tap, self.close, self.aclose = tap, tap.close, tap.aclose

        def __iter__(self) -> Iterator[bytes]:
            return self._tap.chunks()

        def __aiter__(self) -> AsyncIterator[bytes]:
            return self._tap.async_chunks()

    return RecordedStream
