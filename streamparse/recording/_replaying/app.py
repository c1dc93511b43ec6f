"""The ASGI application of `serve`: one request in, a recorded or a live response out."""

import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

import anyio
import httpx
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from ..._model.errors import ERROR_TYPES, error_body
from ..._model.limits import MIB
from .. import _secrets
from .._items import Response, broken_connection
from . import answers, callers
from .chooser import Chooser
from .pace import scheduled
from .player import Call
from .replay import chunks_when_due
from .shelf import Found
from .striker import Striker
from .upstream import RawHeaders, Upstream

_LARGEST_BODY = 32 * MIB


@dataclass
class App:
    chooser: Chooser
    striker: Striker
    upstream: Upstream | None
    speed: float
    own_name: str
    is_loopback: bool
    log: Callable[[str], None]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        objection = callers.objection(request.headers, self.own_name, self.is_loopback)
        reply = _Reply(request, send, self.log, [] if objection else callers.cors(request.headers))
        if objection:
            return await reply.refuse(403, objection)
        if request.method == "OPTIONS" and "access-control-request-method" in request.headers:
            return await reply.play(Response(status_code=204), "preflight")
        try:
            body = await _body(request)
        except ClientDisconnect:
            return reply.log("the client left")
        if body is None:
            return await reply.refuse(413, "the body is over 32 MB")
        return await self._while_the_client_stays(request, body, reply)

    async def _while_the_client_stays(self, request: Request, body: bytes, reply: "_Reply") -> None:
        async with anyio.create_task_group() as tasks:

            async def until_the_client_leaves() -> None:
                await request.receive()
                tasks.cancel_scope.cancel()

            tasks.start_soon(until_the_client_leaves)
            await self._answer(request, body, reply)
            tasks.cancel_scope.cancel()

    async def _answer(self, request: Request, body: bytes, reply: "_Reply") -> None:
        path, asked = request.scope["path"], _secrets.read_request(body)
        headers = request.headers.items()
        is_call = _secrets.is_recorded_call(request.method, path, None)
        if is_call and self.upstream:  # a gateway has other services behind it too
            is_call = Call(path, headers, asked, None).is_for_claude(request.method)
        if not is_call or asked is None:
            if self.upstream:
                return await reply.relay(self.upstream, body, record=False)
            if is_call:
                return await reply.refuse(400, "the body is no JSON object")
            return await reply.refuse(404, "only POST /v1/messages and count_tokens are served")
        found = self.chooser.take(path, asked, headers, self.striker.awaits)
        if not isinstance(found, Found):
            if self.upstream:
                return await reply.relay(self.upstream, body, record=True)
            return await reply.play(scheduled(found.response, 0), found.explanation)
        number, response = found.number, found.response
        if not number:
            return await reply.play(scheduled(response, self.speed), "a count of tokens")
        if path.rstrip("/").endswith("/messages"):
            response = answers.as_asked(response, streamed=bool(asked.get("stream")))
        fault = self.striker.strike(number)
        note = f"response {number}" + (f", with the fault {fault}" if fault else "")
        return await reply.play(self.striker.timed(response, fault, self.speed, path), note)


class _Reply:
    def __init__(
        self, request: Request, send: Send, log: Callable[[str], None], cors: RawHeaders
    ) -> None:
        self._request, self._send, self._log, self._cors = request, send, log, cors
        self._began = time.monotonic()

    def log(self, note: str) -> None:
        """A query may hold a key, so it is left out."""
        self._log(f"{self._request.method} {self._request.scope['path'][:200]} {note}")

    async def refuse(self, status: int, text: str) -> None:
        body = error_body(ERROR_TYPES.get(status, "api_error"), f"streamparse: {text}")
        await self.play(answers.http_error(status, body), text)

    async def play(self, timed: Response, note: str) -> None:
        self.log(f"{timed.status_code} {note}")
        await anyio.sleep(max(self._began + (timed.headers_at or 0) - time.monotonic(), 0))
        headers = [(name.encode(), value.encode()) for name, value in timed.headers.items()]
        chunks = chunks_when_due(timed, self._began, broken_connection())
        await self._stream(timed.status_code, headers, chunks)
        await self._end()

    async def relay(self, upstream: Upstream, body: bytes, *, record: bool) -> None:
        scope, has_begun = self._request.scope, False
        target = scope["raw_path"] + (scope["query_string"] and b"?" + scope["query_string"])
        if not target.startswith(b"/") or ".." in scope["path"].split("/"):
            return await self.refuse(400, "the path leads outside the upstream's URL")
        exchange = upstream.exchange(scope["method"], target, scope["headers"], body, record=record)
        try:
            async with exchange as (status, headers, chunks):
                has_begun = True
                self.log(f"{status} {'recorded' if record else 'passed on'}")
                await self._stream(status, headers, chunks)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            if has_begun:
                raise  # which breaks the caller's connection too
            # The error's own text may quote a header.
            return await self.refuse(502, f"the upstream did not answer ({type(error).__name__})")
        return await self._end()  # only now, so that the next request finds this one recorded

    async def _stream(self, status: int, headers: RawHeaders, chunks: AsyncIterator[bytes]) -> None:
        headers = [pair for pair in headers if not pair[0].startswith(b"access-control-")]
        start = {"type": "http.response.start", "status": status, "headers": headers + self._cors}
        await self._send(start)
        async for data in chunks:
            await self._send({"type": "http.response.body", "body": data, "more_body": True})

    async def _end(self) -> None:
        await self._send({"type": "http.response.body"})


async def _body(request: Request) -> bytes | None:
    """None as soon as it is known to be too large."""
    if int(request.headers.get("content-length", 0)) > _LARGEST_BODY:
        return None
    body = bytearray()
    async for data in request.stream():
        body += data
        if len(body) > _LARGEST_BODY:
            return None
    return bytes(body)
