"""A cassette as a middleware of aiohttp. Its clients get real responses, on no connection."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection

from .. import _secrets
from .._items import broken_connection
from .._writing.tape import Tape
from .answers import http_head
from .pace import NO_ANSWER
from .player import TIMED_OUT, Answerer, Call, Played, current
from .replay import chunks_when_due


def around_request(send: Any) -> Any:
    """Wraps `ClientSession._request`."""

    async def request(session: Any, method: str, url: Any, **options: Any) -> Any:
        if (cassette := current()) and method.upper() == "POST":
            theirs = options.get("middlewares")
            theirs = session._middlewares if theirs is None else theirs  # noqa: SLF001
            timeout = options.get("timeout", session.timeout)
            if isinstance(timeout, aiohttp.ClientTimeout):
                timeout = timeout.sock_read or timeout.total
            # With none, the caller may have a clock of its own, as a turn has.
            timeout = timeout if isinstance(timeout, (int, float)) else math.inf
            options["middlewares"] = (*(theirs or ()), partial(_answer, cassette, timeout))
        return await send(session, method, url, **options)

    return request


async def _answer(cassette: Answerer, timeout: float, request: Any, handler: Any) -> Any:
    url = str(request.url)
    if not (request.body and _secrets.is_recorded_call(request.method, url, None)):
        return await handler(request)
    sent = await request.body.as_bytes()
    headers = [(name.lower(), value) for name, value in request.headers.items()]
    call = Call(url, headers, _secrets.read_request(sent), timeout)
    if not call.is_for_claude(request.method):
        return await handler(request)
    answer = cassette.answer(call)
    if isinstance(answer, Played):
        return await _replayed(request, answer)
    request.headers["accept-encoding"] = "identity"  # a session may leave the coding on
    sent_at, response = answer.now(), await handler(request)
    if response.status not in range(300, 400):
        tape = Tape(
            answer,
            url=url,
            request_headers=headers,
            body=sent,
            status=response.status,
            headers=response.headers.items(),
            sent_at=sent_at,
            redact=cassette.redact,
        )
        response.content = _Body(_taped(response.content, tape), partial(tape.end, "closed"))
        if response.status != 200:  # `raise_for_status` would leave it unread
            await response.content.fill()
    return response


async def _taped(content: Any, tape: Tape) -> AsyncIterator[bytes]:
    try:
        async for chunk in content.iter_any():
            tape.add(chunk)
            yield chunk
    except Exception:
        tape.end("broken")
        raise
    tape.end("complete")


async def _replayed(request: Any, played: Played) -> Any:
    began, timed = time.monotonic(), played.timed
    await asyncio.sleep(timed.headers_at or 0)
    broken: Exception = aiohttp.ClientPayloadError(str(broken_connection()))
    if played.times_out:
        broken = aiohttp.SocketTimeoutError(TIMED_OUT)
    if timed.status_code == NO_ANSWER:
        raise broken
    loop = asyncio.get_running_loop()
    protocol = ResponseHandler(loop)
    protocol.connection_made(_Nowhere())
    protocol.set_response_params()
    connection = Connection(request.session.connector, request.connection_key, protocol, loop)
    response = await request.send(connection)
    headers = _secrets.clean_headers(timed.headers.items()).items()
    protocol.data_received(http_head(timed.status_code, headers) + b"0\r\n\r\n")
    protocol.force_close()  # which keeps it out of the pool
    await response.start(connection)
    response.content = _Body(chunks_when_due(timed, began, broken))
    return response


class _Nowhere(asyncio.Transport):
    def write(self, data: Any) -> None: ...
    def close(self) -> None: ...
    def abort(self) -> None: ...
    def is_closing(self) -> bool:
        return False


class _Body(aiohttp.StreamReader):
    """Takes a chunk only when it is read, so that a break never overtakes what came before it."""

    def __init__(
        self, chunks: AsyncIterator[bytes], on_close: Callable[[], None] = lambda: None
    ) -> None:
        loop = asyncio.get_running_loop()
        super().__init__(ResponseHandler(loop), 2**40, loop=loop)
        self._chunks, self._on_close = chunks, on_close

    async def fill(self) -> None:
        while not self.is_eof():
            await self._wait("fill")

    def set_exception(self, *error: Any) -> None:
        self._on_close()
        super().set_exception(*error)

    async def _wait(self, func_name: str) -> None:
        try:
            chunk = await anext(self._chunks, None)
        except BaseException as error:  # the chunks are over, which must not pass for their end
            self.set_exception(error if isinstance(error, Exception) else broken_connection())
            raise
        if chunk is None:
            self.feed_eof()
        else:
            self.feed_data(chunk)
