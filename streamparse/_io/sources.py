"""Getting at the bytes of whatever was passed as a source, without importing its library."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from functools import partial
from os import PathLike
from typing import Any

from . import bedrock

READ_SIZE = 64 * 1024


class Source:
    def __init__(self, given: Any) -> None:
        self._given = given
        self.response = response = _http_response(given)
        """The httpx or httpx2 response, if the source is or wraps one."""
        self.codings: list[str] = []
        self.is_raw = False
        """Whether to read past httpx's decoding, which costs a third as much as parsing does and
        inflates each chunk whole, however large it gets."""
        if response is not None and not (response.is_stream_consumed or response.is_closed):
            # Looking up an absent header in httpx costs as much as parsing several events.
            values = [v for name, v in response.headers.raw if name.lower() == b"content-encoding"]
            named = b",".join(values).decode("latin-1").lower().replace(",", " ").split()
            codings = [name for name in named if name != "identity"]
            # Deflate alone may lack its header, which httpx allows for.
            if set(codings) <= {"gzip", "deflate"} and codings != ["deflate"]:
                self.is_raw, self.codings = True, codings

    def chunks(self) -> Iterable[bytes]:
        given = self._given
        if self.response is not None:
            chunks: Iterable[bytes] = self._stream(Iterable, self.response.iter_bytes, "aparse")
            return chunks
        if isinstance(given, (bytes, bytearray, memoryview)):
            return slices(given)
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
        chunks: AsyncIterable[bytes] = self._given
        if self.response is not None:
            chunks = self._stream(AsyncIterable, self.response.aiter_bytes, "parse")
        elif not isinstance(chunks, AsyncIterable):
            chunks = _as_async(self.chunks())
        return chunks

    def _stream(self, protocol: type, decoded: Any, twin: str) -> Any:
        if not self.is_raw:
            return decoded()
        if not isinstance(self.response.stream, protocol):
            raise TypeError(f"this response must be read with {twin}")
        self.response.is_stream_consumed = True  # as `iter_raw` does
        return self.response.stream


def slices(data: bytes | bytearray | memoryview) -> Iterator[bytes]:
    for start in range(0, len(data), READ_SIZE):
        yield bytes(data[start : start + READ_SIZE])


def _http_response(source: Any) -> Any:
    for name in ("http_response", "response"):  # the SDK's responses; `Stream` and `EventSource`
        source = getattr(source, name, source)
    return source if hasattr(source, "iter_raw") and hasattr(source, "status_code") else None


async def _as_async(chunks: Iterable[bytes]) -> AsyncIterator[bytes]:
    for chunk in chunks:
        yield chunk
