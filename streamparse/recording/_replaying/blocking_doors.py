"""A cassette inside urllib3, which carries requests and boto3, and inside urllib.

Both read a real `http.client` response, on no connection, so each raises its own errors.
"""

import io
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from http.client import HTTPResponse
from inspect import signature
from typing import Any

from ..._transport.source import READ_SIZE
from .. import _secrets
from .._items import broken_connection
from .._writing.tape import Tape
from .answers import http_head
from .pace import NO_ANSWER
from .player import TIMED_OUT, Answerer, Call, Played, current, sending
from .replay import sync_chunks_when_due

_FOR_THE_RESPONSE = ("preload_content", "decode_content")
_BYTES = (bytes, bytearray, memoryview)
_FRAMING = ("content-length", "transfer-encoding")


def around_urlopen(send: Any) -> Any:
    """Wraps urllib3's `HTTPConnectionPool.urlopen`."""
    library: Any = sys.modules["urllib3"]

    def urlopen(pool: Any, method: str, url: str, *more: Any, **options: Any) -> Any:
        options |= zip(list(signature(send).parameters)[3:], more, strict=False)
        whole = f"{pool.scheme}://{pool.host}:{pool.port}{url}" if url.startswith("/") else url
        if not ((cassette := current()) and _secrets.is_recorded_call(method, whole, None)):
            return send(pool, method, url, **options)
        body = _whole(given := options.get("body"))
        if not isinstance(given, (*_BYTES, str, type(None))):  # used up, and to be framed as it was
            options |= {"body": [body], "body_pos": None}
        headers = options.get("headers") or pool.headers
        timeout = pool._get_timeout(options.get("timeout", pool.timeout))  # noqa: SLF001
        timeout.start_connect()
        call = _call(whole, headers.items(), body, timeout.read_timeout)
        if not call.is_for_claude(method.upper()):
            return send(pool, method, url, **options)

        def send_live() -> Any:  # one attempt, since each is recorded
            plain = {"preload_content": False, "decode_content": False, "redirect": False}
            return send(pool, method, url, **options | plain | {"retries": once})

        retries = library.Retry.from_int(options.get("retries"), default=pool.retries)
        once = retries.new(status_forcelist=(), respect_retry_after_header=False)
        try:
            raw = _answer(cassette, call, body, send_live)
        except TimeoutError as error:
            raise library.exceptions.ReadTimeoutError(pool, url, str(error)) from None
        response = library.HTTPResponse(
            raw,
            raw.getheaders(),
            raw.status,
            reason=raw.reason,
            original_response=raw,
            **{name: options[name] for name in _FOR_THE_RESPONSE if name in options},
        )
        if not retries.is_retry(method, raw.status, "retry-after" in response.headers):
            return response
        try:
            options["retries"] = retries.increment(method, url, response)
        except library.exceptions.MaxRetryError:
            if retries.raise_on_status:
                raise
            return response
        response.drain_conn()
        options["retries"].sleep(response)
        return urlopen(pool, method, url, **options)

    return urlopen


def around_do_open(send: Any) -> Any:
    """Wraps urllib's `AbstractHTTPHandler.do_open`."""

    def do_open(handler: Any, connection: Any, request: Any, **options: Any) -> Any:
        send_live = partial(send, handler, connection, request, **options)
        method, url = request.get_method(), request.full_url
        if not ((cassette := current()) and _secrets.is_recorded_call(method, url, None)):
            return send_live()
        if not isinstance(body := request.data, bytes):
            request.data = body = _whole(body)
        call = _call(url, request.header_items(), body, request.timeout)
        if not call.is_for_claude(method):
            return send_live()
        response: Any = _answer(cassette, call, body, send_live)
        response.url, response.msg = url, response.reason
        return response

    return do_open


def _whole(body: Any) -> bytes:
    """A body may be text, bytes, a file or an iterable."""
    if isinstance(body, _BYTES):
        return bytes(body)
    if hasattr(body, "read"):
        body = iter(partial(lambda file: file.read(READ_SIZE) or None, body), None)
    return body.encode() if isinstance(body, str) else b"".join(map(_whole, body or ()))


def _call(url: str, headers: Iterable[tuple[Any, Any]], body: bytes, timeout: Any) -> Call:
    def text(value: Any) -> str:
        return value.decode("latin-1") if isinstance(value, bytes) else str(value)

    pairs = [(text(name).lower(), text(value)) for name, value in headers]
    seconds = timeout if isinstance(timeout, (int, float)) else None
    return Call(url, pairs, _secrets.read_request(body), seconds)


def _answer(cassette: Answerer, call: Call, body: bytes, send: Callable[[], Any]) -> HTTPResponse:
    answer = cassette.answer(call)
    if isinstance(answer, Played):
        began, timed = time.monotonic(), answer.timed
        time.sleep(timed.headers_at or 0)
        broken = TimeoutError(TIMED_OUT) if answer.times_out else broken_connection()
        if timed.status_code == NO_ANSWER:
            raise broken
        head = http_head(timed.status_code, _secrets.clean_headers(timed.headers.items()).items())
        return _Wire(head, sync_chunks_when_due(timed, began, broken)).response()
    sent_at = answer.now()
    with sending():
        live = send()
    headers = [(name.lower(), value) for name, value in live.headers.items()]
    tape = None
    if live.status not in range(300, 400):
        tape = Tape(
            answer,
            url=call.url,
            request_headers=call.headers,
            body=body,
            status=live.status,
            headers=headers,
            sent_at=sent_at,
            redact=cassette.redact,
            coding=live.headers.get("content-encoding", ""),
        )
    head = http_head(live.status, [pair for pair in headers if pair[0] not in _FRAMING])

    def close() -> None:
        if tape:
            tape.end("closed")
        live.close()

    chunks = _taped(live, tape)
    if live.status != 200:  # raising for the status would leave it unread
        chunks = iter(list(chunks))
    return _Wire(head, chunks, close).response()


def _taped(live: Any, tape: Tape | None) -> Iterator[bytes]:
    if hasattr(live, "stream"):  # urllib3's
        chunks = live.stream(READ_SIZE, decode_content=False)
    else:
        chunks = iter(partial(live.read1, READ_SIZE), b"")
    try:
        for chunk in chunks:
            if tape:
                tape.add(chunk)
            yield chunk
        if getattr(live, "length", 0):  # `read1` takes an early end for the end
            raise broken_connection()
    except Exception as error:
        if tape:
            tape.end("broken")
        if type(error).__name__ == "ReadTimeoutError":  # the outer response makes it one again
            raise TimeoutError(str(error)) from error
        raise
    if tape:
        tape.end("complete")


class _Wire(io.RawIOBase):
    """Stands for a socket, and takes each chunk only when it is read."""

    def __init__(
        self, head: bytes, chunks: Iterator[bytes], on_close: Callable[[], None] = lambda: None
    ) -> None:
        self._unread, self._pieces = memoryview(head), _chunked(chunks)
        self._on_close = on_close

    def response(self) -> HTTPResponse:
        response = HTTPResponse(self, method="POST")  # type: ignore[arg-type]
        response.begin()
        return response

    def makefile(self, mode: str) -> Any:
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._unread = self._unread or memoryview(next(self._pieces, b""))
        size = min(len(buffer), len(self._unread))
        buffer[:size], self._unread = self._unread[:size], self._unread[size:]
        return size

    def close(self) -> None:
        self._on_close()
        super().close()


def _chunked(chunks: Iterator[bytes]) -> Iterator[bytes]:
    with suppress(ConnectionError):  # with no last chunk, the client finds the body incomplete
        yield from (b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in chunks if chunk)
        yield b"0\r\n\r\n"
