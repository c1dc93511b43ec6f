"""Archives of HTTP traffic: HAR files and VCR cassettes. Only their Messages API calls are read."""

import re
from base64 import b64decode
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from msgspec import Struct

from ...._decoding import strict_json
from ...._decoding.sse import Framer, read_frame
from ...._model.errors import LimitError, StreamError
from ...._model.wire import JSONObject, nested, nested_text, objects_in
from ...._transport.inflater import GZIP_MAGIC, codings_in, inflating
from ... import _secrets
from ..._body_blanker import BodyBlanker
from ..._items import JSON, MOST_HELD, Chunk, FileFormatError, Head, Remark

_ZLIB_MAGIC = (b"x\x01", b"x^", b"x\x9c", b"x\xda")
_EVENT_STREAM = re.compile(rb"(\xef\xbb\xbf)?\s*(event|data|id|retry)?:")
_PLAIN = re.compile(rb"[\s -~]{9}|[\s -~]*\Z")
_MOST_FAULTS_NAMED = 5


class Exchange(Struct):
    head: Head
    chunks: list[Chunk]


def is_archive(document: JSONObject) -> bool:
    return bool({"interactions", "http_interactions"} & document.keys()) or _is_har(document)


def read(document: JSONObject) -> Iterator[Exchange | Remark]:
    """An entry that cannot be read does not cost the others: its fault is raised at the end."""
    entries = nested(document, "log", "entries")
    entries = entries or document.get("interactions") or document.get("http_interactions")
    read_entry = _Har().exchange if _is_har(document) else _cassette_exchange
    faults, has_message = [], False
    for number, entry in enumerate(entries if isinstance(entries, list) else [], 1):
        try:
            if not isinstance(nested(entry, "request"), dict):
                raise ValueError("it has no request")
            exchange = read_entry(entry)
        except (ValueError, TypeError, OverflowError, StreamError) as error:
            faults.append(f"entry {number} of the archive cannot be read: {error}")
            continue
        if exchange and exchange.head.status_code <= 0:
            yield Remark("no_response", f"entry {number} of the archive was never answered")
        elif exchange:
            has_message |= exchange.head.is_message
            yield exchange
    if faults:
        more = len(faults) - _MOST_FAULTS_NAMED
        named = faults[:_MOST_FAULTS_NAMED] + [f"and {more} more"] * (more > 0)
        raise FileFormatError("; ".join(named))
    if not has_message:
        raise FileFormatError(
            "the archive holds no response of the Messages API "
            "(token counts, batches and Converse calls are none)"
        )


def _is_har(document: JSONObject) -> bool:
    return nested(document, "log", "entries") is not None


class _Har:
    def __init__(self) -> None:
        self._origin: float | None = None

    def exchange(self, entry: JSONObject) -> Exchange | None:
        request, response = entry["request"], entry.get("response")
        text = nested_text(response, "content", "text")
        if not text:
            body = b"".join(map(_har_frame, objects_in(entry.get("_eventSourceMessages"))))
        elif nested(response, "content", "encoding") == "base64":
            body = _from_base64(text)
        else:
            body = text.encode(errors="replace")
        sent = nested_text(request, "postData", "text")
        exchange = _exchange(request, sent, nested(response, "status"), response, body)
        if exchange and (stamp := nested_text(entry, "startedDateTime")):
            started = datetime.fromisoformat(stamp).timestamp()
            self._origin = started if self._origin is None else self._origin
            _add_har_times(exchange, entry, started - self._origin, self._origin)
        return exchange


def _har_frame(event: JSONObject) -> bytes:
    data = (nested_text(event, "data") or "").replace("\n", "\ndata: ")
    name = nested_text(event, "eventName") or "message"
    return f"event: {name}\ndata: {data}\n\n".encode(errors="replace")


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


def _cassette_exchange(entry: JSONObject) -> Exchange | None:
    request, response = entry["request"], entry.get("response")
    places = (
        ("status", "code"),
        ("status", "status_code"),
        ("status",),
        ("status_code",),
        ("code",),
    )
    status = next(filter(None, (nested(response, *place) for place in places)), None)
    return _exchange(request, _cassette_body(request), status, response, _cassette_body(response))


def _cassette_body(message: Any) -> bytes:
    if (parsed := nested(message, "parsed_body")) is not None:
        return strict_json.encode(parsed)
    body = nested(message, "body") or nested(message, "content")
    if encoded := nested_text(body, "base64_string") or nested_text(body, "raw_gzip"):
        return _from_base64(encoded)
    body = body.get("string") if isinstance(body, dict) else body
    if isinstance(body, str):
        return body.encode(errors="replace")
    return body if isinstance(body, bytes) else b""


def _from_base64(text: str) -> bytes:
    """Some tools encode each chunk on its own, and `b64decode` stops at the first padding."""
    return b"".join(b64decode(part + "==") for part in text.split("="))


def _exchange(
    request: Any, sent: bytes | str | None, status: Any, response: Any, body: bytes
) -> Exchange | None:
    """None for other traffic."""
    url = nested_text(request, "url") or nested_text(request, "uri") or ""
    decoded = _secrets.read_request(sent)
    head = Head(
        headers=_secrets.clean_headers(_headers(response)),
        url=_secrets.clean_url(url),
        request_headers=_secrets.clean_headers(_headers(request)),
    )
    is_post = (nested_text(request, "method") or "POST").upper() == "POST"
    is_call = is_post and _is_for_claude(head, decoded)
    if not (head.is_message or is_call):
        return None
    try:
        body = _inflated(body, response) if is_post else body
    except (ValueError, StreamError):
        if is_call:
            raise
    if not (is_call or _is_from_claude(body, is_post)):
        return None
    if not re.fullmatch(r"-?[0-9]+", str(status)):
        raise ValueError("it has no HTTP status")
    # 0 and -1: the browser saw no end to the answer, or no answer at all.
    head.status_code = 200 if int(status) <= 0 and body else int(status)
    if 300 <= head.status_code < 400:
        return None  # the request was sent again
    if head.status_code == 200 and not body.strip():
        raise ValueError("its response's body was not saved")
    if body.startswith(b"{"):
        head.headers = JSON | head.headers
    secrets = _secrets.RequestSecrets(_headers(request), decoded, url)
    head.request = secrets.clean_request(decoded)
    blanker = BodyBlanker(secrets, head.status_code)
    blanked = blanker.feed(Chunk(body)) + blanker.flush()
    return Exchange(head, [Chunk(b"".join(chunk.data for chunk in blanked))])


def _is_for_claude(head: Head, request: JSONObject | None) -> bool:
    """Other makers' APIs have `messages` and `/invoke` too."""
    url = head.url or ""
    if not head.is_message:
        return head.is_token_count
    return _secrets.is_messages_call(url, request) and bool(
        re.search(r"/v1/messages/?$|anthropic|claude", url)
        or "anthropic-version" in head.request_headers
        or (request and "messages" in request and url.endswith("/messages"))
        or (request and ("anthropic_version" in request or "claude" in str(request.get("model"))))
    )


def _is_from_claude(body: bytes, is_post: bool) -> bool:
    if _EVENT_STREAM.match(body):
        return b"message_start" in body
    is_likely = is_post and b'"stop_reason"' in body
    return is_likely and nested(_secrets.read_request(body), "type") == "message"


def _inflated(body: bytes, response: Any) -> bytes:
    """By content first, since an archive may keep the header of a coding that it has undone."""
    headers = {name.lower(): value for name, value in _headers(response)}
    codings = codings_in(headers.get("content-encoding", ""))
    if body.startswith((GZIP_MAGIC, *_ZLIB_MAGIC)):
        codings = ["gzip"]
    elif "gzip" in codings or _PLAIN.match(body):
        return body
    inflated = bytearray()
    for piece in inflating(codings)(body):
        inflated += piece
        if len(inflated) > MOST_HELD:
            raise LimitError(f"its body is larger than {MOST_HELD:,} bytes")
    return bytes(inflated)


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
