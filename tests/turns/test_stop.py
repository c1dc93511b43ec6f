"""Stop at each thing that a turn can be waiting for, and who owns the conversation meanwhile."""

import asyncio
import gc
import signal
import sys
import threading
import warnings

import anyio
import httpx
import pytest

import streamparse as sp
from streamparse import recording
from streamparse._turns import threads

from .. import wire as w
from ..loopback import HANG, Reply, refusal
from ..strict_api import REQUEST, TURNS, playing
from .playing import ASK, HELLO, OPENING, TOOLS, client_for


def assert_stopped(got):
    assert (got.error, got.of(sp.Failed)) == (None, [got.events[-1]])
    assert (got.events[-1].kind, got.parser.end_reason) == ("aborted", "interrupted")


def soon(function):
    threading.Timer(0.05, function).start()


def test_a_stalled_read(play, server):
    server.replies = [Reply([OPENING, HANG])]
    got = play(on_event=lambda event: isinstance(event, sp.TextDelta) and soon(play.stop))
    assert_stopped(got)
    assert got.parser.messages[-1]["content"] == [{"type": "text", "text": "Hel"}]


def test_a_request_with_no_answer_yet(play, server, never):
    has_answered = []

    def answer(request):
        play.stop()
        has_answered.append(never.wait(30))
        return HELLO

    server.answer = answer
    assert_stopped(play())
    assert has_answered == []


def test_a_backoff(play, server):
    server.replies = [refusal(529, "overloaded_error", **{"retry-after": "50"})]
    got = play(on_event=lambda event: isinstance(event, sp.Notice) and soon(play.stop))
    assert_stopped(got)
    assert len(server.requests) == 1


def test_the_sdk_sends_no_retry_of_its_own_after_a_stop(server, monkeypatch):
    start, readers = threads.start, []
    monkeypatch.setattr(threads, "start", lambda *work: readers.append(start(*work)) or readers[-1])

    def answer(request):
        turn.stop()
        return refusal(529, "overloaded_error", **{"retry-after-ms": "1"})

    server.answer = answer
    with client_for(server.url, "sdk", max_retries=5) as client:
        with sp.run(client, REQUEST) as turn:
            list(turn)
        [done] = readers
        done.wait()
    assert len(server.requests) == 1


def test_a_source_that_has_no_socket(never):
    def chunks():
        yield OPENING
        soon(turn.stop)
        never.wait()

    transport = httpx.MockTransport(lambda request: httpx.Response(200, content=chunks()))
    with sp.run(httpx.Client(transport=transport), REQUEST) as turn:
        assert list(turn)[-1].kind == "aborted"


def test_the_result_of_a_running_tool_is_discarded(play, server, never):
    def lookup(call):
        play.stop()
        if play.is_async:
            waited.append(never.wait(20))
        return "Too late."

    server.replies, waited = [ASK], []
    got = play(tools={"lookup": lookup})
    assert_stopped(got)
    assert (got.dropped, waited) == ([("t1", "cancelled")], [])
    assert "may have taken effect" in got.parser.messages[-1]["content"][0]["content"]


@pytest.mark.anyio
async def test_a_running_async_tool_is_cancelled(server):
    server.replies, ended = [ASK], []

    async def lookup(call):
        soon(turn.stop)
        try:
            await anyio.sleep_forever()
        finally:
            ended.append(call.id)

    async with client_for(server.url, "httpx", True) as client:
        async with sp.arun(client, REQUEST, {"lookup": lookup}) as turn:
            events = [event async for event in turn]
    assert (events[-1].kind, ended) == ("aborted", ["t1"])


@pytest.mark.parametrize("kind", [sp.CallReady, sp.MessageDone])
def test_a_call_that_the_consumer_stops_is_not_run(kind, play, server):
    server.replies, ran = [ASK], []
    got = play(tools={"lookup": ran.append}, on_event=play.stop_at(kind))
    assert_stopped(got)
    assert (ran, got.dropped) == ([], [("t1", "cancelled")])


def test_what_follows_a_stop_does_not_depend_on_the_chunks(play, server):
    body = w.reply(w.text(0, "shown", " later"), w.call(1, "t1"), reason="tool_use")
    for chunks in [body], w.split(body, 7), [body.replace(b"\n", b"\r\n")]:
        server.replies = [Reply(chunks)]
        got = play(on_event=play.stop_at(sp.TextDelta))
        assert [event.type for event in got.events[2:]] == ["text_delta", "block_done", "failed"]
        assert got.parser.messages[-1]["content"] == [{"type": "text", "text": "shown"}]


def test_a_stop_after_the_run_changes_nothing(play, server):
    server.replies = [ASK]
    conversation = play(defer=lambda call: True).parser
    before = conversation.state()
    play.stop()
    assert conversation.state() == before


@pytest.mark.parametrize("stop", [sp.Turn.stop, lambda turn: turn.conversation.interrupt()])
def test_a_signal_handler_may_stop_in_the_middle_of_a_step(stop, server):
    def interrupt_the_parser(frame, event, argument):
        if frame.f_code.co_name == "_keep_whole":
            signal.raise_signal(signal.SIGUSR1)

    server.replies = [ASK]
    earlier = signal.signal(signal.SIGUSR1, lambda *_: stop(turn))
    with client_for(server.url, "httpx") as client, sp.run(client, REQUEST, TOOLS) as turn:
        sys.setprofile(interrupt_the_parser)
        try:
            kinds = [event.type for event in turn]
        finally:
            sys.setprofile(None)
            signal.signal(signal.SIGUSR1, earlier)
    assert kinds[-4:] == ["call_ready", "message_done", "call_dropped", "failed"]
    assert [message.cut for message in turn.conversation.responses] == [False]


@pytest.mark.parametrize(
    "revoke",
    [sp.Conversation.interrupt, sp.Conversation.abort, lambda c: c.add_user("No.")],
    ids=["interrupt", "abort", "add_user"],
)
def test_the_next_run_may_begin_at_once(revoke, server):
    server.replies = [Reply([OPENING, HANG]), HELLO]
    conversation = sp.Conversation(REQUEST)
    with client_for(server.url, "httpx") as client:
        with sp.run(client, conversation) as old:
            assert any(isinstance(event, sp.TextDelta) for event in old)
            with pytest.raises(sp.BusyError), sp.run(client, conversation):
                pass
            assert [event.type for event in revoke(conversation)] == ["block_done", "failed"]
            conversation.add_user("Again.")
            new = sp.run(client, conversation)
            turn = new.__enter__()
            assert list(old) == []
        old.stop()
        assert list(turn)[-1].message.text == "Hello"
        new.__exit__(None, None, None)
    assert (len(server.requests), conversation.end_reason) == (2, "end_turn")


@pytest.mark.anyio
async def test_interrupt_returns_what_coalesce_holds_back(server):
    server.replies = [Reply([w.sse(w.start(), w.text(0, "a", "b", "c")[:-1]), HANG])]
    returned = []

    async def interrupt_when_all_is_read():
        while not (message := turn.conversation.message) or message.text != "abc":
            await anyio.sleep(0.001)
        returned.extend(turn.conversation.interrupt())

    async with client_for(server.url, "httpx", True) as client, anyio.create_task_group() as tasks:
        async with sp.arun(client, REQUEST) as turn, sp.coalesce(turn, 100) as merged:
            tasks.start_soon(interrupt_when_all_is_read)
            events = [event async for event in merged]
    assert (events[-1].text, returned[0].text) == ("a", "bc")
    assert [event.type for event in returned[1:]] == ["block_done", "failed"]


@pytest.mark.anyio
async def test_coalesce_around_a_wrapped_turn_starts_no_tool_early(server):
    server.replies, ran = [ASK], []

    async def wrapped(events):
        async for event in events:
            yield event

    async with (
        client_for(server.url, "httpx", True) as client,
        sp.arun(client, REQUEST, {"lookup": ran.append}) as turn,
        sp.coalesce(wrapped(turn), 0.01) as merged,
    ):
        async for event in merged:
            if isinstance(event, sp.CallReady):
                await anyio.sleep(0.05)
                turn.stop()
    assert (ran, event.kind) == ([], "aborted")


def test_a_stop_before_parse_is_remembered():
    conversation = sp.Conversation(REQUEST)
    conversation.next_request()
    conversation.interrupt()
    assert list(sp.parse(ASK, conversation)) == []
    assert (conversation.calls_to_run, conversation.end_reason) == ([], "interrupted")


@pytest.mark.anyio
async def test_giving_up_one_wait_loses_nothing(server):
    goes_on = threading.Event()
    server.replies = [Reply([goes_on, HELLO])]
    async with client_for(server.url, "httpx", True) as client, sp.arun(client, REQUEST) as turn:
        with anyio.move_on_after(0.02):
            await anext(turn)
        goes_on.set()
        assert [event async for event in turn] == list(sp.parse(HELLO))


@pytest.mark.parametrize("coalesced", ["turn", "parse"])
def test_an_abandoned_async_generator_cancels_nothing_else(coalesced, server):
    server.replies, complaints = [Reply([OPENING, HANG])], []

    async def stream(client):
        turn = sp.arun(client, REQUEST) if coalesced == "turn" else client.stream("POST", "/")
        async with turn as given:
            async with sp.coalesce(given if coalesced == "turn" else sp.aparse(given), 1) as merged:
                async for event in merged:
                    yield event

    async def main():
        asyncio.get_running_loop().set_exception_handler(lambda _, c: complaints.append(c))
        async with client_for(server.url, "httpx", True) as client:
            async for event in stream(client):
                if isinstance(event, sp.TextDelta):
                    break
            return await asyncio.to_thread(server.all_clients_leave)

    assert (asyncio.run(main()), complaints) == (True, [])


def test_a_tools_own_cancellation_is_its_failure(server):
    server.answer = playing(TURNS["deferred fetch"])

    async def lookup(call):
        raise asyncio.CancelledError

    async def main():
        async with client_for(server.url, "httpx", True) as client:
            async with sp.arun(client, REQUEST, {"lookup": lookup}) as turn:
                return [event async for event in turn]

    assert asyncio.run(main())[-1].message.text == "Done"
    assert server.requests[1]["messages"][-1]["content"][0]["content"] == "The tool failed."


def test_a_tool_that_exits_ends_the_program_and_is_not_run_again(play, server):
    server.replies, conversation = [ASK], sp.Conversation(REQUEST)
    with pytest.raises(SystemExit):
        play(conversation, {"lookup": lambda call: sys.exit()})
    assert "may have taken effect" in conversation.messages[-1]["content"][0]["content"]


@pytest.mark.parametrize("kind", ["sdk", "httpx"])
@pytest.mark.parametrize("ending", ["break", "error", "lingering body", "flood"])
def test_trio_finds_nothing_unclosed(kind, ending, server):
    steps = {
        "error": [OPENING + w.sse(w.OVERLOADED)],
        "lingering body": [HELLO],
        "flood": [OPENING, *[w.sse(w.delta(0, "text_delta", text="x" * 999))] * 600],
    }.get(ending, [OPENING])
    server.answer = lambda request: Reply([*steps, HANG])

    async def read(events):
        try:
            async for event in events:
                if isinstance(event, sp.TextDelta) and ending in ("break", "flood"):
                    await anyio.sleep(0.1)
                    break
        except sp.APIError:
            assert ending == "error"

    async def main():
        async with client_for(server.url, kind, True) as client:
            async with sp.arun(client, REQUEST) as turn:
                await read(turn)
        if ending != "lingering body":
            async with client_for(server.url, "httpx", True) as client:
                async with client.stream("POST", "/") as response:
                    async with sp.coalesce(sp.aparse(response), 0.01) as merged:
                        await read(merged)
        gc.collect()

    gc.collect()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        anyio.run(main, backend="trio")
    assert [str(warning.message) for warning in caught] == []


def test_a_signal_handler_wakes_a_stalled_read(play, server):
    def send_signal():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    server.replies = [Reply([OPENING, HANG])]
    earlier = signal.signal(signal.SIGUSR1, lambda *_: play.stop())
    try:
        assert_stopped(play(on_event=lambda e: isinstance(e, sp.TextDelta) and soon(send_signal)))
    finally:
        signal.signal(signal.SIGUSR1, earlier)


def test_a_stop_may_follow_ctrl_c_in_the_middle_of_a_step(server):
    def press_ctrl_c(frame, event, argument):
        if frame.f_code.co_name == "_receive":
            raise KeyboardInterrupt

    server.replies = [Reply([OPENING, HANG])]
    with client_for(server.url, "httpx") as client, sp.run(client, REQUEST) as turn:
        assert any(isinstance(event, sp.TextDelta) for event in turn)
        with pytest.raises(KeyboardInterrupt):
            sys.setprofile(press_ctrl_c)
            next(turn)
        turn.stop()
        assert [event.type for event in turn] == ["block_done", "failed"]
    assert turn.conversation.messages[-1]["content"] == [{"type": "text", "text": "Hel"}]


def test_a_tool_that_the_loops_end_cancels_may_have_taken_effect(server):
    server.replies, conversation = [ASK], sp.Conversation(REQUEST)

    async def lookup(call):
        asyncio.current_task().cancel()
        await asyncio.sleep(20)

    async def main():
        async with client_for(server.url, "httpx", True) as client:
            async with sp.arun(client, conversation, {"lookup": lookup}) as turn:
                return await anext(e async for e in turn if isinstance(e, sp.CallFinished))

    assert "may have taken effect" in asyncio.run(main()).result.text


def test_a_stop_is_not_recorded_as_a_broken_connection(server, tmp_path):
    server.replies = [Reply([OPENING, HANG])]
    with client_for(server.url, "httpx") as client, recording.record(client, tmp_path / "a.jsonl"):
        with sp.run(client, REQUEST) as turn:
            assert any(isinstance(event, sp.TextDelta) for event in turn)
    assert [response.ending for response in recording.load(tmp_path / "a.jsonl")] == ["closed"]
