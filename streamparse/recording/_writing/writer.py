"""Writing a recording, line by line."""

import os
import threading
from collections.abc import Iterable
from itertools import count

import msgspec

from .._format import FORMAT, PROMPT, VERSION, Line, Request
from .._items import Chunks, ClientResult, End, Head, Item, Prompt, Remark


class Writer:
    """Writes each line with one unbuffered write, so that a killed process loses nothing."""

    def __init__(self, path: str | os.PathLike[str], overwrite: bool) -> None:
        try:
            self._file = open(  # noqa: SIM115 (it lives as long as the writer)
                path, "wb" if overwrite else "xb", 0, opener=lambda p, f: os.open(p, f, 0o600)
            )
        except FileExistsError:
            raise FileExistsError(f"{path} exists, and overwriting was not asked for") from None
        self._lock = threading.Lock()
        self._ids = count(1)
        self._put(Line(format=FORMAT, version=VERSION))

    def begin(self, head: Head) -> int:
        id, request = next(self._ids), None
        if head.request or head.url or head.sent_at is not None:
            request = Request(_rounded(head.sent_at), head.url, head.request_headers, head.request)
        at, status = _rounded(head.headers_at), head.status_code
        self._put(
            Line(
                id=id,
                t=at,
                status=status,
                headers=head.headers,
                custom_id=head.custom_id,
                request=request,
            )
        )
        return id

    def chunk(self, id: int, data: bytes, at: float | None) -> None:
        try:
            self._put(Line(id=id, t=_rounded(at), text=data.decode()))
        except UnicodeDecodeError:
            self._put(Line(id=id, t=_rounded(at), base64=data))

    def end(self, id: int, end: End) -> None:
        self._put(Line(id=id, t=_rounded(end.at), end=end.ending))

    def write(self, items: Iterable[Item]) -> None:
        id = 0
        for item in items:
            match item:
                case Head():
                    id = self.begin(item)
                case Chunks():
                    for chunk in item.each():
                        self.chunk(id, *chunk)
                case End():
                    self.end(id, item)
                case ClientResult():
                    self._put(Line(t=_rounded(item.at), result=item.block))
                case Prompt():
                    self._put(Line(t=_rounded(item.at), notice=PROMPT, detail=item.text))
                case Remark():
                    self._put(Line(notice=item.code, detail=item.detail))

    def close(self) -> None:
        with self._lock:
            self._file.close()

    def _put(self, line: Line) -> None:
        data = msgspec.json.encode(line) + b"\n"
        with self._lock:
            while data and not self._file.closed:
                data = data[self._file.write(data) :]


def _rounded(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds, 6)
