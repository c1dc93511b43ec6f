"""One HTTP response that follows a log. When its client leaves, the turn goes on."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from ..ui._ag_ui import AGUIEncoder, AGUITranslator
from ..ui._ai_sdk import AISDKEncoder
from ..ui._chunks import DECISION, DONE, Chunk, Delta, frame
from ._chats import View
from ._log import Cursor
from ._replaying import replayed

# Proxies close a connection that is silent for some tens of seconds.
KEEP_ALIVE_SECONDS = 10.0
_KEEP_ALIVE = b": keep-alive\n\n"


def use_chat_response(view: View) -> Response:
    log = view.log
    opening = list(replayed(log.earlier, [*view.saved, *log.merged()])) if view.is_replay else []
    return Viewer(view, AISDKEncoder.HEADERS, _frames(opening), _frames, DONE)


def ag_ui_response(view: View, thread_id: str, run_id: str) -> Response:
    translator = AGUITranslator(thread_id, run_id, view.log.earlier, replays=view.is_replay)
    return Viewer(view, AGUIEncoder.HEADERS, b"", translator.frames, b"")


def _frames(chunks: list[Chunk]) -> bytes:
    if len(chunks) == 1 and isinstance(chunks[0], Delta):  # as for a viewer that keeps up
        return frame(chunks[0])
    return b"".join([frame(c) for c in chunks if isinstance(c, Delta) or c["type"] != DECISION])


class Viewer(Response):
    def __init__(
        self,
        view: View,
        headers: Mapping[str, str],
        opening: bytes,
        encode: Callable[[list[Chunk]], bytes],
        closing: bytes,
    ) -> None:
        self.status_code, self.background = 200, None
        self.init_headers(headers)
        self._view, self._opening, self._encode, self._closing = view, opening, encode, closing
        self._news: asyncio.Future[None] | None = None
        self._is_keep_alive_due = False
        self.stays_to_the_end = False
        """Whether a request that began a run lasts as long as the run, though its client leaves."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        log, fill = self._view.log, self._view.fill
        self._loop = asyncio.get_running_loop()
        self._timer = self._loop.call_later(KEEP_ALIVE_SECONDS, self._tick)
        leaving = asyncio.create_task(_until_disconnect(receive))
        leaving.add_done_callback(lambda _: self._wake())
        filling = asyncio.create_task(fill()) if fill else None
        log.listeners.append(self._wake)
        try:
            with suppress(OSError):  # how some servers say that the client has left
                await send(
                    {"type": "http.response.start", "status": 200, "headers": self.raw_headers}
                )
                await self._follow(send, leaving)
            while self.stays_to_the_end and self._view.is_new and not log.is_closed:
                self._news = self._loop.create_future()
                await self._news
        finally:
            log.listeners.remove(self._wake)
            for pending in filter(None, [self._timer, leaving, filling]):
                pending.cancel()

    async def _follow(self, send: Send, leaving: asyncio.Task[None]) -> None:
        log, encode, new_future = self._view.log, self._encode, self._loop.create_future
        read, data = Cursor(log).read, self._opening
        while not leaving.done():
            self._news = news = new_future()  # before reading, so that nothing comes unnoticed
            data += encode(read())
            if log.is_closed:
                await send({"type": "http.response.body", "body": data + self._closing})
                return
            if data or self._is_keep_alive_due:
                body, data, self._is_keep_alive_due = data or _KEEP_ALIVE, b"", False
                await send({"type": "http.response.body", "body": body, "more_body": True})
            await news

    def _wake(self) -> None:
        if (news := self._news) is not None and not news.done():
            news.set_result(None)

    def _tick(self) -> None:
        self._timer = self._loop.call_later(KEEP_ALIVE_SECONDS, self._tick)
        self._is_keep_alive_due = True
        self._wake()


async def _until_disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
