"""`parse` and `aparse` on every kind of source, against a real server."""

import io
import itertools
import subprocess
import sys
import threading
from contextlib import asynccontextmanager, contextmanager

import anthropic
import httpx
import httpx2
import httpx_sse
import pytest

import streamparse as sp

from .. import wire as w
from ..loopback import BREAK, Reply, refusal

BODY = w.reply(w.text(0, "Hel", "lo"))
CUT = w.sse(w.start(), w.text(0, "Hel")[:-1])
EVENTS = list(sp.parse(BODY))
REQUEST = {"model": "m", "max_tokens": 9, "messages": [], "stream": True}
HTTP = ["httpx", "httpx2", "httpx-sse"]
KINDS = [*HTTP, "sdk response", "sdk stream"]


@contextmanager
def opened(kind, url):
    if kind in HTTP:
        with (httpx2 if kind == "httpx2" else httpx).Client() as client:
            connect = httpx_sse.connect_sse if kind == "httpx-sse" else type(client).stream
            with connect(client, "POST", url, json={}) as source:
                yield source
    else:
        with anthropic.Anthropic(base_url=url, api_key="k") as client:
            api = client.messages.with_streaming_response if "response" in kind else client.messages
            with api.create(**REQUEST) as source:
                yield source


@asynccontextmanager
async def aopened(kind, url):
    if kind in HTTP:
        async with (httpx2 if kind == "httpx2" else httpx).AsyncClient() as client:
            connect = httpx_sse.aconnect_sse if kind == "httpx-sse" else type(client).stream
            async with connect(client, "POST", url, json={}) as source:
                yield source
    else:
        async with anthropic.AsyncAnthropic(base_url=url, api_key="k") as client:
            if "response" in kind:
                manager = client.messages.with_streaming_response.create(**REQUEST)
            else:
                manager = await client.messages.create(**REQUEST)
            async with manager as source:
                yield source


def failure(source, parser=None):
    events = []
    with pytest.raises(sp.StreamError) as raised:
        for event in sp.parse(source, parser):
            events.append(event)
    assert [event for event in events if isinstance(event, sp.Failed)] == [events[-1]]
    return raised.value


@pytest.mark.parametrize("kind", KINDS)
def test_events_arrive_before_the_body_ends(kind, server):
    seen = threading.Event()
    server.replies = [Reply([BODY[: len(CUT)], seen, BODY[len(CUT) :]])]
    with opened(kind, server.url) as source:
        events = sp.parse(source)
        first = list(itertools.islice(events, 3))
        seen.set()
        assert first + list(events) == EVENTS


@pytest.mark.anyio
@pytest.mark.parametrize("kind", KINDS)
async def test_async_sources(kind, server):
    server.replies = [Reply(w.split(BODY, 50)), Reply([CUT, BREAK])]
    async with aopened(kind, server.url) as source:
        assert [event async for event in sp.aparse(source)] == EVENTS
    async with aopened(kind, server.url) as source:
        with pytest.raises(sp.TruncatedError, match="connection broke"):
            [event async for event in sp.aparse(source)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_broken_connection_keeps_what_came(kind, server):
    server.replies = [Reply([CUT, BREAK]), Reply([BODY, BREAK])]
    with opened(kind, server.url) as source:
        error = failure(source)
    assert (type(error), error.partial.text) == (sp.TruncatedError, "Hel")
    assert type(error.__cause__).__name__ in ("RemoteProtocolError", "APIConnectionError")
    with opened(kind, server.url) as source:
        *events, notice = sp.parse(source)
    assert (events, notice.code) == (EVENTS, "broken_connection")


@pytest.mark.parametrize(
    ("reply", "error_type", "retryable", "words"),
    [
        (refusal(529, "overloaded_error"), "overloaded_error", True, "529"),
        (
            refusal(400, "invalid_request_error", "Bad key"),
            "invalid_request_error",
            False,
            "Bad key",
        ),
        (Reply([b"<h1>Bad gateway</h1>"], 502), "unknown_error", True, "Bad gateway"),
        (Reply([], 401), "authentication_error", False, "401"),
        (Reply(itertools.repeat(b"x" * 9999, 9999), 500), "api_error", True, "xxx"),
        (
            Reply([b'{"error":{"details":{"error_code":"spend_limit"}}}'], 429),
            "rate_limit_error",
            False,
            "429",
        ),
        (Reply([w.sse(w.OVERLOADED)]), "overloaded_error", True, "Overloaded"),
    ],
)
def test_api_errors(reply, error_type, retryable, words, server):
    server.replies = [reply]
    with opened("httpx", server.url) as source:
        error = failure(source)
    assert (error.error_type, error.retryable, error.request_id) == (error_type, retryable, "req_1")
    assert words in str(error)


@pytest.mark.parametrize(
    ("status", "headers", "retryable", "seconds"),
    [
        (529, {"x-should-retry": "false"}, False, None),
        (400, {"x-should-retry": "true"}, True, None),
        (429, {"retry-after": "3"}, True, 3),
        (429, {"retry-after": "3", "retry-after-ms": "250"}, True, 0.25),
        (429, {"retry-after": "Sat, 01 Jan 2000 00:00:00 GMT"}, True, 0),
        (429, {"retry-after": "soon"}, True, None),
    ],
)
def test_headers_say_whether_and_when_to_retry(status, headers, retryable, seconds):
    error = failure(httpx.Response(status, headers=headers))
    assert (error.retryable, error.retry_after) == (retryable, seconds)


def test_a_response_that_was_read_already_and_the_reuse_of_connections(server):
    server.replies = [BODY] * 3
    with httpx.Client() as client:
        assert list(sp.parse(client.post(server.url))) == EVENTS
        for _ in range(2):
            response = client.send(client.build_request("POST", server.url), stream=True)
            assert list(sp.parse(response)) == EVENTS
        assert len(server.connections) == 1


@pytest.mark.anyio
@pytest.mark.parametrize("wrap", [bytes, bytearray, io.BytesIO, lambda body: w.split(body, 9)])
async def test_plain_sources(wrap):
    assert list(sp.parse(wrap(BODY))) == EVENTS
    assert [event async for event in sp.aparse(wrap(BODY))] == EVENTS


@pytest.mark.parametrize("source", ["a.sse", io.StringIO("data: 1"), ["data: 1"], 5])
def test_text_is_the_callers_fault(source):
    with pytest.raises(TypeError, match="bytes"):
        list(sp.parse(source))


def test_reading_stops_at_a_failure():
    endless = itertools.chain([w.sse(w.OVERLOADED)], itertools.repeat(b"x"))
    assert isinstance(failure(endless), sp.APIError)


def test_an_unfinished_body_is_given_up_before_the_next():
    parser = sp.Parser()
    next(sp.parse(CUT, parser))
    done, failed, *events = sp.parse(BODY, parser)
    assert (done.cut, failed.kind, events) == (True, "aborted", EVENTS)


def test_importing_loads_no_third_party_package_but_msgspec():
    code = (
        "import sys, msgspec; before = set(sys.modules); import streamparse;"
        "print({n.split('.')[0] for n in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "{'streamparse'}\n"
