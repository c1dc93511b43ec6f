"""Tool inputs, and the pairing of calls with results."""

import pytest

import streamparse as sp

from .. import wire as w
from ..wire import read, reply, sse


def ids(calls):
    return [call.id for call in calls]


@pytest.mark.parametrize(
    "raw",
    ['{"a": oops}', '{"a":"\n"}', "[1]", "null", '{"a":NaN}', '{"a":1e999}', '{"a":1,}', "\u00a0"],
)
def test_an_invalid_input_is_dropped_and_kept_as_text(raw):
    got = read(reply(w.call(0, "t1", raw), reason="tool_use"))
    call = got.message.content[0]
    assert (call.input, call.raw_input, got.dropped) == ({}, raw, [("t1", "invalid")])
    assert not got.of(sp.CallReady)


@pytest.mark.parametrize("closing", [[], [w.stop(0)]])
@pytest.mark.parametrize(("reason", "why"), [("max_tokens", "cut"), ("tool_use", "invalid")])
def test_an_unfinished_input_never_runs(closing, reason, why):
    got = read(reply(w.call(0, "t1", '{"amount":12')[:-1], closing, reason=reason))
    assert (got.dropped, got.pending) == ([("t1", why)], [])
    assert len(got.message.to_param()["content"]) == (why == "invalid")
    assert got.of(sp.BlockDone)[0].cut


@pytest.mark.parametrize(
    ("fragments", "given", "expected"),
    [
        ([" ", '{"a":1}'], {}, {"a": 1}),
        (["", " "], {"a": 1}, {"a": 1}),
        (['{"b":2}'], {"a": 1}, {"b": 2}),
        (['{"a":1,"a":2}'], {}, {"a": 2}),
        ([], '{"a":1}', {"a": 1}),
        (['{"a":1}'], "", {"a": 1}),
        ([], None, {}),
    ],
)
def test_where_an_input_comes_from(fragments, given, expected):
    got = read(reply(w.call(0, "t1", *fragments, input=given), reason="tool_use"))
    assert got.of(sp.CallReady)[0].call.input == got.content[0]["input"] == expected


def test_a_list_as_the_start_blocks_input_is_invalid():
    assert read(reply(w.call(0, "t1", input=[1]), reason="tool_use")).dropped == [("t1", "invalid")]


def test_a_client_call_is_ready_only_when_the_response_is_whole():
    parser = sp.Parser()
    events = parser.feed(
        sse(w.start(), w.call(0, "t1"), w.server_call(1, "s1"), w.end("tool_use")[0])
    )
    assert [event.call.id for event in events if isinstance(event, sp.CallReady)] == ["s1"]
    assert (ids(parser.pending), parser.calls_to_run) == (["t1", "s1"], [])
    assert [event.type for event in parser.feed(sse(w.STOP))] == ["call_ready", "message_done"]
    assert ids(parser.calls_to_run) == ["t1"]


@pytest.mark.parametrize("reason", ["max_tokens", "pause_turn", "stop_sequence", "brand_new"])
def test_other_stop_reasons_drop_client_calls(reason):
    got = read(reply(w.call(0, "t1"), w.server_call(1, "s1"), reason=reason))
    assert (got.dropped, got.pending) == ([("t1", "stop_reason")], ["s1"])


def test_kinds_and_parents_come_from_the_block():
    blocks = [
        w.server_call(0, "toolu_odd", name="code_execution"),
        w.call(1, "m1", type="mcp_tool_use"),
        w.call(2, "x1", '{"a":1}', type="future_tool_use", caller=w.from_code("toolu_odd")),
        w.result(3, "x1", type="future_tool_result"),
    ]
    got = read(reply(*blocks))
    assert [call.kind for call in got.parser.pending] == ["server", "mcp"]
    finished = got.of(sp.CallFinished)[0].call
    assert (finished.parent_id, finished.input) == ("toolu_odd", {"a": 1})


def test_a_retry_reports_its_pairs_again_in_the_old_order():
    paused = reply(w.server_call(0, "s1"), w.server_call(1, "s2"), reason="pause_turn")
    cut = sse(w.start(), w.result(0, "s1"), w.server_call(1, "s3"), w.call(2, "t1", "{")[:-1])
    got = read(paused, cut)
    assert (got.pending, got.dropped) == (["s1", "s2"], [("s3", "failed"), ("t1", "cut")])
    assert [event.type for event in got.events[-3:]] == ["call_dropped", "call_dropped", "failed"]
    assert read(paused, cut, reply(w.result(0, "s1"))).ids(sp.CallFinished) == ["s1", "s1"]


def test_history_opens_its_unanswered_calls():
    def use(id, type="tool_use"):
        return {"type": type, "id": id, "name": "n", "input": {}}

    def answer(id, **fields):
        return {"type": "tool_result", "tool_use_id": id, **fields}

    history = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": [use("voided", "server_tool_use")]},
        {"role": "assistant", "content": [{"type": "fallback"}, use("s1", "server_tool_use")]},
        {"role": "assistant", "content": [use("t1"), use("t2"), use("t3")]},
        {"role": "user", "content": [answer("t1"), answer("t2", status="running")]},
    ]
    got = read(reply(w.result(0, "s1")), history=history)
    assert got.ids(sp.CallFinished) == ["s1"]
    assert (got.pending, ids(got.parser.calls_to_run)) == (["t2", "t3"], ["t3"])


def test_client_results():
    body = reply(w.call(0, "t1", toolset_name="set"), w.server_call(1, "s1"), reason="tool_use")
    parser = read(body).parser
    [interim] = parser.add_result("t1", "Started", status="running")
    assert interim.result.is_running
    assert (ids(parser.pending), parser.calls_to_run) == (["t1", "s1"], [])
    with pytest.raises(ValueError, match="combined"):
        parser.add_result("t1", "x", is_error=True, status="failed")
    with pytest.raises(TypeError, match="string or a list"):
        parser.add_result("t1", {"a": 1})
    [last] = parser.add_result("t1", "No\udc80", is_error=True)
    assert last.result.to_dict() == {
        "type": "tool_result",
        "tool_use_id": "t1",
        "content": "No\ufffd",
        "is_error": True,
        "toolset_name": "set",
    }
    for id in ("t1", "s1", "never"):
        with pytest.raises(ValueError, match=id):
            parser.add_result(id, "x")


def test_a_failure_does_not_take_back_a_client_result():
    parser = read(reply(w.call(0, "t1"), reason="tool_use")).parser
    parser.feed(sse(w.start()))
    parser.add_result("t1", "x")
    parser.abort()
    assert parser.pending == []


def test_a_repeated_call_is_ready_once_and_goes_back_once():
    got = read(reply(w.call(0, "t1", "{}"), w.call(1, "t1", "{}"), reason="tool_use"))
    assert (got.ids(sp.CallReady), got.notices) == (["t1"], ["repeated_call"])
    assert len(got.message.to_param()["content"]) == 1


def test_a_result_sent_twice_pairs_once():
    got = read(reply(w.server_call(0, "s1"), w.result(1, "s1")), reply(w.result(0, "s1")))
    assert (got.ids(sp.CallFinished), got.notices) == (["s1"], ["result_without_call"])


def test_a_call_that_is_still_open_is_not_announced_again():
    body = reply(w.call(0, "t1"), reason="tool_use")
    assert read(body, body).ids(sp.CallReady) == ["t1"]


def test_a_result_ends_its_call_if_nothing_else_did():
    got = read(reply(w.server_call(0, "s1", "{}")[:-1], w.result(1, "s1")))
    assert (got.ids(sp.CallFinished), got.pending, got.notices) == (["s1"], [], ["missing_stop"])


@pytest.mark.parametrize(("fragments", "ready"), [([], []), (["{}"], ["t1"])])
def test_a_call_whose_input_may_have_come_as_text_does_not_run(fragments, ready):
    *opening, closing = w.call(0, "t1", *fragments)
    got = read(reply(opening, w.delta(0, "text_delta", text='{"a":1}'), closing, reason="tool_use"))
    assert (got.ids(sp.CallReady), len(got.of(sp.Unknown))) == (ready, 1)
