"""Anonymising items. Each is built anew from the parts named here, so nothing else gets through."""

import json
from collections.abc import Iterable, Iterator

from ..._decoding import strict_json
from ..._model.wire import JSONObject
from .._items import Chunk, Chunks, ClientResult, End, Head, Item, Prompt, Remark
from . import vocabulary as known
from .masking import Masker, parts
from .stand_ins import fill


def anonymised(found: Iterable[Item]) -> Iterator[Item]:
    masker, chunks = Masker(), list[Chunk]()
    for item in found:
        match item:
            case Head():
                yield _head(item, masker)
            case Chunks():
                chunks += item.each()
            case End():
                # A body is masked whole, since a chunk may end anywhere.
                body, start = masker.body(b"".join(data for data, _ in chunks)), 0
                for data, at in chunks:
                    yield Chunks.one(body[start : (start := start + len(data))], at)
                chunks.clear()
                yield End(item.ending, item.at)
            case ClientResult():
                yield ClientResult(_object(item.block, masker), item.at)
            case Prompt():
                yield Prompt(fill(item.text), item.at)
            case Remark():
                code = item.code if item.code in known.NOTICES else fill(item.code)
                yield Remark(code, fill(item.detail))


def _head(head: Head, masker: Masker) -> Head:
    start, rest, end = parts(known.URL_PARTS, head.url or "")
    return Head(
        status_code=head.status_code,
        headers=_headers(head.headers, masker),
        request=head.request and _object(head.request, masker),
        url=head.url and start + fill(rest) + end,
        request_headers=_headers(head.request_headers, masker),
        custom_id=head.custom_id and masker.aliases.of(head.custom_id),
        sent_at=head.sent_at,
        headers_at=head.headers_at,
    )


def _headers(headers: dict[str, str], masker: Masker) -> dict[str, str]:
    kept = {}
    for name, value in headers.items():
        if name == "request-id":
            kept[name] = masker.id(value)
        elif pattern := known.HEADERS.get(name):
            start = found[0] if (found := pattern.match(value)) else ""
            kept[name] = start + fill(value[len(start) :])
    return kept


def _object(value: JSONObject, masker: Masker) -> JSONObject:
    return dict(json.loads(masker.body(strict_json.encode(value))))
