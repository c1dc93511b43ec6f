"""Getting at the bytes of whatever was passed as a source, without importing its library."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from functools import partial
from typing import Any, cast

READ_SIZE = 64 * 1024
# httpx inflates each chunk whole, however large it gets, so these are undone piece by piece here.
ZLIB_CODINGS = ("gzip", "x-gzip")


def http_response(source: Any) -> Any:
    """The httpx or httpx2 response that `source` is or wraps, or None."""
    for name in ("http_response", "response"):  # the SDK's responses; `Stream` and `EventSource`
        source = getattr(source, name, source)
    return source if hasattr(source, "iter_raw") and hasattr(source, "status_code") else None


def raw_codings(response: Any) -> list[str] | None:
    """The codings to undo on the response's raw stream, or None to leave decoding to httpx."""
    if response.is_stream_consumed or response.is_closed:
        return None
    named = response.headers.get("content-encoding", "").lower().replace(",", " ").split()
    codings = [coding for coding in named if coding != "identity"]
    return codings if all(coding in ZLIB_CODINGS for coding in codings) else None


def chunks_of(source: Any, response: Any, is_raw: bool) -> Iterable[bytes]:
    if response is not None:
        source = _claim_stream(response, Iterable, "aparse") if is_raw else response.iter_bytes()
        return cast(Iterable[bytes], source)
    if isinstance(source, (bytes, bytearray, memoryview)):
        return _slices(source)
    if read := getattr(source, "read1", None) or getattr(source, "read", None):
        return iter(partial(read, READ_SIZE), b"")  # read1 does not wait for a full buffer
    if isinstance(source, Iterable) and not isinstance(source, (str, dict)):
        return source
    hint = "; use aparse" if isinstance(source, AsyncIterable) else ""
    raise TypeError(
        f"a source is bytes, chunks, a binary file or a response, not {source!r:.60}{hint}"
    )


def async_chunks_of(source: Any, response: Any, is_raw: bool) -> AsyncIterable[bytes]:
    if response is not None:
        source = (
            _claim_stream(response, AsyncIterable, "parse") if is_raw else response.aiter_bytes()
        )
    if isinstance(source, AsyncIterable):
        return source
    return _as_async(chunks_of(source, None, False))


def _claim_stream(response: Any, protocol: type, twin: str) -> Any:
    """Read as httpx's `iter_raw` does, whose re-chunking costs a third as much as parsing."""
    if not isinstance(response.stream, protocol):
        raise TypeError(f"this response must be read with {twin}")
    response.is_stream_consumed = True
    return response.stream


def _slices(data: bytes | bytearray | memoryview) -> Iterator[bytes]:
    for start in range(0, len(data), READ_SIZE):
        yield bytes(data[start : start + READ_SIZE])


async def _as_async(chunks: Iterable[bytes]) -> AsyncIterator[bytes]:
    for chunk in chunks:
        yield chunk
