"""Between a turn and its client: the end of a body, retries, whose fault it is, and credentials."""

import email.utils
import errno
import gc
import logging
import time
import traceback
import weakref
import zlib
from base64 import b64encode
from unittest import mock

import aiohttp
import anthropic
import anyio
import httpx
import httpx2
import msgspec
import pytest

import streamparse as sp
from streamparse._turns import reception

from .. import bedrock
from .. import wire as w
from ..loopback import BREAK, HANG, Reply, refusal
from ..strict_api import REQUEST
from .playing import ASK, HELLO, OPENING, client_for

PINGS = [w.frame(w.PING), 0.01] * 3000
KEY, TOKEN = "gw-4f9a/77c1d2e0b6", "mcp-90c3a1e57b"


def test_a_whole_message_does_not_wait_for_its_body_to_end(play, server, never):
    server.replies = [Reply([ASK, never]), Reply([HELLO, never])]
    assert play().message.text == "Hello"


def test_a_body_that_ends_a_moment_later_leaves_its_connection_for_reuse(play, server, monkeypatch):
    monkeypatch.setattr(reception, "_LINGER", 30)
    server.replies, seen = [Reply([ASK, 0.02]), Reply([HELLO, 0.02])], set()
    play(on_event=lambda event: seen.update(server.connections))
    assert (len(server.requests), len(seen)) == (2, 1)


@pytest.mark.parametrize("rest", [PINGS, [HANG]], ids=["pings", "silence"])
def test_a_stop_reason_without_message_stop_is_an_answer(rest, play, server, monkeypatch):
    monkeypatch.setattr(reception, "_PATIENCE_WHEN_ALL_IS_SAID", 0.05)
    server.replies = [Reply([HELLO.removesuffix(w.frame(w.STOP)), *rest])]
    got = play()
    assert (got.error, got.notices, got.message.text) == (None, ["missing_message_stop"], "Hello")


def test_deltas_that_give_no_event_are_progress_under_gzip(play, server):
    packer = zlib.compressobj(wbits=31)
    silent = [w.delta(0, "thinking_delta", thinking=""), w.PING] * 30
    steps = []
    for event in w.flat(w.start(), w.thinking(0)[0], silent, w.thinking(0)[1:], w.end()):
        steps += [packer.compress(w.frame(event)) + packer.flush(zlib.Z_SYNC_FLUSH), 0.01]
    server.replies = [Reply([*steps, packer.flush()], headers={"content-encoding": "gzip"})]
    assert play(progress_timeout=0.4, max_retries=0).error is None


def test_a_slow_consumer_is_no_stall(server):
    server.replies = [Reply([OPENING, 0.05, w.sse(w.PING), w.sse(w.stop(0), w.end())])]
    with client_for(server.url, "httpx") as client:
        with sp.run(client, REQUEST, progress_timeout=0.3) as turn:
            for event in turn:
                time.sleep(0.5 * isinstance(event, sp.TextDelta))
    assert turn.conversation.end_reason == "end_turn"


@pytest.mark.parametrize(
    ("status", "kind", "should_retry", "attempts"),
    [
        (500, "api_error", "false", 1),
        (400, "invalid_request_error", "true", 3),
        (400, "api_error", "", 1),
        (408, "timeout_error", "", 3),
        (409, "invalid_request_error", "", 3),
    ],
)
def test_what_is_retried(status, kind, should_retry, attempts, play, server):
    server.answer = lambda request: refusal(status, kind, **{"x-should-retry": should_retry})
    got = play()
    assert (len(server.requests), got.events[-1].retryable) == (attempts, attempts > 1)


def test_how_long_the_api_asks_to_wait(play, server):
    in_an_hour = email.utils.formatdate(time.time() + 3600, usegmt=True)
    for headers, seconds in [
        ({"retry-after-ms": "1500", "retry-after": "9"}, 1.5),
        ({"retry-after": in_an_hour}, pytest.approx(3600, abs=300)),
        ({"retry-after": "soon"}, None),
    ]:
        server.replies = [refusal(429, "rate_limit_error", **headers)]
        assert play(max_retries=0).error.retry_after == seconds


def test_bedrocks_names_for_errors_are_understood(play, server):
    throttled = {"type": "error", "error": {"type": "throttlingException", "message": "Slow."}}
    server.replies = [w.sse(throttled), HELLO]
    assert play().notices == ["retry"]


def test_the_request_id_of_a_success(play, server):
    server.replies = [ASK, Reply([HELLO], headers={"request-id": "req_2"})]
    got = play()
    assert [message.request_id for message in got.parser.responses] == ["req_1", "req_2"]
    assert got.of(sp.MessageStarted)[0].message.request_id == "req_1"


def sdk_with(handler, **options):
    http = httpx2.Client(transport=httpx2.MockTransport(handler))
    return anthropic.Anthropic(base_url="http://api.test", api_key="k", http_client=http, **options)


def drain(client, **options):
    with sp.run(client, REQUEST, **options) as turn:
        return list(turn)


@pytest.mark.parametrize("bug", [NameError, ZeroDivisionError, FileNotFoundError, Exception])
@pytest.mark.parametrize("when", ["sending", "reading"])
@pytest.mark.parametrize("library", [httpx, httpx2], ids=["httpx", "sdk"])
def test_a_bug_in_the_callers_code_is_raised_as_itself(bug, when, library):
    attempts = []

    def chunks():
        yield w.frame(w.start())
        raise bug

    def handler(request):
        attempts.append(request)
        if when == "sending":
            raise bug
        return library.Response(200, content=chunks())

    is_sdk = library is httpx2
    with pytest.raises(bug) as raised:
        drain(sdk_with(handler) if is_sdk else httpx.Client(transport=httpx.MockTransport(handler)))
    assert (raised.type, len(attempts)) == (bug, 1)


def test_a_bug_is_not_retried_by_bedrocks_client_or_past_middleware():
    attempts = []

    def handler(request):
        attempts.append(request.headers.get("x-seen"))
        raise NameError

    def middleware(request, call_next):
        return call_next(request.copy(headers={"x-seen": "yes"}))

    http = httpx2.Client(transport=httpx2.MockTransport(handler))
    options = {"api_key": "k", "aws_region": "r", "base_url": "http://api.test"}
    bedrocks = anthropic.AnthropicBedrock(**options, http_client=http)
    for client in bedrocks, sdk_with(handler, middleware=[middleware]):
        with pytest.raises(NameError):
            drain(client)
    assert attempts == [None, "yes"]


@pytest.mark.parametrize("retryable", [False, True])
@pytest.mark.parametrize("when", ["sending", "reading"])
def test_an_api_error_from_middleware_stays_one(retryable, when):
    error, attempts = sp.APIError("Over budget."), []
    error.retryable = retryable

    def chunks():
        raise error
        yield

    def middleware(request, call_next):
        attempts.append(request)
        if when == "sending":
            raise error
        return call_next(request)

    client = sdk_with(lambda _: httpx2.Response(200, content=chunks()), middleware=[middleware])
    with pytest.raises(sp.APIError) as raised:
        drain(client)
    assert (raised.value, len(attempts)) == (error, 3 if retryable else 1)


@pytest.mark.parametrize(("status", "retryable"), [(400, False), (529, True)])
def test_an_error_of_the_sdks_inside_a_body_is_no_broken_connection(status, retryable):
    def handler(request):
        def chunks():
            yield OPENING
            later = httpx2.Response(status, json={"error": {"message": "No."}}, request=request)
            raise anthropic.APIStatusError("No.", response=later, body=None)

        return httpx2.Response(200, content=chunks())

    with pytest.raises(sp.APIError) as raised:
        drain(sdk_with(handler))
    error = raised.value
    assert (error.status, error.retryable, error.partial.text) == (status, retryable, "Hel")


def all_that_shows(error, events, caplog):
    printed = "".join(traceback.format_exception(error)) if error else ""
    return f"{printed} {error!r} {msgspec.json.encode(events)} {caplog.text}"


ECHO = f"the key {KEY} and the token {TOKEN} are refused"


@pytest.mark.parametrize(
    "reply",
    [
        refusal(401, "authentication_error", ECHO),
        refusal(500, "api_error", ECHO),
        Reply([f"<p>{'.' * 100}{ECHO}</p>".encode()], 403),
        Reply([f"<p>{'.' * 100}{ECHO}</p>".encode()]),
        w.sse({"type": "error", "error": {"message": ECHO}}).replace(b"/", b"\\/"),
        w.sse(w.start(), {"type": "debug", "seen": ECHO}, f"{ECHO}\n\n".encode(), w.end()),
    ],
    ids=["401", "retried", "long page", "page as a stream", "event", "stray text"],
)
def test_a_credential_that_a_gateway_echoes_is_blanked(reply, play, server, caplog):
    server.answer = lambda request: reply
    mcp = [{"name": "docs", "url": "https://docs.example", "authorization_token": TOKEN}]
    got = play(REQUEST | {"mcp_servers": mcp}, client_options={"key": KEY})
    shown = all_that_shows(got.error, got.events, caplog)
    assert "[redact" in shown and KEY[:7] not in shown and TOKEN not in shown


def test_a_key_with_a_line_end_is_refused_and_not_quoted(play, server, caplog):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(ValueError, match="x-api-key") as raised:
        play(client_options={"key": f"{KEY}\nmore"})
    assert KEY not in all_that_shows(raised.value, [], caplog)
    assert server.requests == []


def test_a_header_that_an_auth_flow_spoils_is_not_quoted(server, caplog):
    def auth(request):
        request.headers["authorization"] = f"Bearer {TOKEN}\n"
        return request

    with client_for(server.url, "httpx", auth=auth) as client, pytest.raises(ValueError) as raised:
        drain(client)
    assert TOKEN not in all_that_shows(raised.value, [], caplog)


def test_a_tool_that_quotes_the_key_does_not_log_it(play, server, caplog):
    def lookup(call):
        raise OSError(f"could not use {KEY}")

    server.replies = [ASK, HELLO]
    play(tools={"lookup": lookup}, client_options={"key": KEY})
    assert "could not use [redacted]" in caplog.text and KEY not in caplog.text


def test_aparse_reads_a_response_of_aiohttp(server):
    server.replies = [Reply(w.split(HELLO, 50)), Reply([OPENING, 0.05, BREAK]), refusal(529, "x")]

    async def read(session):
        async with session.post("/", json={}) as response:
            return [event async for event in sp.aparse(response)]

    async def main():
        async with aiohttp.ClientSession(server.url) as session:
            assert await read(session) == list(sp.parse(HELLO))
            with pytest.raises(sp.TruncatedError) as raised:
                await read(session)
            assert raised.value.partial.text == "Hel"
            with pytest.raises(sp.APIError, match="529"):
                await read(session)

    anyio.run(main)


def test_where_a_session_of_aiohttp_posts():
    urls = []

    async def answer_nothing(request, handler):
        urls.append(str(request.url))
        raise KeyError

    async def main():
        for base in None, "http://gateway.test/claude/":
            async with aiohttp.ClientSession(base, middlewares=[answer_nothing]) as session:
                with pytest.raises(KeyError):
                    async with sp.arun(session, REQUEST) as turn:
                        await anext(turn)

    anyio.run(main)
    assert urls == [
        "https://api.anthropic.com/v1/messages",
        "http://gateway.test/claude/v1/messages",
    ]


@pytest.mark.parametrize("status", [200, 400])
def test_a_whole_json_body_that_stays_open(status, play, server, monkeypatch):
    monkeypatch.setattr(reception, "_PATIENCE_WHEN_ALL_IS_SAID", 0.05)
    document = w.read(HELLO).message.to_dict() if status == 200 else {"error": {"message": "No."}}
    steps = [b" ", 0.1 * (status == 200), msgspec.json.encode(document), HANG]
    server.replies = [
        Reply(steps[2 * (status != 200) :], status, {"content-type": "application/json"})
    ]
    if play.kind == "sdk" and status == 400:
        server.replies[0].steps.pop()  # the SDK reads an error's body by itself
    got = play()
    assert (got.text or str(got.error))[-3:] == ("llo" if status == 200 else "No.")


@pytest.mark.parametrize("kind", ["full disk", "another service"])
def test_a_hooks_own_trouble_is_not_the_networks(kind, server):
    def hook(response):
        if kind == "full disk":
            raise OSError(errno.ENOSPC, "No space left")
        httpx.Response(503, request=httpx.Request("GET", "http://audit.test/")).raise_for_status()

    server.answer = lambda request: HELLO
    with client_for(server.url, "httpx", event_hooks={"response": [hook]}) as client:
        with pytest.raises((OSError, httpx.HTTPStatusError)):
            drain(client)
    assert len(server.requests) == 1


def test_a_client_that_is_patched_or_subclassed_is_used_as_it_is(server):
    class Mine(anthropic.Anthropic):
        def __init__(self):
            super().__init__(base_url=server.url, api_key="k")

    server.answer = lambda request: HELLO
    with Mine() as mine, client_for(server.url, "sdk", max_retries=2) as patched:
        with mock.patch.object(patched.messages, "create", wraps=patched.messages.create) as create:
            assert drain(mine) == drain(patched) == list(sp.parse(HELLO))
    assert create.call_count == 1


def test_a_damaged_frame_from_bedrock_is_not_skipped():
    events = w.flat(w.start(), w.text(0, "A", "B", "C"), w.end())
    frames = [bedrock.frames([event]) for event in events]
    frames[3] = bedrock.frame(
        {"bytes": b64encode(b'{"type":oops').decode()}, message_type="event", event_type="chunk"
    )
    headers = {"content-type": "application/vnd.amazon.eventstream", "x-amzn-requestid": "aws_1"}
    transport = httpx2.MockTransport(
        lambda _: httpx2.Response(200, headers=headers, content=iter(frames))
    )
    client = anthropic.AnthropicBedrock(
        api_key="k",
        aws_region="r",
        base_url="http://api.test",
        http_client=httpx2.Client(transport=transport),
    )
    with pytest.raises(sp.ProtocolError) as raised:
        drain(client)
    assert (raised.value.partial.text, raised.value.partial.request_id) == ("A", "aws_1")


def test_a_conversation_does_not_keep_its_last_client_alive(server):
    server.replies = [HELLO]
    with client_for(server.url, "httpx") as client, sp.run(client, REQUEST) as turn:
        list(turn)
    conversation, reference = turn.conversation, weakref.ref(client)
    del client, turn
    gc.collect()
    assert (reference(), conversation.end_reason) == (None, "end_turn")


def test_a_subclass_does_not_retry_a_bug_in_a_turn_and_is_unchanged_outside_one():
    class Mine(anthropic.Anthropic):
        def _sleep_for_retry(self, **_):
            pass

    def handler(request):
        attempts.append(request)
        raise NameError

    attempts, http = [], httpx2.Client(transport=httpx2.MockTransport(handler))
    client = Mine(base_url="http://api.test", api_key="k", http_client=http)
    with pytest.raises(NameError):
        drain(client)
    assert len(attempts) == 1
    with pytest.raises(anthropic.APIConnectionError):
        client.messages.create(model="model-a", max_tokens=1, messages=[])
    assert len(attempts) == 4
