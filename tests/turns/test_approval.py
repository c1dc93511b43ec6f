"""A deferred call runs only after `approve`, and no call runs twice."""

import json
import threading

import anyio
import pytest

import streamparse as sp

from .. import wire as w
from ..paths import FIXTURES
from ..strict_api import REQUEST, TURNS, playing
from .playing import ASK, HELLO, client_for


class Lookup:
    def __init__(self):
        self.ran = []
        self.tools = {"lookup": lambda call: self.ran.append(call.id) or "ok"}


@pytest.fixture
def lookup(server):
    server.answer = playing(TURNS["round trip"])
    return Lookup()


def ids(calls):
    return [call.id for call in calls]


def first_is_deferred(call):
    return call.id == "t1"


def test_a_saved_call_waits_whatever_the_next_runs_options(play, lookup):
    waiting = play(tools=lookup.tools, defer=first_is_deferred).parser
    restored = sp.Conversation.restore(waiting.state())
    assert ids(restored.deferred) == ids(restored.calls_to_run) == ["t1"]
    for options in {}, {"defer": lambda call: False}:
        with pytest.raises(ValueError, match="approve or deny"):
            play(restored, lookup.tools, **options)
    restored.approve("t1")
    got = play(sp.Conversation.restore(restored.state()), lookup.tools, defer=first_is_deferred)
    assert (lookup.ran, got.message.text) == (["t2", "t1"], "Done")


def test_a_denial_reaches_the_model(play, lookup, server):
    conversation = play(tools=lookup.tools, defer=lambda call: True).parser
    [finished] = conversation.deny("t1", "Not today.")
    conversation.deny("t2")
    play(sp.Conversation.restore(conversation.state()), lookup.tools)
    first, second = server.requests[1]["messages"][-1]["content"]
    assert (first, lookup.ran) == (finished.result.to_dict(), [])
    assert first["is_error"] and first["content"] == second["content"] + " Not today."


def test_one_approved_call_runs_while_another_waits(play, lookup, server):
    conversation = play(tools=lookup.tools, defer=lambda call: True).parser
    conversation.approve("t2")
    play(conversation, lookup.tools)
    assert (lookup.ran, ids(conversation.deferred), len(server.requests)) == (["t2"], ["t1"], 1)


def test_a_decision_is_made_once(play, lookup):
    conversation = play(tools=lookup.tools, defer=first_is_deferred).parser
    conversation.approve("t1")
    for decide in conversation.approve, conversation.deny:
        for call_id in "t1", "t2", "t9":
            with pytest.raises(ValueError, match=call_id):
                decide(call_id)


def test_a_call_is_deferred_before_anyone_can_save_it(play, lookup):
    saved = []

    def save_and_approve(event):
        if isinstance(event, sp.CallReady) and event.call.id == "t1":
            saved.append(sp.Conversation.restore(play.turn.conversation.state()))
            play.turn.conversation.approve("t1")

    got = play(tools=lookup.tools, defer=first_is_deferred, on_event=save_and_approve)
    assert (ids(saved[0].deferred), got.message.text) == (["t1"], "Done")


def test_a_defer_that_raises_approves_nothing(play, lookup):
    conversation = sp.Conversation(REQUEST)
    with pytest.raises(KeyError):
        play(conversation, lookup.tools, defer=lambda call: call.input["amount"] > 9)
    assert (lookup.ran, ids(conversation.deferred)) == ([], ["t1", "t2"])


@pytest.mark.anyio
async def test_an_approval_does_not_wait_for_a_running_tool(lookup, server):
    has_run = anyio.Event()

    async def tool(call):
        if call.id == "t1":
            has_run.set()
        else:
            threading.Thread(target=turn.conversation.approve, args=["t1"]).start()
            await has_run.wait()
        return "ok"

    async with client_for(server.url, "httpx", True) as client:
        async with sp.arun(client, REQUEST, {"lookup": tool}, defer=first_is_deferred) as turn:
            assert [event async for event in turn][-1].message.text == "Done"


def test_a_call_that_had_started_when_it_was_saved_gets_an_error(play, server):
    server.replies, saved = [ASK, HELLO, HELLO], []
    conversation = sp.Conversation(REQUEST)

    def tool(call):
        saved.append((conversation.state(), conversation.calls_to_run))
        return "Paid."

    play(conversation, {"lookup": tool})
    play(sp.Conversation.restore(saved[0][0]), {"lookup": tool})
    [(_, calls_to_run)], [result] = saved, server.requests[2]["messages"][-1]["content"]
    assert (calls_to_run, result["is_error"]) == ([], True)
    assert "may have taken effect" in result["content"]


def test_a_result_from_the_consumer_takes_the_tools_place(play, lookup):
    def answer(event):
        if isinstance(event, sp.CallReady):
            play.turn.conversation.add_result(event.call.id, "Cached.")

    assert (play(tools=lookup.tools, on_event=answer).message.text, lookup.ran) == ("Done", [])


def test_the_open_calls_of_a_version_1_state_wait_for_a_decision():
    conversation = sp.Conversation.restore((FIXTURES / "state-v1.json").read_bytes())
    assert ids(conversation.deferred) == ["t2"]


def test_the_version_2_state_opens_and_is_what_we_write():
    text = (FIXTURES / "state-v2.json").read_text("utf-8")
    conversation = sp.Conversation.restore(text)
    assert (ids(conversation.deferred), ids(conversation.calls_to_run)) == (["t1"], ["t1", "t2"])
    [response] = conversation.responses
    assert (response.request_id, response.content[-1].raw_input) == ("req_1", "{oops")
    results = {r["tool_use_id"]: r["content"] for r in conversation.messages[-1]["content"]}
    assert list(results) == ["t3", "t4"] and "may have taken effect" in results["t3"]

    written, stored = json.loads(conversation.state()), json.loads(text)
    del written["results"]["t3"], stored["permits"]["t3"]
    assert written == stored


def test_a_response_that_is_arriving_is_saved_as_cut():
    conversation = sp.Conversation(REQUEST)
    conversation.feed(w.sse(w.start(), w.text(0, "Hi"), w.call(1, "t1", '{"q"')[:-1]))
    [saved] = sp.Conversation.restore(conversation.state()).responses
    assert (saved.cut, saved.content) == (True, conversation.message.content)
