"""An HTTP server that answers `POST /v1/messages` from recordings."""

import ipaddress
import socket
import time
from collections.abc import Callable
from itertools import count
from typing import Any

import anyio

from ..._model.errors import ERROR_TYPES, error_body
from ..._transport.extras import require
from .. import _secrets
from .._items import Response, broken_connection
from . import answers
from .faults import Faults
from .history import Matcher
from .pace import scheduled
from .replay import chunks_when_due


def serve(
    responses: list[Response],
    *,
    host: str,
    port: int,
    speed: float,
    in_order: bool,
    faults: Faults | None,
    on_ready: Callable[[str], None],
) -> None:
    """Run until interrupted. `on_ready` gets the base URL."""
    uvicorn = require("uvicorn", "serve", "serving")
    require("starlette", "serve", "serving")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family, backlog=2048) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address, port = listener.getsockname()[:2]
        name = f"[{address}]" if ":" in address else address
        # A web page must not read recordings by pointing a name of its own at this address.
        hosts = {name, host, "localhost"} if ipaddress.ip_address(address).is_loopback else None
        app = _app(responses, speed, in_order, faults, hosts)
        on_ready(f"http://{name}:{port}")
        # Breaking a connection on purpose is an error to uvicorn, so it is kept quiet.
        config = uvicorn.Config(
            app, log_level="critical", lifespan="off", timeout_graceful_shutdown=1
        )
        uvicorn.Server(config).run([listener])


def _app(
    responses: list[Response],
    speed: float,
    in_order: bool,
    faults: Faults | None,
    hosts: set[str] | None,
) -> Any:
    from starlette.applications import Starlette
    from starlette.requests import Request
    from starlette.responses import StreamingResponse
    from starlette.routing import Route

    matcher, numbers = Matcher(responses), count()

    def choose(request: Request, sent: bytes) -> Response:
        if (
            hosts
            and request.headers.get("host", "").removesuffix(f":{request.url.port}") not in hosts
        ):
            return _refuse(403, "this server answers only to its own address")
        if (request.method, request.url.path) != ("POST", "/v1/messages"):
            return _refuse(404, "only POST /v1/messages is served")
        if (body := _secrets.read_request(sent)) is None:
            return _refuse(400, "the body is no JSON object")
        if in_order:
            found = responses[number] if (number := next(numbers)) < len(responses) else None
        else:
            found = matcher.response_for(body)
        found = found or answers.ran_out(len(responses))
        return answers.as_asked(found, streamed=bool(body.get("stream")))

    async def answer(request: Request) -> StreamingResponse:
        began = time.monotonic()
        timed = scheduled(choose(request, await request.body()), speed, faults)
        await anyio.sleep(max(began + (timed.headers_at or 0) - time.monotonic(), 0))
        return StreamingResponse(
            chunks_when_due(timed, began, broken_connection()), timed.status_code, timed.headers
        )

    return Starlette(routes=[Route("/{path:path}", answer, methods=["GET", "POST"])])


def _refuse(status: int, text: str) -> Response:
    return answers.http_error(status, error_body(ERROR_TYPES[status], f"streamparse: {text}"))
