"""Reading a request's JSON in bounded memory.

Clients send the whole chat each time, files included, and only its end is used. So a body that is
too large to hold loses its oldest messages as it arrives.
"""

import re
from collections import deque

from starlette.requests import ClientDisconnect, Request

from .._model.limits import MIB
from ._asks import Refused

_MOST_KEPT = 32 * MIB  # the API takes no more
_MOST_READ = 1024 * MIB  # about the longest string that a browser can build
_PIECE = 64 * 1024

_TO_A_QUOTE_OR_BRACKET = re.compile(rb'[^"\[\]{}]*')
_TO_THE_STRINGS_END = re.compile(rb'[^"\\]*(?:\\.[^"\\]*)*', re.DOTALL)
_MESSAGES_KEY = re.compile(rb'"messages"\s*:\s*\Z')


async def read_body(request: Request) -> bytes:
    require_json(request)
    declared = request.headers.get("content-length", "")
    size = float(declared) if declared.isdecimal() else None
    if size and size > _MOST_READ:
        raise _too_large("request", _MOST_READ)
    body, received = Trimmer(_MOST_KEPT), 0
    try:
        async for data in request.stream():
            if (received := received + len(data)) > _MOST_READ:
                raise _too_large("request", _MOST_READ)
            body.add(data, will_fit=size is not None and max(size, received) <= _MOST_KEPT)
    except ClientDisconnect:
        raise Refused(400, "The request ended early.") from None
    return body.finish()


def require_json(request: Request) -> None:
    """A browser lets another site send this type only if the application's CORS allows it."""
    media_type = request.headers.get("content-type", "").partition(";")[0]
    if media_type.strip().lower() != "application/json":
        raise Refused(415, "The request's content-type must be application/json.")


def _too_large(what: str, limit: int) -> Refused:
    return Refused(413, f"The {what} is larger than {limit // MIB} MB.")


class Trimmer:
    """Keeps a JSON object, less as many of its first `messages` as do not fit in `limit` bytes.

    It follows only strings and brackets. Whether the rest is JSON is for the decoder to say.
    Positions count from the start of all that was added.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._opening = b""
        """All before the first message, once that has begun."""
        self._rest, self._rest_at = bytearray(), 0
        self._starts = deque[int]()
        """Where later messages begin. One in each piece is enough."""
        self._is_cut = False
        """Whether `_rest` begins inside a message, which was too large by itself."""
        self._scanned = self._depth = 0
        self._is_in_string = self._is_in_messages = False

    def add(self, data: bytes, will_fit: bool = False) -> None:
        """With `will_fit`, the scan is put off, and most likely never needed."""
        self._rest += data
        end = self._rest_at + len(self._rest)
        for piece_end in () if will_fit else range(self._scanned + _PIECE, end + _PIECE, _PIECE):
            self._scan(min(piece_end, end))
            self._trim()

    def finish(self) -> bytes:
        if self._is_cut:
            raise _too_large("message", self._limit)
        return self._opening + self._rest

    def _scan(self, until: int) -> None:
        data, latest = self._rest, None
        at, end = self._scanned - self._rest_at, until - self._rest_at
        first = None
        while True:
            pattern = _TO_THE_STRINGS_END if self._is_in_string else _TO_A_QUOTE_OR_BRACKET
            at = pattern.match(data, at, end).end()  # type: ignore[union-attr]
            if at == end or (mark := chr(data[at])) == "\\":  # half an escape waits for the rest
                break
            if mark == '"':
                self._is_in_string = not self._is_in_string
            elif mark in "]}":
                self._depth -= 1
            else:
                self._depth += 1
                if self._depth == 2:
                    has_key = _MESSAGES_KEY.search(data, max(at - 100, 0), at)
                    self._is_in_messages = mark == "[" and bool(has_key) and not self._opening
                elif self._depth == 3 and self._is_in_messages:
                    first, latest = first or at, self._rest_at + at
            at += 1
        self._scanned = self._rest_at + at
        if first and not self._opening:
            self._opening = bytes(data[:first])
            self._drop_until(first)
        if latest:
            self._starts.append(latest)

    def _trim(self) -> None:
        while self._is_cut or len(self._opening) + self._scanned - self._rest_at > self._limit:
            if self._starts:
                self._drop_until(self._starts.popleft())
                self._is_cut = False
            elif self._opening and self._is_in_messages and self._depth > 1:
                self._drop_until(self._scanned)  # another message may follow it yet
                self._is_cut = True
                return
            else:
                raise _too_large("message", self._limit)

    def _drop_until(self, position: int) -> None:
        del self._rest[: position - self._rest_at]
        self._rest_at = position
