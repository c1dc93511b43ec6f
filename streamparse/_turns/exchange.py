"""One request and its response, between the reader that waits for it and the driver.

The reader is a thread or a task of its own, so nothing that the network does can hold up a Stop.
It queues bytes, which are parsed only when the consumer has asked for an event.
"""

from collections import deque
from collections.abc import Callable

from .._model.wire import JSONObject
from .._transport.clients import Client
from .._transport.source import Source
from .halt import Halt
from .signals import AsyncSignal, Signal, ThreadSignal

_READ_AHEAD = 256 * 1024
_CHUNK_OVERHEAD = 64


class Exchange:
    """Each attribute has one writer, so it needs no lock."""

    def __init__(
        self, client: Client, news: Signal, shortcut: Callable[["Exchange", bytes], bool]
    ) -> None:
        """`shortcut` is offered each chunk that is next in line, and says if it has taken it."""
        self.source: Source | None = None
        """Set once the headers have come."""
        self.failure: BaseException | None = None
        self.is_closed = False
        """Set last of all, when the client has the connection back or has closed it."""
        self.halt = Halt()
        self._client, self._news, self._shortcut = client, news, shortcut
        self._room: Signal | None = None
        self._chunks: deque[bytes] = deque()
        self._received = self._taken = 0

    @property
    def has_news(self) -> bool:
        return bool(self._chunks) or self.is_closed

    def take(self) -> list[bytes]:
        """The chunks that have come since the last call."""
        self._taken, chunks = self._received, self._chunks
        if self._room is not None:
            self._room.set()
        return [chunks.popleft() for _ in range(len(chunks))]

    def read(self, request: JSONObject) -> None:
        room = ThreadSignal()
        try:
            if self.halt.is_set:
                return
            with self._client.send(request) as response:
                source = self._open(response)
                with self.halt.calling(source.cut_off), self.halt.calling(room.set):
                    for chunk in source.chunks():
                        if self._hand_over(chunk) > _READ_AHEAD:
                            while self._must_wait_for(room):
                                room.wait()
                        if self.halt.is_set:
                            break
        except BaseException as failure:
            self.failure = failure
        finally:
            self._close()

    async def async_read(self, request: JSONObject, room: AsyncSignal) -> None:
        try:
            if self.halt.is_set:
                return
            async with self._client.send(request) as response:
                source = self._open(response)
                try:
                    async for chunk in source.async_chunks():
                        if self._hand_over(chunk) > _READ_AHEAD:
                            while self._must_wait_for(room):
                                await room.wait()
                        if self.halt.is_set:
                            break
                    else:
                        await source.async_release()
                finally:
                    await source.unwind()
        except BaseException as failure:
            self.failure = failure
        finally:
            self._close()

    def _open(self, response: object) -> Source:
        self.source = source = self._client.source_of(response)
        self._news.set()
        return source

    def _hand_over(self, chunk: bytes) -> int:
        """Returns how far the reader is ahead."""
        chunks = self._chunks
        if chunks or self.halt.is_set or not self._shortcut(self, chunk):
            chunks.append(chunk)
            self._received += len(chunk) + _CHUNK_OVERHEAD
            self._news.set()
        return self._received - self._taken

    def _must_wait_for(self, room: Signal) -> bool:
        self._room = room  # before looking again, so that a `take` in between is not missed
        return self._received - self._taken > _READ_AHEAD and not self.halt.is_set

    def _close(self) -> None:
        self.is_closed = True
        self._news.set()
