"""Archives of HTTP traffic: HAR files and VCR cassettes. Only their Messages API calls are read."""

from base64 import b64decode
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from msgspec import Struct

from ...._decoding.sse import Framer, read_frame
from ...._model.limits import MAX_DEPTH
from ...._model.wire import JSONObject, nested, nested_text, objects_in
from ...._transport.extras import require
from ...._transport.inflater import GZIP_MAGIC, Inflater
from ... import _secrets
from ..._items import Chunk, FileFormatError, Head


class Exchange(Struct):
    head: Head
    chunks: list[Chunk]


def is_archive(document: JSONObject) -> bool:
    return bool({"interactions", "http_interactions"} & document.keys()) or _is_har(document)


def read(document: JSONObject) -> list[Exchange]:
    try:
        found = list(_har(document) if _is_har(document) else _cassette(document))
    except ValueError as error:
        raise FileFormatError(f"the archive is damaged: {error}") from None
    if not found:
        raise FileFormatError("the archive holds no response of the Messages API")
    return found


def load_yaml(text: bytes) -> JSONObject:
    yaml = require("yaml", "vcr", "reading a VCR cassette")
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        depth = 0
        for event in yaml.parse(text, loader):  # the C loader has no limit but its stack
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise ValueError("it is nested too deeply")
        document = yaml.load(text, loader)
    except (
        yaml.YAMLError,
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
        RecursionError,
    ) as error:
        # Not the error's whole text, which quotes the file and so perhaps a key.
        mark, why = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise FileFormatError(
            f"the cassette is not plain YAML{place}: {why or type(error).__name__}"
        ) from None
    return document if isinstance(document, dict) else {}


def _is_har(document: JSONObject) -> bool:
    return nested(document, "log", "entries") is not None


def _har(document: JSONObject) -> Iterator[Exchange]:
    origin = None
    for entry in objects_in(nested(document, "log", "entries")):
        request, content = entry.get("request"), nested(entry, "response", "content")
        text = nested_text(content, "text")
        body = (
            b64decode(text or "")
            if nested(content, "encoding") == "base64"
            else (text or "").encode()
        )
        sent = nested_text(request, "postData", "text")
        response = entry.get("response")
        exchange = _exchange(request, sent, nested(response, "status"), response, body)
        if exchange is None:
            continue
        if stamp := nested_text(entry, "startedDateTime"):
            started = datetime.fromisoformat(stamp).timestamp()
            origin = started if origin is None else origin
            _add_har_times(exchange, entry, started - origin, origin)
        yield exchange


def _add_har_times(exchange: Exchange, entry: JSONObject, sent_at: float, origin: float) -> None:
    head = exchange.head
    head.sent_at = sent_at
    phases = [
        nested(entry, "timings", name) for name in ("blocked", "dns", "connect", "send", "wait")
    ]
    if isinstance(phases[-1], (int, float)) and phases[-1] >= 0:
        head.headers_at = (
            sent_at + sum(p for p in phases if isinstance(p, (int, float)) and p > 0) / 1000
        )
    # Chrome lists each event's time, which is shared by the events of one network chunk.
    times = [event.get("time") for event in objects_in(entry.get("_eventSourceMessages"))]
    framer = Framer()
    frames = framer.feed(exchange.chunks[0].data).split(b"\n\n")[:-1]
    has_data = [read_frame(frame.lstrip(b"\n") + b"\n\n")[1] is not None for frame in frames]
    if times and sum(has_data) == len(times) and all(isinstance(t, (int, float)) for t in times):
        by_time: list[tuple[Any, list[bytes]]] = [(times[0], [])]
        later = iter(times)
        for frame, is_event in zip(frames, has_data, strict=True):
            if is_event and (time := next(later)) != by_time[-1][0]:
                by_time.append((time, []))
            by_time[-1][1].append(frame + b"\n\n")
        by_time[-1][1].append(framer.held)
        exchange.chunks = [Chunk(b"".join(parts), time - origin) for time, parts in by_time]


def _cassette(document: JSONObject) -> Iterator[Exchange]:
    for entry in objects_in(document.get("interactions") or document.get("http_interactions")):
        request, response = entry.get("request"), entry.get("response")
        statuses = [
            nested(response, "status", "code"),
            nested(response, "status_code"),
            nested(response, "code"),
        ]
        body = _cassette_body(nested(response, "body") or nested(response, "content"))
        sent = _cassette_body(nested(request, "body"))
        if exchange := _exchange(request, sent, next(filter(None, statuses), None), response, body):
            yield exchange


def _cassette_body(body: Any) -> bytes:
    if encoded := nested_text(body, "base64_string"):
        return b64decode(encoded)
    body = body.get("string") if isinstance(body, dict) else body
    return body.encode() if isinstance(body, str) else body if isinstance(body, bytes) else b""


def _exchange(
    request: Any, sent: bytes | str | None, status: Any, response: Any, body: bytes
) -> Exchange | None:
    url = nested_text(request, "url") or nested_text(request, "uri") or ""
    decoded = _secrets.read_request(sent)
    is_call = (
        nested_text(request, "method") or ""
    ).upper() == "POST" and _secrets.is_messages_call(url, decoded)
    if not isinstance(status, int) or not (is_call or b"event: message_start" in body[:200]):
        return None
    secrets = _secrets.RequestSecrets(_headers(request))
    head = Head(
        status_code=status if status > 0 else 200,  # 0 and -1: the browser never got an answer
        headers=_secrets.clean_headers(_headers(response)),
        request=secrets.clean_request(decoded),
        url=_secrets.clean_url(url),
        request_headers=_secrets.clean_headers(_headers(request)),
    )
    return Exchange(head, [Chunk(body if status == 200 else secrets.clean_bytes(_unzipped(body)))])


def _headers(message: Any) -> list[tuple[str, str]]:
    """A HAR lists names and values. A cassette maps each name to a list of values."""
    headers = nested(message, "headers")
    pairs = list(headers.items()) if isinstance(headers, dict) else []
    pairs += [(header.get("name"), header.get("value")) for header in objects_in(headers)]
    return [
        (name, value)
        for name, values in pairs
        for value in (values if isinstance(values, list) else [values])
        if isinstance(name, str) and isinstance(value, str)
    ]


def _unzipped(error_body: bytes) -> bytes:
    """The beginning of a body, which is enough for an error."""
    is_gzip = error_body.startswith(GZIP_MAGIC)
    return next(Inflater().feed(error_body), b"") if is_gzip else error_body
