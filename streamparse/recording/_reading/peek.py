"""Looking at how a stream begins without losing it, and without waiting for more than that."""

import re
from collections import deque
from collections.abc import Iterable, Iterator

from ..._model.errors import LimitError
from .._items import MOST_HELD, Chunk

_STATUS_LINE = re.compile(rb"HTTP/[0-9.]+ [0-9]{3}[ \w-]*\r?\n")
_HALF_STATUS_LINE = re.compile(rb"H(T(T(P(/[ .\w\r-]*)?)?)?)?\Z")


class Peekable:
    def __init__(self, chunks: Iterable[Chunk]) -> None:
        self._rest = iter(chunks)
        self._held: deque[Chunk] = deque()
        self._size = 0

    def __iter__(self) -> Iterator[Chunk]:
        while self._held:
            yield self._held.popleft()
        yield from self._rest

    def start(self, size: int) -> bytes:
        """The first `size` bytes, or all if there are fewer."""
        while self._size < size and self._pull():
            pass
        return self._joined(size)

    def first_line(self) -> bytes:
        """With its line end, if it has one."""
        size = at = 0
        while at < len(self._held) or self._pull():
            data = self._held[at].data
            if (end := data.find(b"\n")) >= 0:
                return self._joined(size + end + 1)
            size, at = size + len(data), at + 1
        return self._joined(size)

    def everything(self) -> bytes:
        while self._pull():
            pass
        data = self._joined(self._size)
        self.skip(self._size)
        return data

    def until_headers(self) -> Iterator[Chunk]:
        """The chunks before the next HTTP status line, which stays."""
        carried = b""
        while self._held or self._pull():
            data, at = self._held.popleft()
            self._size -= len(data)
            data = carried + data
            if found := _STATUS_LINE.search(data):
                self._held.appendleft(Chunk(data[found.start() :], at))
                self._size += len(data) - found.start()
                yield Chunk(data[: found.start()], at)
                return
            half = _HALF_STATUS_LINE.search(data[-80:])
            carried = half[0] if half else b""
            yield Chunk(data[: len(data) - len(carried)], at)
        yield Chunk(carried)

    def skip(self, size: int) -> None:
        """Drop bytes that have been looked at."""
        self._size -= size
        while size > 0:
            data, at = self._held.popleft()
            if len(data) > size:
                self._held.appendleft(Chunk(data[size:], at))
            size -= len(data)

    def skip_space(self) -> None:
        skipped = 0
        while (self._held or self._pull()) and (space := re.match(rb"\s+", self._held[0].data)):
            self.skip(space.end())
            _check(skipped := skipped + space.end())

    def _pull(self) -> bool:
        chunk = next((chunk for chunk in self._rest if chunk.data), None)
        if chunk:
            self._held.append(chunk)
            self._size += len(chunk.data)
            _check(self._size)
        return chunk is not None

    def _joined(self, size: int) -> bytes:
        parts = []
        for data, _ in self._held:
            if size <= 0:
                break
            parts.append(data[:size])
            size -= len(data)
        return b"".join(parts)


def _check(size: int) -> None:
    if size > MOST_HELD:
        raise LimitError(f"a line or a document in the file is larger than {MOST_HELD:,} bytes")
