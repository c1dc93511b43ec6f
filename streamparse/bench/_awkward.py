"""The awkward streams. Each is made from its message, so no parser decides what is right."""

import json
import re
from collections.abc import Iterable
from itertools import cycle
from typing import Literal

from msgspec import Struct

from .._model.wire import JSONObject
from ._generator import Generator
from ._workloads import DIALECTS

Rule = Literal["content", "fields", "right or refused", "cut", "error"]


class Case(Struct, frozen=True):
    body: bytes
    rule: Rule
    """What earns the point. docs/reference/bench-scoring.md says what each means."""
    message: JSONObject | None = None


PLAIN = "plain"
_NO_STOP = {"stop_reason": None, "stop_sequence": None}


def cases() -> dict[str, Case]:
    g = Generator("awkward")
    plain = g.message(
        {"type": "text", "text": "Café 解析 😀 " + g.prose(60)}, g.call("f", q=g.prose(40))
    )
    spellings = {PLAIN: (body := g.body(plain)), **_framings(body), **_spellings(g, plain)}
    return {
        **{name: Case(spelled, "content", plain) for name, spelled in spellings.items()},
        **{name: Case(g.body(message), "content", message) for name, message in _shapes(g).items()},
        **_deliveries(g),
        **_counts(g),
        **_departures(g, plain),
        **_failures(g, plain),
    }


def _framings(body: bytes) -> dict[str, bytes]:
    """What the standard for server-sent events allows."""
    ends = cycle([b"\n", b"\r", b"\r\n"])  # never CR and then LF, which would be one line end
    data_first = re.sub(rb"(?m)^(event: .*\n)(data: .*\n)", rb"\2\1", body)
    return {
        "CRLF": DIALECTS["CRLF"](body),
        "CR": body.replace(b"\n", b"\r"),
        "mixed line ends": re.sub(rb"\n", lambda _: next(ends), body),
        "BOM": b"\xef\xbb\xbf" + data_first,
        "comments": body.replace(b"\ndata:", b"\n: data: {}\ndata:").replace(
            b"\n\n", b"\n\n: alive\n\n"
        ),
        "extra blank lines": b"\n" + body.replace(b"\n\n", b"\n\n\n"),
        "no space after the colon": re.sub(rb"(?m)^(event|data): ", rb"\1:", body),
        "data on several lines": body.replace(b"data: {", b"data: {\ndata: "),
        "data before event": data_first,
        "id, retry and other lines": body.replace(b"\ndata:", b"\nid: 7\nretry: 50\nx: y\ndata:"),
    }


def _spellings(g: Generator, message: JSONObject) -> dict[str, bytes]:
    """What JSON allows, and what the API says that it may add."""
    body, events = g.body(message), list(g.events(message))
    ping, novel = {"type": "ping"}, {"type": "novel_event", "index": 0, "delta": {"text": "no"}}
    return {
        "spaced JSON": DIALECTS["spaced JSON"](body),
        "reordered JSON": DIALECTS["reordered JSON"](body),
        "escaped JSON": b"".join(g.frame(event, ensure_ascii=True) for event in events),
        "pings everywhere": _body(g, [each for event in events for each in (ping, event)]),
        "unknown event": _body(g, [*events[:4], novel, *events[4:]]),
        "unknown fields": _body(g, [event | {"novel": {"text": "no"}} for event in events]),
    }


def _shapes(g: Generator) -> dict[str, JSONObject]:
    """Messages that are streamed in the usual way."""
    frame = 'a\n\nevent: message_stop\ndata: {"type":"message_stop"}\n\ndata: [DONE]\n\n'
    values = {"none": None, "no": False, "zero": 0, "small": -1.5e-7, "empty": [{}, [], ""]}
    failure = {"type": "web_search_tool_result_error", "error_code": "unavailable"}
    mcp = {"type": "mcp_tool_use", "server_name": "docs"}
    page = {"url": "https://example.com/", "title": "A page"}
    hit = {"type": "web_search_result", **page, "encrypted_content": g.opaque(40)}
    quote = {"type": "web_search_result_location", **page, "encrypted_index": g.opaque(20)}
    citations = [quote | {"cited_text": g.prose(20)} for _ in range(2)]
    return {
        "line separators in text": g.message(
            {"type": "text", "text": "a\u2028b\u2029c\x85d\ufeff"}
        ),
        "text that looks like a frame": g.message({"type": "text", "text": frame}),
        "white space around text": g.message({"type": "text", "text": " \n a \n "}),
        "parallel calls": g.message(g.call("f", q=g.prose(20)), g.call("f", q=g.prose(20))),
        "every kind of value in an input": g.message(g.call("f", **values)),
        "thinking with only a signature": g.message(
            {"type": "thinking", "thinking": "", "signature": g.opaque(40)}, g.text(20)
        ),
        "redacted thinking": g.message({"type": "redacted_thinking", "data": "AAAA"}, g.text(20)),
        "citations": g.message(
            *g.server_pair("web_search", [hit], query="q"), g.text(30) | {"citations": citations}
        ),
        "failed server tool": g.message(
            *g.server_pair("web_search", failure, query="q"), g.text(20)
        ),
        "MCP call": g.message(g.call("find", q=g.prose(40)) | mcp),
        "refusal with no blocks": g.message() | {"stop_reason": "refusal"},
    }


def _deliveries(g: Generator) -> dict[str, Case]:
    """The other ways in which a block's content arrives."""

    def call(arguments: JSONObject, fragments: Iterable[str], at_start: JSONObject) -> Case:
        message = g.message(block := g.call("f", **arguments))
        start, opening, *_, stop, end, last = g.events(message)
        opening |= {"content_block": block | {"input": at_start}}
        deltas = [_delta({"type": "input_json_delta", "partial_json": f}) for f in fragments]
        return Case(_body(g, [start, opening, *deltas, stop, end, last]), "content", message)

    escapes = {"q": 'a"b\\c\né', "n": -12.5}
    prefilled = g.message(g.call("f", q=1))
    events: list[JSONObject] = [
        {"type": "message_start", "message": prefilled},
        {"type": "message_stop"},
    ]
    replaced = g.message({"type": "text", "text": "\ufffd"})
    invalid = g.body(replaced).replace("\ufffd".encode(), b"\xff")
    return {
        "call with no arguments": call({}, [""], {}),
        "input split in escapes": call(escapes, json.dumps(escapes), {}),
        "input in the block's start": call({"q": 1}, [], {"q": 1}),
        "prefilled call": Case(_body(g, events), "content", prefilled),
        "invalid UTF-8": Case(invalid, "content", replaced),
    }


def _counts(g: Generator) -> dict[str, Case]:
    """The counts in a `message_delta` are totals so far."""
    message = g.message(g.text(20))
    start, *blocks, end, last = g.events(message)
    earlier = end | {"delta": _NO_STOP, "usage": end["usage"] | {"output_tokens": 100}}
    usage = start["message"]["usage"] | {"input_tokens": 60_000, "cache_read_input_tokens": 500}
    higher = start | {"message": start["message"] | {"usage": usage}}
    bodies = {
        "two message deltas": [start, *blocks, earlier, end, last],
        "counts that fall": [higher, *blocks, end, last],
        "output tokens alone": [start, *blocks, end | {"usage": {"output_tokens": 321}}, last],
    }
    return {name: Case(_body(g, events), "fields", message) for name, events in bodies.items()}


def _departures(g: Generator, plain: JSONObject) -> dict[str, Case]:
    """Gateways send these. Nobody has to read them, but a wrong message is never right."""
    both = g.message(g.call("f", q=g.prose(20)), g.call("g", q=g.prose(20)))
    start, *blocks, end, last = (e for e in g.events(both) if e["type"] != "ping")
    first, second = ([e for e in blocks if e["index"] == index] for index in (0, 1))
    overlapping = [start, *first[:3], *second[:3], *first[3:], *second[3:], end, last]
    other = g.message(g.text(40))
    spliced = [*list(g.events(plain))[:4], *g.events(other)]
    rule: Rule = "right or refused"
    return {
        "no event lines": Case(DIALECTS["no event lines"](g.body(plain)), rule, plain),
        "no message_stop": Case(_body(g, list(g.events(plain))[:-1]), rule, plain),
        "overlapping blocks": Case(_body(g, overlapping), rule, both),
        "spliced generations": Case(_body(g, spliced), rule, other),
    }


def _failures(g: Generator, plain: JSONObject) -> dict[str, Case]:
    """Each ends before the stop reason, so some of the message is lost."""
    events = list(g.events(plain))
    overload = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    cuts = {
        "empty body": b"",
        "cut in text": _body(g, events[:4]),
        "cut in an event": _body(g, events[:4])[:-30],
        "cut in a tool input": _body(g, events[:-5]),
        "cut after the last block": _body(g, events[:-2]),
        "cut between message deltas": _body(g, [*events[:-2], events[-2] | {"delta": _NO_STOP}]),
    }
    return {
        "error first": Case(g.frame(overload), "error"),
        "error in mid-stream": Case(_body(g, [*events[:4], overload]), "error"),
        **{name: Case(body, "cut") for name, body in cuts.items()},
    }


def _delta(delta: JSONObject) -> JSONObject:
    return {"type": "content_block_delta", "index": 0, "delta": delta}


def _body(g: Generator, events: Iterable[JSONObject]) -> bytes:
    return b"".join(map(g.frame, events))
