"""Sources with no HTTP around them: bytes, chunks, files, and boto3's responses."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from functools import partial
from os import PathLike
from typing import Any

from . import bedrock
from .source import READ_SIZE, Source


class PlainSource(Source):
    def __init__(self, given: Any) -> None:
        super().__init__(200, {})
        self._given = given

    def chunks(self) -> Iterable[bytes]:
        given = self._given
        if isinstance(given, (bytes, bytearray, memoryview)):
            return _slices(given)
        if bedrock.is_boto_stream(body := given.get("body") if isinstance(given, dict) else given):
            return bedrock.boto_chunks(body)
        if read := getattr(given, "read1", None) or getattr(given, "read", None):
            return iter(partial(read, READ_SIZE), b"")  # read1 does not wait for a full buffer
        is_message = isinstance(given, dict) or hasattr(given, "model_dump")
        if isinstance(given, Iterable) and not (is_message or isinstance(given, str)):
            return given
        hints = {
            "give a decoded message to Parser.feed_event": is_message,
            "read a path with streamparse.recording.events": isinstance(given, str | PathLike),
            "use aparse": isinstance(given, AsyncIterable),
            "enter it with `with` first": hasattr(given, "__enter__")
            or hasattr(given, "__aenter__"),
        }
        hint = next((f": {text}" for text, fits in hints.items() if fits), "")
        expected = "bytes, chunks, a binary file or a response"
        raise TypeError(f"a source is {expected}, not {type(given).__name__}{hint}")

    def async_chunks(self) -> AsyncIterable[bytes]:
        if isinstance(self._given, AsyncIterable):
            return self._given
        return _AsAsync(iter(self.chunks()))


def _slices(data: bytes | bytearray | memoryview) -> Iterator[bytes]:
    for start in range(0, len(data), READ_SIZE):
        yield bytes(data[start : start + READ_SIZE])


class _AsAsync(AsyncIterator[bytes]):
    """No async generator, since one of those would have to be closed."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks

    async def __anext__(self) -> bytes:
        for chunk in self._chunks:
            return chunk
        raise StopAsyncIteration
