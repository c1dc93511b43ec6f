import copy
import json

import anthropic.types
import httpx
import pytest
from aiohttp import ClientTimeout
from hypothesis import given, settings
from hypothesis import strategies as st

import streamparse as sp

from .. import wire as w
from ..paths import FIXTURES
from ..strict_api import REQUEST, TURNS, fault_in
from ..wire import reply

RESUMABLE = {"resumption": {"type": "enabled"}}


def token(value="tok"):
    return {"resumption": {"type": "available", "token": value}}


def after(*bodies, **changes):
    conversation = sp.Conversation(REQUEST | changes)
    for body in bodies:
        for call in conversation.calls_to_run:
            conversation.add_result(call.id, "ok")
        conversation.next_request()
        list(sp.parse(body, conversation))
    return conversation


def outline(request):
    return [
        message["content"]
        if isinstance(message["content"], str)
        else [
            block.get("id") or block.get("tool_use_id") or block["type"]
            for block in message["content"]
        ]
        for message in request["messages"]
    ]


def test_results_go_back_alone_and_in_the_order_of_their_calls():
    before = copy.deepcopy(REQUEST)
    conversation = after(TURNS["round trip"][0])
    conversation.add_result("t2", "two")
    with pytest.raises(ValueError, match=r"lookup \(t1\)"):
        conversation.next_request()
    conversation.add_result("t1", [{"type": "text", "text": "one"}])
    request = conversation.next_request()
    assert outline(request) == ["Go", ["thinking", "t1", "t2"], ["t1", "t2"]]
    assert request["stream"] is True
    request["messages"][1]["content"].clear()
    request["tools"].clear()
    assert fault_in(conversation.next_request()) is None
    assert before == REQUEST


@pytest.mark.parametrize(
    "reason",
    [
        "end_turn",
        "stop_sequence",
        "max_tokens",
        "server_timeout",
        "model_context_window_exceeded",
        "new",
    ],
)
def test_stop_reasons_that_end_the_turn(reason):
    conversation = after(reply(w.text(0, "Hi"), reason=reason))
    assert (conversation.next_request(), conversation.end_reason) == (None, reason)
    conversation.add_user("More")
    assert outline(conversation.next_request()) == ["Go", ["text"], "More"]
    assert (conversation.responses, conversation.end_reason) == ([], None)


@pytest.mark.parametrize("reason", ["refusal", "schema_enforcement_failed"])
def test_a_refused_response_stays_out_of_the_history(reason):
    refused = reply(w.result(0, "s1"), w.server_call(1, "s2"), w.call(2, "t1"), reason=reason)
    conversation = after(TURNS["double pause"][0], refused)
    assert (conversation.end_reason, conversation.pending) == (reason, [])
    conversation.add_user("Other")
    assert outline(conversation.next_request()) == ["Go", ["text"], "Other"]


def test_a_server_call_that_the_turn_left_open_does_not_block_the_next():
    conversation = after(reply(w.text(0, "a"), w.server_call(1, "s1"), reason="max_tokens"))
    assert [event.call.id for event in conversation.add_user("More")] == ["s1"]
    assert fault_in(conversation.next_request()) is None


def test_an_invalid_input_is_answered():
    [result] = after(TURNS["invalid input"][0]).next_request()["messages"][-1]["content"]
    assert (json.loads(result["content"]), result["is_error"]) == ({"INVALID_JSON": "{oops"}, True)


def test_a_failed_response_leaves_the_request_as_it_was():
    conversation = after(TURNS["double pause"][0])
    request = conversation.next_request()
    with pytest.raises(sp.APIError):
        list(
            sp.parse(
                w.sse(w.start(container={"id": "x"}), w.result(0, "s1"), w.OVERLOADED), conversation
            )
        )
    assert conversation.next_request() == request
    assert [message.cut for message in conversation.responses] == [False, True]


def test_a_forced_tool_is_relaxed_for_the_rest_of_the_turn():
    forced = {"type": "tool", "name": "lookup", "disable_parallel_tool_use": True}
    conversation = after(TURNS["invalid input"][0], tool_choice=forced)
    relaxed = conversation.next_request()["tool_choice"]
    assert relaxed == {"type": "auto", "disable_parallel_tool_use": True}
    conversation.add_user("Again")
    assert conversation.next_request()["tool_choice"] == forced


def test_the_last_container_is_carried():
    skills = {"skills": [{"skill_id": "pptx"}]}
    bodies = [reply(reason="pause_turn", container={"id": id}) for id in "ab"]
    assert (
        after(*bodies, reply(reason="pause_turn"), container=skills).next_request()["container"]
        == "b"
    )
    request = after(*bodies, TURNS["invalid input"][0], container=skills).next_request()
    assert request["container"] == skills | {"id": "b"}


@pytest.mark.parametrize("reason", ["max_tokens", "server_timeout", "pause_turn"])
def test_a_token_resumes_the_same_request_once(reason):
    forced = {"tool_choice": {"type": "any"}}
    cut = reply(w.thinking(0), w.call(1, "t1"), reason=reason, stop_details=token())
    request = after(cut, **RESUMABLE, **forced).next_request()
    assert request["resumption"] == {"type": "enabled", "token": "tok"}
    assert (outline(request), request["tool_choice"]) == (
        ["Go", ["thinking", "t1"]],
        {"type": "any"},
    )
    assert sp.check_request(request) == []

    conversation = after(cut, reply(w.call(0, "t2"), reason="tool_use"), **RESUMABLE)
    conversation.add_result("t2", "ok")
    conversation.add_result("t1", "ok")
    request = conversation.next_request()
    assert (request["resumption"], outline(request)[-1]) == ({"type": "enabled"}, ["t1", "t2"])


def test_a_pause_without_a_token_turns_resumption_off_wherever_it_was_given():
    request = after(TURNS["double pause"][0], extra_body=RESUMABLE).next_request()
    assert request["extra_body"] == {"resumption": {"type": "disabled"}}
    assert "resumption" not in request


def test_compaction():
    summary = reply(w.whole(0, {"type": "compaction", "content": "So far"}), reason="compaction")
    assert outline(after(summary).next_request()) == ["Go", ["compaction"]]
    on_demand = after(summary, compaction={"type": "summarize"})
    assert on_demand.end_reason == "compaction"
    on_demand.add_user("More")
    assert outline(request := on_demand.next_request()) == [["compaction"], "More"]
    assert "compaction" not in request
    nothing = reply(w.whole(0, {"type": "compaction", "content": None}), reason="compaction")
    assert after(nothing, compaction={"type": "summarize"}).messages == REQUEST["messages"]


def test_a_fallback_reaches_back_over_a_pause():
    paused = reply(w.thinking(0), w.text(1, "a"), w.server_call(2, "s1"), reason="pause_turn")
    conversation = after(paused, reply(w.fallback(0), w.text(1, "b"), reason="pause_turn"))
    assert outline(conversation.next_request()) == ["Go", ["text", "fallback", "text"]]
    assert conversation.pending == []


def test_a_running_call_gets_its_last_result_in_a_later_message():
    conversation = after(reply(w.call(0, "t1"), reason="tool_use"))
    conversation.add_result("t1", "Started", status="running")
    conversation.next_request()
    list(sp.parse(reply(w.call(0, "t2", name="wait"), reason="tool_use"), conversation))
    conversation.add_result("t1", "Finished", status="completed")
    conversation = sp.Conversation.restore(conversation.state())
    conversation.add_result("t2", "Waited")
    request = conversation.next_request()
    assert outline(request) == ["Go", ["t1"], ["t1"], ["t2"], ["t1", "t2"]]
    assert sp.check_request(request | {"tools": [{"type": "wait_20261101"}]}) == []


@pytest.mark.parametrize("is_retried", [False, True])
def test_a_last_result_that_comes_while_a_request_is_out(is_retried):
    conversation = after(reply(w.call(0, "t1"), reason="tool_use"))
    conversation.add_result("t1", "Started", status="running")
    conversation.next_request()
    conversation.add_result("t1", "Finished")
    if not is_retried:
        list(sp.parse(reply(w.text(0, "Waiting")), conversation))
        conversation.add_user("And?")
    messages = conversation.next_request()["messages"]
    results = [[b["content"] for b in m["content"] if "content" in b] for m in messages[2::2]]
    assert results == ([["Finished"]] if is_retried else [["Started"], ["Finished"]])


def test_an_interrupted_compaction_is_forgotten():
    conversation = after(compaction={"type": "summarize"})
    conversation.feed(
        w.sse(w.start(), w.whole(0, {"type": "compaction", "content": "a", "signature": "s"}))
    )
    conversation.interrupt()
    conversation.add_user("More")
    assert (outline(request := conversation.next_request()), "compaction" in request) == (
        ["Go", "More"],
        False,
    )


def test_no_event_follows_a_stop():
    conversation, seen = after(), []
    for event in sp.parse(
        reply(w.text(0, "a", "b"), w.call(1, "t1"), reason="tool_use"), conversation
    ):
        seen.append(event.type)
        if event.type == "text_delta":
            conversation.interrupt()
    assert seen == ["message_started", "block_started", "text_delta"]


def test_the_sdks_own_option_objects_are_passed_on():
    options = {"timeout": anthropic.Timeout(5), "extra_headers": {"x-a": anthropic.omit}}
    conversation = after(tools=iter(REQUEST["tools"]), **options)
    assert conversation.next_request() == REQUEST | options | {"stream": True}


@pytest.mark.parametrize(
    "timeout",
    [anthropic.Timeout(5, read=None), httpx.Timeout(5, pool=1), ClientTimeout(3, 1), (1, 2), 7],
)
def test_options_that_are_objects_are_saved(timeout):
    headers = {"x-a": anthropic.omit, "anthropic-beta": "b"}
    state = after(timeout=timeout, extra_headers=headers).state()
    request = sp.Conversation.restore(sp.Conversation.restore(state).state()).next_request()
    assert (request["timeout"], request["extra_headers"]["anthropic-beta"]) == (timeout, "b")
    assert isinstance(request["extra_headers"]["x-a"], anthropic.Omit)


def test_results_that_cannot_be_sent_are_refused():
    with pytest.raises(ValueError, match="must be text"):
        after(TURNS["from code"][0]).add_result("t1", [{"type": "image"}])
    conversation = after()
    conversation.feed(w.sse(w.start(), w.call(0, "t1")))
    with pytest.raises(ValueError, match="not whole"):
        conversation.add_result("t1", "early")


def test_a_thread_is_refused():
    with pytest.raises(ValueError, match="thread"):
        after(thread={"type": "create"})


def test_sdk_objects_and_open_calls_in_the_history():
    block = anthropic.types.ToolUseBlock(type="tool_use", id="t1", name="lookup", input={})
    history = [*REQUEST["messages"], {"role": "assistant", "content": [block]}]
    conversation = after(messages=history, system=anthropic.omit)
    conversation.add_result("t1", "ok")
    request = conversation.next_request()
    assert request["messages"][1]["content"] == [block.to_dict()]
    assert (fault_in(request), "system" in request) == (None, False)


def test_an_unstreamed_paused_message():
    conversation = after()
    conversation.feed_event(w.read(TURNS["double pause"][0]).message.to_dict())
    assert outline(conversation.next_request()) == ["Go", ["text", "s1"]]


def test_add_user_with_open_calls():
    conversation = after(TURNS["deferred fetch"][0])
    with pytest.raises(ValueError, match="s1"):
        conversation.add_user("Never mind")
    dropped = conversation.add_user("Never mind", cancel_calls=True)
    assert [event.call.id for event in dropped] == ["s1", "t1"]
    assert outline(conversation.next_request()) == ["Go", ["t1"], ["t1"], "Never mind"]


def test_usage_counts_every_pass():
    passes = [
        {"type": kind, "input_tokens": 100} for kind in ("message", "compaction", "advisor_message")
    ]
    usage = {
        "output_tokens": 5,
        "server_tool_use": {"web_search_requests": 2},
        "iterations": passes,
    }
    assert after(*[reply(reason="pause_turn", usage=usage)] * 2).usage == {
        "input_tokens": 418,
        "output_tokens": 10,
        "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": 0,
        "server_tool_use": {"web_search_requests": 4},
    }


def test_usage_leaves_out_the_model_that_declined():
    kinds = ["message", "compaction", "message", "fallback_message"]
    passes = [{"type": kind, "input_tokens": 10**n} for n, kind in enumerate(kinds)]
    usage = {"input_tokens": 1100, "iterations": passes}
    assert after(reply(usage=usage)).usage["input_tokens"] == 1110


def test_interrupt_keeps_the_text_and_the_finished_pairs():
    conversation = after(TURNS["double pause"][0])
    conversation.feed(
        w.sse(w.start(), w.result(0, "s1"), w.server_call(1, "s2"), w.text(2, "Hel")[:-1])
    )
    conversation.interrupt()
    assert (conversation.next_request(), conversation.end_reason) == (None, "interrupted")
    assert conversation.interrupt() == []
    conversation.add_user("Wait")
    assert outline(conversation.next_request()) == ["Go", ["text", "s1"], ["s1", "text"], "Wait"]


@pytest.mark.parametrize("name", TURNS)
def test_after_an_interrupt_at_any_point_the_next_request_is_legal(name):
    for number, body in enumerate(TURNS[name]):
        conversation = after(*TURNS[name][:number])
        for call in conversation.calls_to_run:
            conversation.add_result(call.id, "ok")
        state = conversation.state()
        # A part of a line is only buffered, so a few places in each line stand for the rest.
        for at in (
            at for at in range(len(body) + 1) if at % 16 == 0 or b"\n" in body[at - 1 : at + 2]
        ):
            conversation = sp.Conversation.restore(state)
            shown = "".join(e.text for e in conversation.feed(body[:at]) if e.type == "text_delta")
            conversation.interrupt()
            conversation.add_user("Stop")
            request = conversation.next_request()
            assert (sp.check_request(request), fault_in(request)) == ([], None)
            assert shown in json.dumps(request)
            assert conversation.pending == []


BODIES = [body for bodies in TURNS.values() for body in bodies] + [
    w.sse(w.start(), w.text(0, "Cut"), w.OVERLOADED),
    reply(w.call(0, "t9"), reason="max_tokens", stop_details=token()),
    reply(w.fallback(0), w.call(1, "t8"), reason="tool_use"),
    reply(w.result(0, "s1"), reason="refusal"),
]
STEPS = st.sampled_from(["request", "result", "running", "interrupt", "user", *range(len(BODIES))])


def take(step, conversation):
    try:
        if step == "request":
            return conversation.next_request()
        if step in ("result", "running"):
            status = "running" if step == "running" else None
            return conversation.add_result(conversation.pending[-1].id, "ok", status=status)
        if step == "interrupt":
            return conversation.interrupt()
        if step == "user":
            return conversation.add_user("Next")
        return list(sp.parse(BODIES[step], conversation))
    except (ValueError, IndexError, sp.StreamError) as error:
        return repr(error)


@settings(max_examples=400)
@given(
    st.lists(STEPS, max_size=10, unique_by=lambda step: step if isinstance(step, int) else object())
)
def test_saving_and_restoring_between_any_two_steps_changes_nothing(steps):
    kept, restored = after(**RESUMABLE), after(**RESUMABLE)
    for step in steps:
        if isinstance(step, int) and (kept.calls_to_run or kept.end_reason):
            continue  # no request could have asked for this response
        if isinstance(step, int) and any(
            f'"id":"{id}"'.encode() in BODIES[step] and f'"{id}"' in kept.state()
            for id in ("t1", "t2", "s1", "c1")
        ):
            continue  # the API never uses an id twice
        assert take(step, kept) == take(step, restored)
        restored = sp.Conversation.restore(restored.state())
        for name in ("pending", "calls_to_run", "responses", "end_reason", "messages", "usage"):
            assert getattr(kept, name) == getattr(restored, name), name


def test_the_version_1_state_opens():
    conversation = sp.Conversation.restore((FIXTURES / "state-v1.json").read_bytes())
    assert [call.id for call in conversation.pending] == ["c1", "t2"]
    assert conversation.usage["output_tokens"] == 7
    assert conversation.responses[0].content[2].parent_id == "c1"
    conversation.add_result("t2", "two")
    request = conversation.next_request()
    assert outline(request) == ["Go", ["thinking", "c1", "t1", "t2"], ["t1", "t2"]]
    assert (request["container"], request["tool_choice"]) == ("box_1", {"type": "auto"})


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ("{", "cannot restore"),
        ("[]", "does not come from"),
        ({"format": "streamparse.conversation", "version": 3}, "version 3"),
        ({"format": "streamparse.conversation", "version": 2}, "request"),
        ({"format": "streamparse.conversation", "version": 1}, "settings"),
    ],
)
def test_other_states_are_refused(state, words):
    with pytest.raises(ValueError, match=words):
        sp.Conversation.restore(state)


def test_a_result_whose_stop_had_not_come_finishes_its_call_at_an_interrupt():
    conversation = after(TURNS["double pause"][0])
    conversation.feed(w.sse(w.start(), w.result(0, "s1")[:1]))
    assert [event.type for event in conversation.interrupt()] == [
        *("block_done", "call_finished", "failed")
    ]
