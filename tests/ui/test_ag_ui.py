"""AG-UI output, verified and read by the real `HttpAgent`."""

import json

import streamparse as sp
from streamparse.recording import DEMO
from streamparse.ui import AGUIEncoder
from streamparse.ui._ag_ui import AGUITranslator

from .. import wire as w
from ..processes import node, streamparse
from ..strict_api import REQUEST
from .test_ai_sdk import decided_turn, mapped, recorded_turns, resumed_turn, stopped_turns


def encode(events, conversation=None, **options):
    encoder = AGUIEncoder("thread", "run", **options)
    return b"".join(map(encoder.feed, events)) + encoder.finish(conversation)


def translate(chunks, earlier=(), **options):
    translator = AGUITranslator("thread", "run", earlier, **options)
    return translator.frames([]) + b"".join(translator.frames([chunk]) for chunk in chunks)


def read(*threads):
    given = json.dumps(threads, default=bytes.decode).encode()
    results = node("tests/node/read_ag_ui.js", stdin=given)
    assert [error for result in results for error in result["errors"]] == []
    return results


def calls_in(messages):
    return {c["id"]: c["function"]["arguments"] for m in messages for c in m.get("toolCalls", ())}


def test_the_demo():
    [thread] = read([streamparse("events", "--format", "ag-ui", DEMO).stdout])
    thought, asking, saved, _, answer = thread["messages"]
    assert (thought["role"], thought["encryptedValue"]) == ("reasoning", "sig")
    assert [c["function"]["name"] for c in asking["toolCalls"]] == ["web_search", "write_file"]
    assert saved["content"] == "Saved 11 lines."
    [citation] = answer["metadata"]["citations"]
    cited = answer["content"][citation["start"] : citation["end"]]
    assert cited == "Low tide on Saturday is at 09:42"
    sources = [event["value"]["url"] for event in thread["events"] if event["type"] == "CUSTOM"]
    assert citation["url"] in sources
    end = thread["events"][-1]
    assert (end["outcome"], end["metadata"]["stopReason"]) == ({"type": "success"}, "end_turn")


def test_every_recording():
    turns = [*recorded_turns(), resumed_turn()]
    for events, thread in zip(turns, read(*([encode(turn)] for turn in turns)), strict=True):
        messages = thread["messages"]
        text = "".join(m.get("content", "") for m in messages if m["role"] == "assistant")
        assert text == "".join(event.text for event in events if isinstance(event, sp.TextDelta))
        ready = {e.call.id: e.call.input for e in events if isinstance(e, sp.CallReady)}
        assert {id: json.loads(calls_in(messages)[id]) for id in ready} == ready
        assert sum(event["type"].startswith("RUN_") for event in thread["events"]) == 2


def test_a_stop_at_any_moment_leaves_no_call_for_the_client_to_run():
    for thread in read(*([translate(chunks)] for chunks in stopped_turns())):
        assert thread["events"][-1]["outcome"] == {"type": "cancelled"}
        answered = {m["toolCallId"] for m in thread["messages"] if m["role"] == "tool"}
        assert answered == calls_in(thread["messages"]).keys()


def test_an_error_has_usage_but_no_details():
    usage = {"input_tokens": 9, "cache_read_input_tokens": 100, "output_tokens": 1}
    events = w.read(w.sse(w.start(usage=usage), w.text(0, "Hel")[:-1], w.OVERLOADED)).events
    [thread] = read([encode(events)])
    end = thread["events"][-1]
    assert (end["type"], end["message"]) == ("RUN_ERROR", "The response failed. Please try again.")
    assert (end["usage"][0]["inputTokens"], end["usage"][0]["cachedInputTokens"]) == (109, 100)


def test_progress_and_a_call_for_the_client():
    conversation = sp.Conversation(REQUEST)
    events = conversation.feed(w.reply(w.call(0, "t1"), w.call(1, "t2"), reason="tool_use"))
    events += [sp.CallProgress(conversation.pending[0], {"done": n}) for n in (1, 2)]
    [thread] = read([encode(events + conversation.add_result("t1", "ok"))])
    [progress] = [m["content"] for m in thread["messages"] if m["role"] == "activity"]
    assert progress == {"toolCallId": "t1", "value": {"done": 2}}
    assert thread["events"][-1]["outcome"]["pendingToolCallIds"] == ["t2"]


def test_a_citation_is_placed_as_javascript_counts():
    cited = {"type": "text", "text": "b", "citations": [{"url": "https://a.example"}]}
    [thread] = read([translate(mapped(sp.parse(w.reply(w.text(0, "🌊"), w.whole(1, cited)))))])
    [citation] = thread["messages"][0]["metadata"]["citations"]
    assert (citation["start"], citation["end"]) == (2, 3)


def test_a_late_viewer_ends_as_one_who_saw_the_interrupt():
    before, decision, after = decided_turn(approved=False)
    after.insert(1, decision)
    stayed, *late = read(
        [translate(before), translate(after, before)],
        [translate(after, before, replays=True)],
        [AGUITranslator("thread", "run").frames(before + after)],
    )
    paused, done = (event for event in stayed["events"] if event["type"] == "RUN_FINISHED")
    assert [i["toolCallId"] for i in paused["outcome"]["interrupts"]] == ["t1"]
    assert [end["usage"][0]["outputTokens"] for end in (paused, done)] == [7, 7]
    assert stayed["messages"][1]["content"] == "The user denied this call. Why"
    for thread in late:
        assert thread["messages"] == stayed["messages"]
        assert sum(event["type"].startswith("RUN_") for event in thread["events"]) == 2
        assert thread["events"][-1]["outcome"] == {"type": "success"}


def test_a_server_call_with_no_input_or_late_input_is_one_call():
    late = w.delta(0, "input_json_delta", partial_json='{"query":"tide"}')
    for blocks, arguments in [
        ([w.server_call(0, "s1"), late, w.result(1, "s1")], {"query": "tide"}),
        ([w.server_call(0, "s1"), w.result(1, "s1")], {}),
        ([w.server_call(0, "s1")], {}),
    ]:
        [thread] = read([encode(sp.parse(w.reply(*blocks)))])
        assert json.loads(calls_in(thread["messages"])["s1"]) == arguments
        assert [event["type"] for event in thread["events"]].count("TOOL_CALL_START") == 1
