"""A fault costs no more than it touches."""

import json
import pickle
import re
import time

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamparse as sp
from streamparse.ui import AISDKEncoder

from .. import wire as w
from ..oracles import check_both_paths_agree
from ..wire import read, reply, sse

A, B = '{"port":"A"}', '{"port":"B"}'
ASK = reply(w.text(0, "Hel", "lo"), w.call(1, "t1", A), reason="tool_use")
REQUEST = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Go"}]}


def more(index, *pieces):
    return w.call(index, "", *pieces)[1:-1]


def asks(*blocks):
    return reply(*blocks, reason="tool_use")


def ready(got):
    """The inputs that are ready, once the events have been held to each other."""
    assert got.error is None
    calls = [event.call for event in got.of(sp.CallReady)]
    started = [getattr(event.block, "id", None) for event in got.of(sp.BlockStarted)]
    for call in calls:
        text = "".join(e.fragment for e in got.of(sp.InputDelta) if e.call_id == call.id)
        assert json.loads(text.strip() or "{}") == call.input
        assert call in got.message.content
        assert started.count(call.id) == 1
    return [call.input.get("port") for call in calls]


LATE = {
    "midway": ([w.call(0, "t1", '{"port":'), more(0, '"A"}')], ["A"]),
    "after a brace": ([w.call(0, "t1", '{"b":{}'), more(0, ',"port":"A"}')], ["A"]),
    "inside a number": ([w.call(0, "t1", '{"b":1.'), more(0, '5,"port":"A"}')], ["A"]),
    "inside a pair": ([w.call(0, "t1", '{"port":"\ud83d'), more(0, '\ude00"}')], ["😀"]),
    "all of it": ([w.call(0, "t1", ""), more(0, A[:3], A[3:])], ["A"]),
    "a stop for each": ([w.call(0, "t1"), *(w.call(0, "", c)[1:] for c in A)], ["A"]),
    "past other blocks": (
        [w.call(0, "t1", A[:3]), w.text(1, "x"), w.call(2, "t2", B), more(0, A[3:])],
        ["A", "B"],
    ),
    "after all the stops": ([w.call(0, "t"), w.call(1, "t"), more(1, B), more(0, A)], ["A", "B"]),
    "after the stop reason": ([w.call(0, "t1"), w.end("tool_use")[0], more(0, A)], ["A"]),
    "once more": ([w.call(0, "t1", A), more(0, A)], ["A"]),
    "blank": ([w.call(0, "t1", A), more(0, "\n")], ["A"]),
    "never finished": ([w.call(0, "t1"), w.call(1, "t2", B), more(0, A[:5])], ["B"]),
    "a second object": ([w.call(0, "t1", A), w.call(1, "t2", B), more(0, B)], ["B"]),
    "after it was dropped": ([w.call(0, "t1", "[1]"), w.call(1, "t2", B), more(0, A)], ["B"]),
}


@pytest.mark.parametrize("name", LATE)
def test_input_after_its_stop(name):
    blocks, ports = LATE[name]
    got = read(asks(*blocks), fields=True)
    assert ready(got) == ready(read(asks(*blocks))) == ports
    assert got.notices.count("late_input") in (1, 2)
    assert len(got.dropped) + len(ports) == len(got.message.content) - len(got.text)
    assert [event.call for event in got.of(sp.CallReady)] == got.parser.calls_to_run
    whole = {event.call_id: event.value for event in got.of(sp.FieldDone) if not event.path}
    assert all(whole[call.id] == call.input for call in got.parser.pending)
    assert isinstance(read(asks(*blocks), strict=True).error, sp.ProtocolError)


@pytest.mark.parametrize("name", ["blank", "once more"])
def test_late_input_that_adds_nothing_is_not_reported_as_input(name):
    assert [e.fragment for e in read(asks(*LATE[name][0])).of(sp.InputDelta)] == [A]


@pytest.mark.parametrize(("reason", "tokens"), [("end_turn", 1), ("refusal", 0)])
def test_no_output_tokens_is_true_only_of_a_refusal(reason, tokens):
    got = read(reply(w.text(0, "Hi"), reason=reason, usage={"output_tokens": 0}))
    assert got.message.usage["output_tokens"] == tokens


def test_a_block_that_stops_midway_is_done_when_its_input_is():
    [done] = read(asks(*LATE["midway"][0])).of(sp.BlockDone)
    assert (done.cut, done.block.input) == (False, {"port": "A"})


@pytest.mark.parametrize("first", ["", A[:4]])
def test_late_input_and_the_ways_that_a_call_ends(first):
    late = w.call(0, "t1", first), more(0, A[len(first) :])
    got = read(sse(w.start(), *late))
    assert (got.ids(sp.CallReady), got.ids(sp.CallDropped), got.pending) == ([], ["t1"], [])
    assert read(asks(*late, w.fallback(1))).dropped == [("t1", "fallback")]
    got = read(reply(w.server_call(0, "s1", first), late[1], w.result(1, "s1")))
    inputs = [event.call.input for event in got.of(sp.CallReady)]
    assert inputs == ([{"port": "A"}] if first else [{}, {"port": "A"}])
    assert got.of(sp.CallFinished)[0].call.input == {"port": "A"}


def test_a_front_end_is_left_with_the_late_input_of_a_server_call():
    body = reply(w.server_call(0, "s1"), more(0, A), w.result(1, "s1"))
    encoder = AISDKEncoder()
    sent = b"".join(map(encoder.feed, sp.parse(body))).splitlines()
    last = [line for line in sent if b'"tool-input-available"' in line][-1]
    assert json.loads(last.removeprefix(b"data: "))["input"] == {"port": "A"}


@pytest.mark.parametrize(
    ("blocks", "ports"),
    [
        ([w.call(0, "t1", A), more(5, B)], ["A"]),
        ([more(5, B), w.call(0, "t1", A)], ["A"]),
        ([w.call(0, "t1"), w.call(1, "t2", B), more(5, A)], ["B"]),
        ([more(0, A), w.call(0, "t1")], []),
        ([w.call(0, "t1", A[:9])[:-1], more(5, "x"), more(0, A[9:]), w.stop(0)], []),
        ([w.text(0)[0], w.call(1, "t1")[0], more(0, A), w.stop(0), w.stop(1)], []),
        ([w.call(0, "t1"), w.call(1, "", A, name="")], []),
        ([w.call(0, "t1", A, name=""), w.call(0, "t1")], []),
    ],
)
def test_input_with_no_call_costs_only_the_calls_that_may_lack_it(blocks, ports):
    got = read(asks(*blocks))
    assert ready(got) == ports
    assert got.notices


@pytest.mark.parametrize("name", ["", " ", None, 5])
@pytest.mark.parametrize("id", ["t1", "t9", "", None])
def test_a_nameless_call_is_left_out(name, id):
    got = read(asks(w.call(0, "t1", A), w.call(1, id, "{", "}", name=name), w.call(2, "t2", B)))
    assert (ready(got), got.notices) == (["A", "B"], ["nameless_call"])
    assert [block["id"] for block in got.message.to_param()["content"]] == ["t1", "t2"]


def test_a_nameless_start_may_only_go_on_with_its_call():
    got = read(asks(w.call(0, "t1", A[:4])[:-1], w.call(0, "", A[4:], name="")))
    assert ready(got) == ["A"]


def test_a_nameless_call_of_its_own_spares_a_call_with_no_input():
    assert ready(read(asks(w.call(0, "t1"), w.call(1, "t2", A, name="")))) == [None]


@pytest.mark.parametrize("id", ["t1", "functions.lookup:0", "", None, 7])
def test_calls_with_one_id_or_none_all_run(id):
    first, second = w.call(0, id, A), w.call(1, id, B)
    for blocks in [first, second], [first[0], second[0], first[1:], second[1:]]:
        got = read(asks(*blocks))
        assert ready(got) == ["A", "B"]
        assert set(got.notices) == {"repeated_call" if id and id != 7 else "missing_id"}
        assert [block["id"] for block in got.message.to_param()["content"]] == got.pending
        assert re.fullmatch(r"[\w-]+", got.pending[1], re.ASCII)


def test_a_new_id_is_not_one_that_the_stream_uses():
    new = read(asks(w.call(0, "t", A), w.call(1, "t", B))).pending[1]
    got = read(asks(w.call(0, "t", A), w.call(1, "t", B), w.call(2, new, A)))
    assert len(set(got.pending)) == len(ready(got)) == 3


def test_a_copy_of_a_renamed_call_counts_once():
    twin = w.call(1, "t", B)
    got = read(asks(w.call(0, "t", A), twin[0], twin, w.call(2, "t", B)))
    assert [event.call.input["port"] for event in got.of(sp.CallReady)] == ["A", "B"]
    assert [reason for _, reason in got.dropped] == ["cancelled"]
    assert len(got.message.to_param()["content"]) == 2


def test_no_call_takes_over_the_id_of_an_open_one():
    got = read(asks(w.call(0, "t", A)), asks(w.call(0, "t", B)))
    assert [call.input["port"] for call in got.parser.calls_to_run] == ["A", "B"]
    got = read(asks(w.call(0, "t", A)), reply(w.server_call(0, "t", B)))
    assert isinstance(got.error, sp.ProtocolError)
    assert got.parser.pending[0].input == {"port": "A"}


def test_a_parser_forgets_an_id_with_its_call():
    parser = read(ASK).parser
    parser.add_result("t1", "x")
    assert w.Outcome([[ASK]], parser).pending == ["t1"]


@pytest.mark.parametrize("restores", [False, True])
def test_a_conversation_renames_an_id_that_its_history_has(restores):
    conversation, ids = sp.Conversation(REQUEST), []
    for _ in range(3):
        conversation.next_request()
        failed = w.Outcome([[ASK[: ASK.index(b"event: message_delta")]]], conversation)
        if restores:
            conversation = sp.Conversation.restore(conversation.state())
        got = w.Outcome([[ASK]], conversation)
        assert ready(got) == ["A"]
        assert failed.ids(sp.CallDropped) == got.ids(sp.CallReady)
        ids += got.ids(sp.CallReady)
        conversation.add_result(ids[-1], "x")
    request = conversation.next_request()
    assert [message["content"][1]["id"] for message in request["messages"][1::2]] == ids
    assert (ids[0], len(set(ids)), sp.check_request(request)) == ("t1", 3, [])


def test_a_resumed_call_keeps_its_id():
    conversation = sp.Conversation(REQUEST | {"resumption": {"type": "enabled"}})
    details = {"resumption": {"type": "available", "token": "x"}}
    cut = w.text(0, "So"), w.call(1, "t1", A[:4])[:-1], w.stop(1, incomplete=True)
    bodies = reply(*cut, reason="max_tokens", stop_details=details), asks(w.call(0, "t1", A))
    got = w.Outcome([[body] for body in bodies], conversation)
    assert (got.ids(sp.CallReady), got.notices) == (["t1"], [])


def test_a_stream_with_no_message_start():
    got = read(sse(w.PING) + ASK[ASK.index(b"event: content") :])
    assert (ready(got), got.text, got.notices) == (["A"], "Hello", ["missing_start"])
    assert got.message.to_dict()["role"] == "assistant"


@pytest.mark.parametrize(
    "blocks",
    [
        [w.call(1, "t1", A)],
        [w.call(None, "t1", A)],
        [w.call(0, "t1", A), w.text(1, "x")[1:]],
        [w.call(0, "t1", A), w.stop(1)],
        [w.call(0, "t1", A), more(1, B)],
        [w.call(0, "t1", A), w.text(2, "x")],
        [w.call(0, "t1", A), w.text(0, "x")],
        [w.call(0, "t1", A), w.start(None)],
    ],
)
def test_a_stream_joined_in_the_middle_fails(blocks):
    got = read(sse(*blocks, w.end("tool_use")))
    assert isinstance(got.error, sp.ProtocolError)
    assert (got.of(sp.CallReady), got.pending) == ([], [])


RUN_ON = ASK.replace(b"\n\n", b"\n")
SPREAD = ASK.replace(b',"', b',\ndata: "')
RUN_ONS = {
    "LF": RUN_ON,
    "CRLF": RUN_ON.replace(b"\n", b"\r\n"),
    "CR": RUN_ON.replace(b"\n", b"\r"),
    "no names": re.sub(rb"event: .*\n", b"", RUN_ON),
    "comments and ids": RUN_ON.replace(b"event:", b": hi\nid: 1\nevent:"),
    "only once": ASK.replace(b"\n\nevent: message_stop", b"\nevent: message_stop"),
    "data of many lines": RUN_ON.replace(b',"index"', b',\ndata: "index"'),
}


@pytest.mark.parametrize("name", RUN_ONS)
def test_one_line_end_between_events(name):
    body = RUN_ONS[name]
    got = read(body, limits=sp.Limits(event_bytes=300))
    assert got.notices == ["missing_blank_line"]
    assert [event for event in got.events if event.type != "notice"] == read(ASK).events
    assert read(body.rstrip()).events == got.events
    parser = sp.Parser()  # nothing waits for the end of the body
    assert [event for chunk in w.split(body, 1) for event in parser.feed(chunk)] == got.events


@pytest.mark.parametrize(
    "body",
    [SPREAD, ASK.replace(b"\n\n", b"\ndata:\n\n"), re.sub(rb"(e.*\n)(d.*\n)", rb"\2\1", ASK)],
)
def test_legal_frames_of_many_lines_are_no_departure(body):
    assert read(body).events == read(ASK).events


def test_the_sse_decoder_keeps_to_the_standard():
    assert sp.SSEDecoder().feed(RUN_ON) == []


def test_a_cut_in_a_stream_that_runs_on_is_seen():
    for at in range(RUN_ON.index(b"event: message_stop") - 1):
        assert isinstance(w.Outcome([[RUN_ON[:at]]], sp.Parser()).error, sp.TruncatedError)


LINES = [*RUN_ON.splitlines(True), b"\n", b"\n", b"\r", b": x\n", b"data:\n", b"data: {\n", b"x"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(LINES), max_size=14), st.sampled_from([120, 220, 9999]))
def test_any_lines_read_the_same_in_any_chunks(lines, most):
    read(sse(w.start()) + b"".join(lines), limits=sp.Limits(event_bytes=most))


PARTS = w.flat(
    *(w.call(index, id, A[:4], A[4:]) for index in (0, 1) for id in ("t1", None)),
    *(w.call(1, "t2", name=""), w.server_call(2, "s1", A), w.result(3, "s1"), w.text(1, "x")),
    *(w.fallback(2), w.stop(1, incomplete=True), w.call(0, "t1", input={"port": "B"})),
)


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PARTS), max_size=14), st.booleans())
def test_any_order_of_events_gives_calls_that_add_up(events, fields):
    body = asks(events)
    got = read(body, fields=fields)
    check_both_paths_agree(w.by_event(body))
    for call in got.parser.calls_to_run:
        text = "".join(e.fragment for e in got.of(sp.InputDelta) if e.call_id == call.id)
        assert call in got.message.content
        assert not call.input or text.endswith(json.dumps(call.input, separators=",:"))
    if got.error is None:
        sent = [b["id"] for b in got.message.to_param()["content"] if b["type"] == "tool_use"]
        invalid = [e.call.id for e in got.of(sp.CallDropped) if e.reason == "invalid"]
        assert len(sent) == len(set(sent))
        assert set(got.pending) - {"s1"} <= set(sent) <= {*got.pending, *invalid}


@pytest.mark.parametrize(
    "build",
    [
        lambda n: asks(w.call(0, "t", '{"a":"'), *[w.call(0, "", "x" * 99 + "}")[1:]] * n),
        lambda n: asks(*(w.call(index, "t", f'{{"a":{index}}}') for index in range(n))),
        lambda n: asks(*(w.call(index, f"t{index}") + more(-1, "x") for index in range(n))),
        lambda n: reply(w.text(0, *"x" * n)).replace(b"\n\n", b"\n"),
        lambda n: reply(b": a comment that never gets its blank line\n" * n * 5),
    ],
)
def test_time_is_linear(build):
    def seconds(size):
        chunks, began = w.split(build(size), 64), time.process_time()
        assert w.Outcome([chunks], sp.Parser()).error is None
        return time.process_time() - began

    assert any(
        seconds(8000) < 24 * seconds(1000) + 0.05 for _ in range(2)
    )  # a second try for noise


def whole_inputs(*inputs):
    blocks = [
        w.call(0, f"t{at}", input=value)[0]["content_block"] for at, value in enumerate(inputs)
    ]
    filled = w.start(content=blocks, stop_reason="tool_use")
    streamed = asks(*(w.whole(at, block) for at, block in enumerate(blocks)))
    return streamed, sse(filled, w.STOP), json.dumps(filled["message"]).encode()


@pytest.mark.parametrize("fields", [False, True])
def test_an_input_that_arrives_whole_gives_one_delta(fields):
    for body in whole_inputs({"port": "A"}, {}, B):
        got = read(body, fields=fields)
        assert ready(got) == ["A", None, "B"]
        assert [event.fragment for event in got.of(sp.InputDelta)] == [A, B]
    assert ready(read(asks(w.call(0, "t1", B, input={"port": "A"})), fields=fields)) == ["B"]


@pytest.mark.parametrize("depth", [300, 5000])
def test_a_whole_input_that_is_too_deep_costs_only_its_call(depth):
    for body in whole_inputs({"a": "deep"}, {"port": '"input":['}):
        got = read(body.replace(b'"deep"', b"[" * depth + b"]" * depth))
        assert (ready(got), got.dropped) == (['"input":['], [("t0", "invalid")])


def test_tool_use_is_noticed_only_with_no_client_call():
    assert read(asks(w.server_call(0, "s1"))).notices == ["tool_use_without_call"]
    assert read(asks(w.call(0, "t1", "[]"))).notices == []


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        ((0, None, 7), (90, 50, 7)),
        ((0, 0, 0), (90, 50, 3)),
        ((0, 50, 7), (90, 50, 7)),
        ((0, 140, 7), (0, 140, 7)),
        ((12, 0, 7), (12, 0, 7)),
        ((None, 0, 0), (90, 0, 3)),
    ],
)
def test_a_filler_zero_erases_no_count(sent, kept):
    def usage(counts):
        names = "input_tokens", "cache_read_input_tokens", "output_tokens"
        return dict(zip(names, counts, strict=True))

    body = sse(w.start(usage=usage((90, 50, 3))), w.text(0, "x"), w.end(usage=usage(sent)))
    assert read(body).message.usage == usage(kept)


def errors_for(body, key="unused"):
    """As a status other than 200, as an event and as the body of a 200."""
    request = httpx.Request("POST", "http://test/v1/messages", headers={"x-api-key": key})
    data = json.dumps(body).encode()
    for status, content in (400, data), (200, b"event: error\ndata: %b\n\n" % data), (200, data):
        with pytest.raises(sp.APIError) as raised:
            list(sp.parse(httpx.Response(status, content=content, request=request)))
        yield raised.value


@pytest.mark.parametrize(
    "fields",
    [
        {"metadata": {"raw": "No such call"}},
        {"metadata": {"raw": json.dumps({"error": {"message": "No such call"}})}},
        {"metadata": {"raw": {"why": "No such call"}}},
        {"metadata": {"raw": '{"why": "No such call"}'}},
        {"metadata": {"raw": "No such call " + "x" * 50_000}},
        {"param": "No such call"},
        {"param": {"error": "No such call"}},
        {"details": [{"msg": "No such call"}] * 500},
    ],
)
def test_an_error_keeps_its_body_and_shows_its_cause(fields):
    body = {"error": {"message": "The provider failed", **fields}}
    for error in errors_for(body):
        assert re.search(r"The provider failed \(.*No such call", str(error))
        assert len(str(error)) < 2000
        assert pickle.loads(pickle.dumps(error)).body == body


@pytest.mark.parametrize("padding", [0, 985])
def test_an_errors_body_and_cause_hold_no_credentials(padding):
    key = "0123456789/abcdefghijklm"
    raw = json.dumps({"message": " " * padding + key}).replace("/", "\\/")
    for error in errors_for({"error": {"message": "No", "param": raw, key: [key]}}, key):
        assert "0123456789" not in f"{error} {error.to_body()} {error.body['error'].keys()}"
        assert error.body["error"]["[redacted]"] == ["[redacted]"]
        assert "0123456789" not in str(error.body)
