"""streamparse's own recordings."""

from collections.abc import Iterable, Iterator

import msgspec

from ...._model.wire import JSONObject
from ..._format import FORMAT, PROMPT, VERSION, Line, Request
from ..._items import (
    Chunks,
    ClientResult,
    End,
    FileFormatError,
    Head,
    Item,
    Prompt,
    Remark,
)
from ..lines import Lines

_decoder = msgspec.json.Decoder(Line)


def is_recording(first: JSONObject) -> bool:
    return first.get("format") == FORMAT


def check_version(version: object) -> None:
    if version != VERSION:
        known = f"this release reads up to {VERSION}: upgrade streamparse"
        raise FileFormatError(f"the recording has version {version!r}, and {known}")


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


def _decode(batch: Lines) -> Iterable[Line]:
    try:
        return _decoder.decode_lines(batch.data)
    except (ValueError, RecursionError):
        return _decode_one_by_one(batch)  # to give the good lines, and name the bad one


def _decode_one_by_one(batch: Lines) -> Iterator[Line]:
    for number, text in batch.numbered():
        try:
            yield _decoder.decode(text)
        except (ValueError, RecursionError) as error:
            if not batch.is_unterminated:
                raise FileFormatError(
                    f"line {number} of the recording is damaged: {error}"
                ) from None
            # The recorder was killed in mid-line.
            yield Line(notice="stray_line", detail=f"skipped line {number}, which is unfinished")


def _add_chunk(items: list[Item], data: bytes, at: float | None) -> None:
    last = items[-1] if items else None
    if type(last) is Chunks and last.times is not None and at is not None:
        last.pieces.append(data)
        last.times.append(at)
    elif type(last) is not End:
        items.append(Chunks.one(data, at))


def _apply(line: Line, waiting: dict[int | None, list[Item]]) -> Iterator[Item]:
    if line.format is not None:
        check_version(line.version)
        yield from _release(waiting, every=True)  # recordings may be concatenated
    elif line.result is not None or line.notice is not None:
        yield from _release(waiting)
        if line.notice == PROMPT:
            yield Prompt(line.detail or "", line.t)
        elif line.notice:
            yield Remark(line.notice, line.detail or "")
        else:
            yield ClientResult(line.result or {}, line.t)
    elif line.status is not None and line.id not in waiting:
        request = line.request or Request()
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
