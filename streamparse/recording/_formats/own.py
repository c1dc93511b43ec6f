"""streamparse's own recordings. Every release must open what earlier releases wrote."""

import os
import threading
from collections.abc import Iterable, Iterator
from itertools import count

import msgspec
from msgspec import Struct

from ..._model.wire import JSONObject
from .._items import (
    Chunks,
    ClientResult,
    End,
    Ending,
    FileFormatError,
    Head,
    Item,
    Remark,
)
from .._lines import Lines

FORMAT = "streamparse.recording"
VERSION = 1


class _Request(Struct, omit_defaults=True):
    t: float | None = None
    url: str | None = None
    headers: dict[str, str] = {}
    body: JSONObject | None = None


class _Line(Struct, omit_defaults=True, gc=False):
    """Which keys a line has says what it is."""

    format: str | None = None
    version: int | None = None
    id: int | None = None
    t: float | None = None
    status: int | None = None
    headers: dict[str, str] | None = None
    custom_id: str | None = None
    request: _Request | None = None
    text: str | None = None
    base64: bytes | None = None
    end: Ending | None = None
    result: JSONObject | None = None
    notice: str | None = None
    detail: str | None = None


_decoder = msgspec.json.Decoder(_Line)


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
        self._put(_Line(format=FORMAT, version=VERSION))

    def begin(self, head: Head) -> int:
        id, request = next(self._ids), None
        if head.request or head.url or head.sent_at is not None:
            request = _Request(_rounded(head.sent_at), head.url, head.request_headers, head.request)
        at, status = _rounded(head.headers_at), head.status_code
        self._put(
            _Line(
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
            self._put(_Line(id=id, t=_rounded(at), text=data.decode()))
        except UnicodeDecodeError:
            self._put(_Line(id=id, t=_rounded(at), base64=data))

    def end(self, id: int, end: End) -> None:
        self._put(_Line(id=id, t=_rounded(end.at), end=end.ending))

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
                    self._put(_Line(t=_rounded(item.at), result=item.block))
                case Remark():
                    self._put(_Line(notice=item.code, detail=item.detail))

    def close(self) -> None:
        with self._lock:
            self._file.close()

    def _put(self, line: _Line) -> None:
        data = msgspec.json.encode(line) + b"\n"
        with self._lock:
            while data and not self._file.closed:
                data = data[self._file.write(data) :]


def is_recording(first: JSONObject) -> bool:
    return first.get("format") == FORMAT


def check_version(version: object) -> None:
    if version != VERSION:
        known = f"this release reads up to {VERSION}: upgrade streamparse"
        raise FileFormatError(f"the recording has version {version}, and {known}")


def read(batches: Iterable[Lines]) -> Iterator[Item]:
    """Responses come in the order they began. One that overlaps an earlier one waits for it."""
    waiting: dict[int | None, list[Item]] = {}
    for batch in batches:
        try:
            for line in _decode(batch):
                items = waiting.get(line.id)
                if line.text is not None and items is not None:
                    _add_chunk(items, line.text.encode(), line.t)
                else:
                    yield from _apply(line, waiting)
        except FileFormatError:
            yield from _release(waiting, every=True)
            raise
        yield from _release(waiting)
    yield from _release(waiting, every=True)


def _decode(batch: Lines) -> Iterable[_Line]:
    try:
        return _decoder.decode_lines(batch.data)
    except (ValueError, RecursionError):
        return _decode_one_by_one(batch)  # to give the good lines, and name the bad one


def _decode_one_by_one(batch: Lines) -> Iterator[_Line]:
    for number, text in batch.numbered():
        try:
            yield _decoder.decode(text)
        except (ValueError, RecursionError) as error:
            if not batch.is_unterminated:  # else the recorder was killed in mid-line
                raise FileFormatError(
                    f"line {number} of the recording is damaged: {error}"
                ) from None


def _add_chunk(items: list[Item], data: bytes, at: float | None) -> None:
    last = items[-1] if items else None
    if type(last) is Chunks and last.times is not None and at is not None:
        last.pieces.append(data)
        last.times.append(at)
    elif type(last) is not End:
        items.append(Chunks.one(data, at))


def _apply(line: _Line, waiting: dict[int | None, list[Item]]) -> Iterator[Item]:
    if line.format is not None:
        check_version(line.version)
        yield from _release(waiting, every=True)  # recordings may be concatenated
    elif line.result is not None or line.notice is not None:
        yield from _release(waiting)
        yield (
            Remark(line.notice, line.detail or "")
            if line.notice
            else ClientResult(line.result or {}, line.t)
        )
    elif line.status is not None and line.id not in waiting:
        request = line.request or _Request()
        head = Head(
            status_code=line.status,
            headers=line.headers or {},
            request=request.body,
            url=request.url,
            request_headers=request.headers,
            custom_id=line.custom_id,
            sent_at=request.t,
            headers_at=line.t,
        )
        waiting[line.id] = [head]
    elif line.id not in waiting or line.status is not None:
        raise FileFormatError(f"the recording's lines for response {line.id} are out of order")
    elif line.base64 is not None:
        _add_chunk(waiting[line.id], line.base64, line.t)
    elif line.end is not None and not _has_ended(waiting[line.id]):
        waiting[line.id].append(End(line.end, line.t))


def _release(waiting: dict[int | None, list[Item]], every: bool = False) -> Iterator[Item]:
    while waiting:
        id, items = next(iter(waiting.items()))
        if every and not _has_ended(items):
            items.append(End("unknown"))
        yield from items
        if not _has_ended(items):
            items.clear()
            return
        del waiting[id]


def _has_ended(items: list[Item]) -> bool:
    return bool(items) and type(items[-1]) is End


def _rounded(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds, 6)
