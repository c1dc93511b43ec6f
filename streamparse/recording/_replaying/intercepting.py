"""Putting a cassette between every HTTP client and its connection."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from .. import _secrets
from .._writing.tap import tap
from .._writing.writer import Writer
from .on_import import on_import
from .player import Answerer, Played, current, inserted, sending
from .replay import ReplayTransport, async_httpx_response, httpx_call, httpx_response

_LIBRARIES = ("httpx", "httpx2", "aiohttp", "urllib3", "urllib.request")
_lock = threading.Lock()
_patches = ExitStack()
# These call an application in this process, whose own calls are what a cassette is for.
_APP_TRANSPORTS = {"ASGITransport", "WSGITransport", "_TestClientTransport"}


def insert(cassette: Answerer) -> None:
    """The latest one answers."""
    with _lock:
        if not inserted:
            _patches.enter_context(on_import(_LIBRARIES, _patch))
        inserted.append(cassette)


def eject(cassette: Answerer) -> None:
    with _lock:
        inserted.remove(cassette)
        if not inserted:
            _patches.close()


def _patch(library: Any) -> None:
    def wrap(owner: type, name: str, wrapper: Callable[[Any], Any]) -> None:
        _patches.callback(setattr, owner, name, original := getattr(owner, name))
        setattr(owner, name, wrapper(original))

    if library.__name__ == "aiohttp":
        from .aiohttp_door import around_request

        wrap(library.ClientSession, "_request", around_request)
    elif library.__name__ == "urllib3":
        from .blocking_doors import around_urlopen

        wrap(library.HTTPConnectionPool, "urlopen", around_urlopen)
    elif library.__name__ == "urllib.request":
        from .blocking_doors import around_do_open

        wrap(library.AbstractHTTPHandler, "do_open", around_do_open)
    else:
        for client in (library.Client, library.AsyncClient):
            wrap(client, "_transport_for_url", _with_cassette)


def _with_cassette(choose: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def transport_for_url(client: Any, url: Any) -> Any:
        transport, cassette = choose(client, url), current()
        if (
            cassette is None
            or not _secrets.is_recorded_call("POST", str(url), None)
            or isinstance(transport, ReplayTransport)
            or any(kind.__name__ in _APP_TRANSPORTS for kind in type(transport).__mro__)
        ):
            return transport
        return _Transport(transport, cassette)

    return transport_for_url


class _Transport:
    def __init__(self, live: Any, cassette: Answerer) -> None:
        self._live, self._cassette = live, cassette

    def handle_request(self, request: Any) -> Any:
        request.read()
        answer = self._answer(request)
        if isinstance(answer, Played):
            return httpx_response(request, answer)
        with self._recording(request, answer) as keep:
            return keep(self._live.handle_request(request))

    async def handle_async_request(self, request: Any) -> Any:
        await request.aread()
        answer = self._answer(request)
        if isinstance(answer, Played):
            return await async_httpx_response(request, answer)
        with self._recording(request, answer) as keep:
            return keep(await self._live.handle_async_request(request))

    def _answer(self, request: Any) -> Played | Writer | None:
        call = httpx_call(request)
        return self._cassette.answer(call) if call.is_for_claude(request.method) else None

    @contextmanager
    def _recording(self, request: Any, writer: Writer | None) -> Iterator[Callable[[Any], Any]]:
        if writer is None:
            yield lambda response: response
            return
        sent_at = writer.now()

        def keep(response: Any) -> Any:
            if not response.is_redirect:
                tap(response, request, writer, sent_at, self._cassette.redact)
            return response

        with sending():
            yield keep
