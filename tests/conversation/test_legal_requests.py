"""Each kind of content that a conversation mends or refuses."""

import base64
import io
import json

import pytest

import streamparse as sp
from streamparse._model.wire import is_content
from streamparse._transport.clients.client import Post

from .. import wire as w
from ..paths import FIXTURES
from ..strict_api import REQUEST, TURNS, fault_in
from ..wire import reply
from .test_check import ASSISTANT, IMAGE, MARKED, SYSTEM, TEXT, USER, answer, history, use
from .test_conversation import RESUMABLE, after, outline, token

CLAUDE = {"model": "claude-test"}
ASK = reply(w.call(0, "t1"), reason="tool_use")
PNG = b"\x89PNG\r\n\x1a\nabc"
ENCODED = base64.b64encode(PNG).decode()


def image(data):
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}


def thought(index, signature):
    return w.whole(index, {"type": "thinking", "thinking": "Hm", "signature": signature})


def legal(conversation):
    request = conversation.next_request()
    assert (sp.check_request(request), fault_in(request)) == ([], None)
    return request


def roles(request):
    return "".join(message["role"][0] for message in request["messages"])


@pytest.mark.parametrize("form", ["path", "stream", "bytes"])
def test_a_file_is_encoded_wherever_it_comes_in(form, tmp_path):
    (path := tmp_path / "a.png").write_bytes(PNG)
    block = image({"path": path, "stream": io.BytesIO(PNG), "bytes": PNG}[form])
    document = {"type": "document", "source": {"type": "content", "content": (block,)}}
    conversation = after(ASK, messages=[{"role": "user", "content": [block, document]}])
    conversation.add_result("t1", [block, document])
    conversation.add_user([block, document])
    path.unlink()
    assert json.dumps(legal(sp.Conversation.restore(conversation.state()))).count(ENCODED) == 6


def test_a_string_is_no_path_and_an_input_holds_no_file(tmp_path):
    (path := tmp_path / "a.png").write_bytes(PNG)
    assert after(**history("Yes?", [image(str(path))])).messages[2]["content"] == [image(str(path))]
    with pytest.raises(TypeError, match="only as the data"):
        after(**history([use("t", input=image(path))]))


def test_looking_at_a_history_reads_no_file():
    request = history("Yes?", [image(closed := io.BytesIO())])
    closed.close()
    assert (sp.check_request(request), sp.Parser(request["messages"]).pending) == ([], [])


LOOP = []
LOOP.append(LOOP)


@pytest.mark.parametrize(
    "item", [image(io.BytesIO()), image(io.StringIO("a")), image(5), object(), LOOP]
)
def test_what_cannot_be_sent_changes_nothing(item):
    conversation = after(ASK)
    state = conversation.state()
    for give in (
        lambda: conversation.add_result("t1", [item]),
        lambda: conversation.add_user([item], cancel_calls=True),
        lambda: after(**history("Yes?", [item])),
    ):
        with pytest.raises((TypeError, ValueError)):
            give()
    assert conversation.state() == state


def test_a_missing_file_is_a_value_error(tmp_path):
    with pytest.raises(ValueError, match="cannot read"):
        after().add_user([image(tmp_path / "none.png")])


@pytest.mark.parametrize(
    "content",
    [
        " \n",
        [TEXT | {"text": " "}],
        [{"a": 1}],
        [{"type": "image"}],
        [use("t")],
        [answer("t")],
        b"a",
    ],
)
def test_a_refused_user_message_leaves_the_response_running(content):
    conversation = after()
    conversation.feed(w.sse(w.start(), w.text(0, "Hi")))
    with pytest.raises(ValueError, match=r"blank|block|add_result"):
        conversation.add_user(content)
    conversation.feed(w.sse(w.end()))
    assert conversation.end_reason == "end_turn"


@pytest.mark.parametrize(
    ("content", "is_error", "sent"),
    [
        ([{"type": "fruit", "n": 3}], False, '[{"type":"fruit","n":3}]'),
        ({"saved": True}, False, '{"saved":true}'),
        (["a", IMAGE], False, [TEXT, IMAGE]),
        ([TEXT | {"text": ""}, TEXT], False, [TEXT]),
        ("", False, ""),
        *[(blank, True, "The tool failed, and gave no reason.") for blank in (None, " ", [])],
    ],
)
def test_a_result_is_mended(content, is_error, sent):
    conversation = after(ASK)
    [finished] = conversation.add_result("t1", content, is_error=is_error)
    [result] = legal(conversation)["messages"][-1]["content"]
    assert result["content"] == finished.result.content == sent


@pytest.mark.parametrize("how", [{"is_error": True}, {"status": "failed"}])
def test_an_error_keeps_only_its_text(how):
    [finished] = after(ASK).add_result("t1", [TEXT, IMAGE], **how)
    assert finished.result.is_error
    assert finished.result.text.startswith("a\n[An attachment was left out")


@pytest.mark.parametrize("status", ["running", "done"])
def test_a_status_that_cannot_be_sent(status):
    with pytest.raises(ValueError, match="running"):
        after(TURNS["from code"][0]).add_result("t1", "ok", status=status)


def test_rows_are_not_content():
    assert is_content((TEXT, IMAGE, sp.TextBlock("text", "a")))
    rows = [[], [TEXT, 1], [TEXT | {"author": "Al"}], [{"type": "image", "source": "camera"}]]
    assert not any(map(is_content, rows))


@pytest.mark.parametrize(
    "body",
    [
        b"",
        reply(reason="refusal"),
        reply(w.text(0, " ")),
        reply(w.server_call(0, "s1"), reason="pause_turn"),
    ],
)
def test_a_system_message_that_got_no_answer_follows_the_next_user_message(body):
    conversation = after(*filter(None, [body]), messages=[USER, SYSTEM])
    conversation.interrupt()
    conversation.add_user("More")
    assert roles(legal(conversation)) == "uus"


@pytest.mark.parametrize(
    ("messages", "sent"),
    [
        ([SYSTEM, USER], "us"),
        ([SYSTEM, USER, SYSTEM, USER], "uus"),
        ([USER, ASSISTANT, SYSTEM], "usa"),
        ([*history([use("t")])["messages"], SYSTEM], "uaus"),
    ],
)
def test_a_given_system_message_is_placed(messages, sent):
    conversation = after(messages=messages, **CLAUDE)
    for call in conversation.calls_to_run:
        conversation.add_result(call.id, "ok")
    assert roles(request := legal(conversation)) == sent
    assert json.dumps(request).count("Be brief.") == messages.count(SYSTEM)


@pytest.mark.parametrize(
    ("between", "ending"),
    [
        (w.call(1, "t1"), w.end("max_tokens")),
        (w.call(1, "t1"), []),
        (w.server_call(1, "s1"), w.end("pause_turn")),
        (w.server_call(1, "s1", "{oops"), w.end()),
        (w.result(1, "s9"), w.end()),
        (w.text(1), w.end()),
    ],
)
def test_thinking_leaves_with_what_stood_between_it(between, ending):
    conversation = after()
    conversation.feed(
        w.sse(w.start(), thought(0, "1st"), between, thought(2, "2nd"), w.text(3, "So"), ending)
    )
    conversation.interrupt()
    conversation.add_user("More")
    assert outline(legal(conversation)) == ["Go", ["text"], "More"]


def test_thinking_in_a_later_part_of_the_turn_leaves_too():
    paused = reply(thought(0, "1st"), w.server_call(1, "s1"), reason="pause_turn")
    conversation = after(paused, reply(thought(0, "2nd"), w.text(1, "So")))
    conversation.add_user("More")
    assert outline(legal(conversation)) == ["Go", ["text"], "More"]


def test_a_turn_that_goes_on_keeps_its_first_thinking():
    blocks = thought(0, "1st"), w.server_call(1, "s1", "{oops"), thought(2, "2nd"), w.call(3, "t1")
    conversation = after(reply(*blocks, reason="tool_use"))
    conversation.add_result("t1", "ok")
    assert outline(legal(conversation))[1] == ["thinking", "t1"]


@pytest.mark.parametrize(
    ("asked", "answered", "is_claude"),
    [
        ("other-v2", "other-v2", False),
        ("smart", "claude-sonnet-4-6", True),
        ("us.anthropic.claude-sonnet-4-6-v1:0", None, True),
        ("claude-sonnet-4-5@20250929", None, True),
        ("arn:aws:bedrock:us-east-1:1:application-inference-profile/abc", None, True),
    ],
)
def test_claudes_rules_are_for_claude(asked, answered, is_claude):
    body = w.sse(w.start(model=answered), thought(0, ""), w.call(1, "f:0"), w.end("tool_use"))
    conversation = sp.Conversation.restore(after(body, model=asked).state())
    conversation.add_result("f:0", "ok")
    kept = [["f_0_1_0"], ["f_0_1_0"]] if is_claude else [["thinking", "f:0"], ["f:0"]]
    assert outline(legal(conversation))[1:] == kept


def test_white_space_is_trimmed_only_while_it_is_last():
    assert legal(after(**history("Answer: ")))["messages"][-1]["content"] == "Answer:"
    conversation = after(reply(w.text(0, "a "), w.text(1, "\n"), reason="pause_turn"))
    assert legal(conversation)["messages"][-1]["content"] == [TEXT]
    assert [block["text"] for block in conversation.messages[-1]["content"]] == ["a ", "\n"]


BAD_HISTORIES = {
    "one id twice": history([use("a"), use("a", name="b")], [answer("a"), answer("a")]),
    "one result for two": history([use("a"), use("a")], [answer("a")]),
    "an id again": history([use("a")], [answer("a")], [use("a")], [answer("a")]),
    "ids that would clash": history(
        [use("a.b"), use("a_b_1_0")], [answer("a.b"), answer("a_b_1_0")]
    ),
    "a late result": history([use("a")], "Hi", "Yes?", [TEXT, answer("a")]),
    "an orphan": history("Yes?", [answer("a")]),
    "an old server call": history([use("s", "server_tool_use"), use("a")], [answer("a"), TEXT]),
    "blank messages": history(" ", "", "Yes?", [TEXT | {"text": ""}, "Hi"]),
    "an unparsed input": history([use("a", input='{"q":1}', index=0)], [answer("a", content=[1])]),
    "unsigned thinking": history([{"type": "thinking", "thinking": "Hm"}, TEXT], "\ud83d"),
}


def saved_with(messages, **fields):
    """As 0.1.0 would have saved them."""
    state = json.loads((FIXTURES / "state-v1.json").read_bytes()) | {"responses": []}
    state["settings"] = {"request": REQUEST | CLAUDE, "changes": {}, "container_id": None}
    del state["settings"]["request"]["messages"]
    return state | {"history": {"messages": messages, "results": {}, "updates": {}} | fields}


@pytest.mark.parametrize("name", BAD_HISTORIES)
def test_a_given_or_saved_history_is_mended(name):
    messages = BAD_HISTORIES[name]["messages"]
    assert legal(after(messages=messages, **CLAUDE)) == legal(
        sp.Conversation.restore(saved_with(messages))
    )


def test_a_saved_history_opens_with_what_would_now_be_refused():
    lines = [base64.b64encode(line).decode() for line in io.BytesIO(PNG)]
    messages = history("Yes?", [{"a": 1}, image(lines)], "And?", " ", [use("t")])["messages"]
    state = saved_with(messages, results={"t": answer("t", content="", is_error=True)})
    assert legal(sp.Conversation.restore(state))["messages"][2]["content"][1] == image(ENCODED)


def test_an_open_call_keeps_an_id_that_was_used_before():
    conversation = after(**history([use("a")], [answer("a")], [use("a")]))
    conversation.add_result("a", "ok")
    assert outline(legal(conversation))[1:] == [["a_1_0"], ["a_1_0"], ["a"], ["a"]]


def test_the_latest_cache_marks_stay():
    conversation = after(system=[MARKED], messages=[])
    for number in range(6):
        conversation.add_user([MARKED])
        marked = ["cache_control" in m["content"][0] for m in legal(conversation)["messages"]]
        assert marked == ([False] * 3 + [True] * 3)[-number - 1 :]
    assert legal(after(system=[MARKED] * 5))["system"] == [TEXT] + [MARKED] * 4


def test_the_sdks_header_arguments_are_headers():
    post = Post.of({"model": "m", "workspace_id": "w", "user_profile_id": "u"}, [], None)
    assert json.loads(post.body) == {"model": "m"}
    assert (post.headers["anthropic-workspace-id"], post.headers["anthropic-user-profile-id"]) == (
        "w",
        "u",
    )


BROKEN = reply(
    w.text(0),
    w.call(1, "t1"),
    w.text(2, " "),
    w.call(3, "t2", "{")[:-1],
    reason="max_tokens",
    stop_details=token(),
)


def about_calls(events):
    return [
        (e.type, e.call.id)
        for e in events
        if e.type in ("call_ready", "call_dropped", "call_finished")
    ]


@pytest.mark.parametrize("is_restored", [False, True])
def test_a_resumed_turn_is_one_message_and_runs_all_its_calls(is_restored):
    conversation = after(**RESUMABLE)
    assert about_calls(sp.parse(BROKEN, conversation)) == [("call_dropped", "t2")]
    if is_restored:
        conversation = sp.Conversation.restore(conversation.state())
    assert outline(legal(conversation)) == ["Go", ["text", "t1", "text"]]
    events = sp.parse(reply(w.call(0, "t3"), reason="tool_use"), conversation)
    assert about_calls(events) == [("call_ready", "t1"), ("call_ready", "t3")]
    for call in conversation.calls_to_run:
        conversation.add_result(call.id, "ok")
    assert outline(legal(conversation)) == ["Go", ["t1", "text", "t3"], ["t1", "t3"]]


@pytest.mark.parametrize("how", ["end_turn", "max_tokens", "pause_turn", "refusal", "stop", "user"])
def test_a_call_from_before_the_break_is_dropped_by_any_other_ending(how):
    conversation = after(BROKEN, **RESUMABLE)
    events = conversation.feed(w.sse(w.start(), w.text(0, "So")))
    if how not in ("stop", "user"):
        events += conversation.feed(w.sse(w.end(how)))
    events += conversation.interrupt() if how == "stop" else []
    events += conversation.add_user("More")
    assert about_calls(events) == [("call_dropped", "t1")]
    assert "t1" not in json.dumps(legal(conversation))


def test_a_request_that_is_given_with_its_token_resumes():
    request = after(BROKEN, **RESUMABLE).next_request()
    assert sp.Conversation(REQUEST | request).next_request() == request


def test_a_resumed_response_may_stop_for_the_earlier_calls_alone():
    conversation = after(BROKEN, **RESUMABLE)
    events = list(sp.parse(reply(w.text(0, "So"), reason="tool_use"), conversation))
    assert about_calls(events) == [("call_ready", "t1")]
    assert not any(isinstance(event, sp.Notice) for event in events)


@pytest.mark.parametrize(
    "call", [use("s:1", "server_tool_use", "web_search"), use("s", "server_tool_use", 7)]
)
def test_a_given_server_call_that_waits_is_mended(call):
    legal(after(messages=history([TEXT, call])["messages"], **CLAUDE))


@pytest.mark.parametrize("given", [{"messages": 1}, {"messages": "Hi"}, {"extra_headers": ["a"]}])
def test_a_key_of_the_wrong_type_is_named(given):
    with pytest.raises(TypeError, match=f"{next(iter(given))} is a"):
        sp.Conversation(REQUEST | given)


def test_a_state_with_a_damaged_result_is_refused():
    with pytest.raises(ValueError, match="not that call's result"):
        sp.Conversation.restore(saved_with([], results={"t": {"content": "?"}}))


def test_a_result_in_a_system_message_answers_nothing():
    messages = [*history([use("t")])["messages"], {"role": "system", "content": [answer("t")]}]
    with pytest.raises(ValueError, match="only the user's"):
        after(messages=messages)
    assert [call.id for call in sp.Conversation.restore(saved_with(messages)).pending] == ["t"]


@pytest.mark.parametrize(
    "messages", [([use("t")], [answer("t")]), ([use("t", "server_tool_use", "web_search")],)]
)
def test_a_saved_result_that_no_client_call_waits_for_is_left_out(messages):
    legal(
        sp.Conversation.restore(
            saved_with(history(*messages)["messages"], results={"t": answer("t")})
        )
    )
