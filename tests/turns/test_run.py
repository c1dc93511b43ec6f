"""`run` and `arun` with every kind of client, against a real server."""

import socket
import threading
import time

import anyio
import httpx
import pytest

import streamparse as sp

from .. import wire as w
from ..loopback import BREAK, HANG, Reply, refusal
from ..strict_api import REQUEST, TURNS, playing
from .playing import HELLO, OPENING, client_for

KINDS = pytest.mark.parametrize("kind", ["sdk", "httpx"])


@pytest.mark.parametrize("name", TURNS)
def test_whole_turns(name, play, server):
    server.answer = playing(TURNS[name])
    got = play()
    assert (got.error, got.parser.end_reason, got.message.text) == (None, "end_turn", "Done")
    assert len(server.requests) == len(TURNS[name])
    assert sorted(got.ids(sp.CallFinished)) == sorted(got.ids(sp.CallReady))


def test_tool_failures_become_results_and_only_tool_errors_speak(play, server, caplog):
    def crash(call):
        raise OSError("password is hunter2")

    def refuse(call):
        raise sp.ToolError("No such city.")

    tools = {"crash": crash, "refuse": refuse, "odd": lambda call: object()}
    calls = [w.call(n, name, name=name) for n, name in enumerate([*tools, "missing"])]
    server.replies = [w.reply(*calls, reason="tool_use"), HELLO]
    play(tools=tools)
    results = server.requests[1]["messages"][-1]["content"]
    assert all(result["is_error"] for result in results)
    assert [result["content"] for result in results] == [
        *(
            "The tool failed.",
            "No such city.",
            "The tool did run, but its result could not be sent.",
        ),
        "There is no tool named 'missing'.",
    ]
    assert "hunter2" in caplog.text


def test_betas_new_keys_and_the_hook(play, server):
    server.answer = playing(TURNS["round trip"])

    def edit(request):
        request["messages"][0]["content"] += "!"

    play(REQUEST | {"betas": ["a", "b"], "novel": 1, "extra_body": {"x": 2}}, edit_request=edit)
    request, headers = server.requests[1], server.headers[1]
    assert (request["novel"], request["x"], request["messages"][0]["content"]) == (1, 2, "Go!")
    assert (headers["anthropic-beta"], "anthropic-version" in headers) == ("a,b", True)
    assert not request.keys() & {"betas", "extra_body", "timeout"}


def test_failures_before_content_are_retried(play, server):
    server.replies = [
        refusal(529, "overloaded_error"),
        w.sse(w.start(), w.text(0)[0], w.OVERLOADED),
        HELLO,
    ]
    got = play()
    assert (got.error, got.notices, got.text) == (None, ["retry", "retry"], "Hello")
    assert not got.of(sp.Failed)


@pytest.mark.parametrize(
    ("reply", "kind_of_error", "attempts"),
    [
        (refusal(400, "invalid_request_error"), sp.APIError, 1),
        (refusal(500, "api_error"), sp.APIError, 3),
        (refusal(429, "rate_limit_error", **{"retry-after": "3600"}), sp.APIError, 1),
        (Reply([OPENING, BREAK]), sp.TruncatedError, 1),
        (Reply([b"<html>"]), sp.ProtocolError, 1),
    ],
)
def test_other_failures_leave_the_conversation_intact(reply, kind_of_error, attempts, play, server):
    server.answer = lambda request: reply
    got = play()
    assert (type(got.error), len(server.requests)) == (kind_of_error, attempts)
    assert got.parser.next_request() == REQUEST | {"stream": True}


def test_what_the_sdk_has_retried_is_not_retried_again(server):
    server.answer = lambda request: refusal(529, "overloaded_error", **{"retry-after-ms": "1"})
    client = client_for(server.url, "sdk", max_retries=1)
    with client, pytest.raises(sp.APIError) as raised, sp.run(client, REQUEST) as turn:
        list(turn)
    assert (len(server.requests), raised.value.status, raised.value.request_id) == (2, 529, "req_1")


def test_a_refused_connection(play):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        got = play(url=f"http://127.0.0.1:{unused.getsockname()[1]}")
    assert isinstance(got.error, sp.TruncatedError)
    assert got.error.__cause__ is not None


def test_responses_are_capped(play, server):
    server.answer = lambda request: w.reply(w.text(0, "a"), reason="pause_turn")
    got = play(max_responses=3)
    assert (type(got.error), len(server.requests), got.parser.end_reason) == (
        sp.LimitError,
        3,
        None,
    )


KEEP_ALIVES = [w.frame(w.PING), 0.01, b"event: ping\ndata: {}\n\n", 0.01, b": alive\n\n", 0.01]


@pytest.mark.parametrize("rest", [KEEP_ALIVES * 1000, [HANG]], ids=["keep-alives", "silence"])
def test_a_stream_without_progress_times_out(rest, play, server):
    server.replies = [Reply([OPENING, *rest])]
    got = play(progress_timeout=0.4)
    assert (type(got.error), got.error.partial.text) == (sp.TruncatedError, "Hel")
    assert rest == [HANG] or "no progress" in str(got.error)  # the body's end is a cut too


def test_pings_after_a_whole_message_are_no_failure(play, server):
    server.replies = [Reply([HELLO, *[w.frame(w.PING), 0.01] * 3000])]
    got = play(progress_timeout=0.5)
    assert (got.error, got.parser.end_reason) == (None, "end_turn")


@pytest.mark.parametrize("before_the_headers", [True, False])
def test_a_stop_before_the_first_byte_holds(before_the_headers, play, server):
    conversation = sp.Conversation(REQUEST)

    def stopped():
        time.sleep(0.05)
        conversation.interrupt()
        yield TURNS["round trip"][0]

    server.answer = lambda request: Reply(list(stopped()) if before_the_headers else stopped())
    got = play(conversation)
    assert (got.events, conversation.end_reason, len(server.requests)) == ([], "interrupted", 1)


@KINDS
def test_a_stop_from_inside_the_loop_ends_the_turn(kind, server):
    server.replies = [Reply([OPENING, HANG])]
    with client_for(server.url, kind) as client, sp.run(client, REQUEST) as turn:
        for event in turn:
            if isinstance(event, sp.TextDelta):
                turn.conversation.interrupt()
    assert turn.conversation.messages[-1]["content"] == [{"type": "text", "text": "Hel"}]


@pytest.mark.parametrize(
    ("mistake", "words"), [({"tools": [print]}, "dict"), ({"max_retrys": 1}, "max_retrys")]
)
def test_likely_mistakes_are_named(mistake, words):
    with pytest.raises(TypeError, match=words), sp.run(httpx.Client(), REQUEST, **mistake):
        pass


def test_mismatched_clients_tools_and_options_are_refused(server):
    with pytest.raises(TypeError, match="arun"), sp.run(httpx.AsyncClient(), REQUEST):
        pass
    with (
        pytest.raises(TypeError, match="arun"),
        sp.run(httpx.Client(), REQUEST, {"a": anyio.sleep}),
    ):
        pass
    with (
        pytest.raises(TypeError, match="strict"),
        sp.run(httpx.Client(), sp.Conversation(REQUEST), strict=True),
    ):
        pass


@pytest.mark.anyio
async def test_parallel_calls_overlap_and_report_as_they_finish(server):
    names = ["slow", "thread_a", "thread_b"]
    server.replies = [
        w.reply(*[w.call(n, x, name=x) for n, x in enumerate(names)], reason="tool_use"),
        HELLO,
    ]
    both_threads, others_reported = threading.Barrier(2, timeout=10), anyio.Event()

    async def slow(call):
        await others_reported.wait()
        return "last"

    tools = {"slow": slow} | dict.fromkeys(names[1:], lambda call: str(both_threads.wait()))
    finished = []
    async with (
        client_for(server.url, "httpx", True) as client,
        sp.arun(client, REQUEST, tools) as turn,
    ):
        async for event in turn:
            if isinstance(event, sp.CallFinished):
                finished.append(event.result)
                if len(finished) == 2:
                    others_reported.set()
    assert [result.is_error for result in finished] == [False] * 3
    assert finished[-1].content == "last"


@pytest.mark.anyio
async def test_a_tool_that_was_cancelled_is_not_run_again(server):
    server.replies = [TURNS["deferred fetch"][0]]
    conversation = sp.Conversation(REQUEST)

    async def lookup(call):
        scope.cancel()
        await anyio.sleep_forever()

    async with client_for(server.url, "httpx", True) as client:
        with anyio.CancelScope() as scope:
            async with sp.arun(client, conversation, {"lookup": lookup}) as turn:
                [event async for event in turn]
    assert "stopped" in conversation.next_request()["messages"][-1]["content"][0]["content"]


@KINDS
def test_abandoned_streams_leave_no_connection_open(kind, server):
    server.answer = lambda request: Reply([OPENING, HANG])
    with client_for(server.url, kind) as client:
        for _ in range(200):
            with sp.run(client, REQUEST) as turn:
                assert any(isinstance(event, sp.TextDelta) for event in turn)
        assert server.all_clients_leave()


@KINDS
@pytest.mark.anyio
async def test_break_error_and_cancellation_leave_no_connection_open(kind, server):
    server.answer = lambda request: Reply([OPENING, HANG])

    async def abandon(how):
        with anyio.CancelScope() as scope:
            async with sp.arun(client, REQUEST) as turn:
                async for event in turn:
                    if isinstance(event, sp.TextDelta):
                        if how == "error":
                            raise KeyError
                        if how == "break":
                            break
                        scope.cancel()
                        if how == "cancel in the body":
                            await anyio.sleep(0)
        assert turn.conversation.responses[0].cut

    async with client_for(server.url, kind, True) as client:
        for _ in range(40):
            for how in ("break", "cancel while reading", "cancel in the body"):
                await abandon(how)
            with pytest.raises(KeyError):
                await abandon("error")
        assert server.all_clients_leave()
