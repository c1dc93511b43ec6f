"""What the application has said about its turns, and the store and the client that it asks for."""

import inspect
import os
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from importlib.util import find_spec
from typing import Any, NamedTuple

from .._assembly.options import ParserOptions
from .._conversation.conversation import Conversation
from .._transport.clients.client import API_URL, check_headers
from .._turns.options import Policy, RunOptions
from .._turns.toolbox import Toolbox
from ._stores.store import Store


class Kit(NamedTuple):
    request: Mapping[str, Any]
    tools: Any


class Setup:
    def __init__(self, request: Any, tools: Any, options: Mapping[str, Any]) -> None:
        if unknown := options.keys() - RunOptions.__annotations__:
            raise TypeError(f"Chat has no option {min(unknown)!r}")
        for_parser = ParserOptions.__annotations__
        self.parser_options = {k: v for k, v in options.items() if k in for_parser}
        self.run_options = {k: v for k, v in options.items() if k not in for_parser}
        Policy(**self.run_options)
        self._request, self._tools = request, tools
        if not callable(request):
            Conversation(_check(request), **self.parser_options)
        if not callable(tools):
            Toolbox(tools)  # so that a mistake shows at start-up

    async def for_user(self, user: str) -> Kit:
        return Kit(_check(await resolved(self._request, user)), await resolved(self._tools, user))


async def resolved(given: Any, argument: Any) -> Any:
    """A value, or what a plain or an async function makes of `argument`."""
    value = given(argument) if callable(given) else given
    return await value if inspect.isawaitable(value) else value


def _check(request: Mapping[str, Any]) -> Mapping[str, Any]:
    if request.get("messages"):
        raise ValueError("a Chat's request has no messages: each chat has its own")
    return request


def store_at(place: str | os.PathLike[str]) -> Store:
    place = os.fspath(place)
    if place.startswith(("redis://", "rediss://", "unix://")):
        from ._stores.redis import RedisStore

        return RedisStore(place)
    if "://" in place or not place:
        raise ValueError('store is the path of an SQLite file, ":memory:" or a redis:// URL')
    from ._stores.sqlite import SQLiteStore

    return SQLiteStore(place)


class DefaultClient:
    """The fastest client at hand, set up from the environment."""

    def __init__(self) -> None:
        self._headers = {"x-api-key": os.environ.get("ANTHROPIC_API_KEY", "").strip()}
        if not self._headers["x-api-key"]:
            raise RuntimeError("ANTHROPIC_API_KEY is not set: set it, or give Chat a client")
        check_headers(self._headers)
        self._url = (os.environ.get("ANTHROPIC_BASE_URL") or API_URL).rstrip("/") + "/"

    def open(self) -> AbstractAsyncContextManager[Any]:
        """Each stream needs a connection, so their number has no limit."""
        if find_spec("aiohttp"):
            import aiohttp

            return aiohttp.ClientSession(
                self._url,
                headers=self._headers,
                connector=aiohttp.TCPConnector(limit=0),
                cookie_jar=aiohttp.DummyCookieJar(),
                proxy=_proxy_for(self._url),
            )
        import httpx

        limits = httpx.Limits(max_connections=None)
        return httpx.AsyncClient(base_url=self._url, headers=self._headers, limits=limits)


def _proxy_for(url: str) -> str | None:
    """aiohttp's own `trust_env` looks this up in a thread for every request."""
    from urllib.parse import urlsplit
    from urllib.request import getproxies, proxy_bypass

    parts = urlsplit(url)
    return None if proxy_bypass(parts.netloc) else getproxies().get(parts.scheme)
