"""`Chat`: the routes, who is asking, and what keeps other sites out."""

import asyncio
import gc
import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, Unpack
from uuid import UUID

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Route, Router
from starlette.types import Receive, Scope, Send

from .._decoding import strict_json
from .._turns.options import RunOptions
from .._turns.toolbox import Tools
from ._ag_ui_asks import read_ag_ui
from ._asks import Refused, Say, read_use_chat
from ._body import read_body, require_json
from ._chats import Chats
from ._setup import DefaultClient, Setup, resolved, store_at
from ._shutdown import after_sigterm
from ._stores.store import Key, StoreError
from ._viewer import Viewer, ag_ui_response, use_chat_response

_log = logging.getLogger("streamparse")

_PRIVATE = {"cache-control": "no-store", "x-content-type-options": "nosniff"}

UserId = str | int | UUID | None
_Handler = Callable[[Chats, Request, str], Awaitable[Response]]


class Chat:
    """A chat back end for the AI SDK's `useChat` and for AG-UI clients, as an ASGI application.

    It keeps each user's chats, runs their turns, and lets a page that is reloaded pick up the
    answer where it is. It needs asyncio. The functions that you give it for `request`, `tools` and
    `user` run on the event loop, so make them async if they wait for anything. They may raise
    Starlette's `HTTPException` to refuse a request.

    Example::

        app = Chat(request, tools, store="chats.db", user=who_is_asking)  # uvicorn module:app

    Args:
        request: A Messages API request with no `messages`, or a function from the user's id to
            one. It is never stored, so a changed system prompt reaches old chats.
        tools: The tools, as `arun` takes them, or a function from the user's id to them. `None`
            in place of a tool's function means that the browser answers its calls.
        store: Where the chats are kept: the path of an SQLite file, `":memory:"`, or a `redis://`,
            `rediss://` or `unix://` URL of Redis. Only Redis serves more than one process.
        user: A function from Starlette's request to the id of who is asking. It returns `None`
            for a stranger, who gets a 401.
        client: Any async client that `arun` takes. By default one is made with aiohttp, or else
            httpx, from `ANTHROPIC_API_KEY` and `ANTHROPIC_BASE_URL`.
        path: Where the routes are. The default is where `useChat` looks.
        shutdown_timeout: The seconds that running turns get to finish once the process is asked
            to end. Then they are stopped and saved. The default suits Docker, which kills a
            process after ten seconds.
        **run_options: The options of `arun`. A call that `defer` picks asks the browser for
            approval.

    Raises:
        TypeError: An option is unknown, or `user`, `client` or `tools` is of the wrong kind.
        ValueError: `request` has messages, or `store` is none of the above.
        RuntimeError: There is no `client`, and `ANTHROPIC_API_KEY` is not set.
    """

    def __init__(
        self,
        request: Mapping[str, Any] | Callable[[str], Any],
        tools: Tools | Callable[[str], Any] | None = None,
        *,
        store: str | os.PathLike[str],
        user: Callable[[Request], UserId | Awaitable[UserId]],
        client: Any = None,
        path: str = "/api/chat",
        shutdown_timeout: float = 7.0,
        **run_options: Unpack[RunOptions],
    ) -> None:
        if not callable(user):
            raise TypeError("user is a function from a request to the id of who is asking")
        if client is not None and not hasattr(client, "__aenter__"):
            raise TypeError(f"a Chat needs an async client, not {type(client).__name__}")
        self._setup, self._store = Setup(request, tools, run_options), store_at(store)
        self._user, self._client = user, client or DefaultClient()
        self._path = path = path.rstrip("/")
        self._shutdown_timeout, self._has_lifespan = float(shutdown_timeout), False
        self._chats: Chats | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._opening, self._resources = asyncio.Lock(), AsyncExitStack()
        handlers: list[tuple[str, str, _Handler]] = [
            *(("POST", root, _submit) for root in dict.fromkeys([path or "/", f"{path}/"])),
            *(("GET", root, _list) for root in dict.fromkeys([path or "/", f"{path}/"])),
            ("POST", f"{path}/ag-ui", _submit_ag_ui),
            ("GET", f"{path}/{{id}}", _history),
            ("DELETE", f"{path}/{{id}}", _delete),
            ("GET", f"{path}/{{id}}/stream", _resume),
            ("POST", f"{path}/{{id}}/stop", _stop),
        ]
        self.routes: list[BaseRoute] = [
            Route(route, self._endpoint(handler), methods=[method], include_in_schema=False)
            for method, route, handler in handlers
        ]
        """The routes, to add to those of a Starlette or FastAPI application. See `lifespan`."""
        self._router = Router(self.routes, lifespan=self.lifespan)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._path and (root := scope.get("root_path", "")).endswith(self._path):
            scope = {**scope, "root_path": root.removesuffix(self._path)}  # mounted at its own path
        await self._router(scope, receive, send)

    @asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncIterator[None]:
        """Open the store and the client, and at the end finish the running turns and close both.

        Pass it as an application's `lifespan`, or enter `async with chat.lifespan()` in your own.
        Without it the chat opens at its first request. It also calls `gc.freeze()`, because a full
        collection over all that a program has imported would stall every stream.

        Raises:
            StoreError: The SQLite file cannot be opened, or another `Chat` is using it.
        """
        await self._open()
        self._has_lifespan = True
        gc.freeze()
        try:
            yield
        finally:
            gc.unfreeze()
            await self._resources.aclose()
            self._chats, self._has_lifespan = None, False

    async def _open(self) -> Chats:
        """An application that mounts this one runs no lifespan, so a request may come first."""
        if (loop := asyncio.get_running_loop()) is not self._loop:  # test clients make many loops
            self._loop, self._opening, self._chats = loop, asyncio.Lock(), None
        async with self._opening:
            if self._chats is None:
                async with AsyncExitStack() as resources:
                    client = self._client
                    if isinstance(client, DefaultClient):
                        client = await resources.enter_async_context(client.open())
                    chats = Chats(self._store, client, self._setup)
                    await chats.open()
                    resources.push_async_callback(chats.close, self._shutdown_timeout)
                    resources.enter_context(after_sigterm(self._shutdown_timeout, chats.stop_all))
                    self._chats, self._resources = chats, resources.pop_all()
            return self._chats

    def _endpoint(self, handler: _Handler) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            try:
                user = await resolved(self._user, request)
                if user is None or isinstance(user, bool) or user == "":
                    raise Refused(401, "Please sign in.")
                if not isinstance(user, str | int | UUID):
                    raise TypeError(f"a user's id is a string, not {type(user).__name__}")
                response = await handler(await self._open(), request, str(user))
                if isinstance(response, Viewer):
                    # With no lifespan, a server that shuts down waits only for requests.
                    response.stays_to_the_end = not self._has_lifespan
                return response
            except Refused as refusal:
                return PlainTextResponse(str(refusal), refusal.status, _PRIVATE)
            except HTTPException as refusal:  # from the application's own functions
                return PlainTextResponse(str(refusal.detail), refusal.status_code, refusal.headers)
            except StoreError as error:
                _log.error("%s", error)
                return PlainTextResponse("The chat's store is unavailable.", 503, _PRIVATE)

        return endpoint


async def _submit(chats: Chats, request: Request, user: str) -> Response:
    return use_chat_response(await chats.submit(user, read_use_chat(await read_body(request))))


async def _submit_ag_ui(chats: Chats, request: Request, user: str) -> Response:
    ask, run_id = read_ag_ui(await read_body(request))
    if isinstance(ask, Say):
        ask.run_id = run_id
    return ag_ui_response(await chats.submit(user, ask), ask.chat_id, run_id)


async def _list(chats: Chats, request: Request, user: str) -> Response:
    return _json(await chats.summaries(user))


async def _history(chats: Chats, request: Request, user: str) -> Response:
    return _json(await chats.history(_key(request, user)))


async def _resume(chats: Chats, request: Request, user: str) -> Response:
    view = await chats.resume(_key(request, user))
    return use_chat_response(view) if view else Response(None, 204, _PRIVATE)


async def _stop(chats: Chats, request: Request, user: str) -> Response:
    """It has no body, so it need not be JSON if it is plain that no other site has sent it."""
    headers = request.headers
    origin = headers["origin"].partition("://")[2] if "origin" in headers else headers.get("host")
    is_ours = headers.get("sec-fetch-site") == "same-origin" or origin == headers.get("host")
    if not is_ours or "content-type" in headers:
        require_json(request)
    await chats.stop(_key(request, user))
    return Response(None, 204)


async def _delete(chats: Chats, request: Request, user: str) -> Response:
    await chats.delete(_key(request, user))
    return Response(None, 204)


def _key(request: Request, user: str) -> Key:
    return Key(user, request.path_params["id"])


def _json(value: Any) -> Response:
    return Response(strict_json.encode(value), 200, _PRIVATE, "application/json")
