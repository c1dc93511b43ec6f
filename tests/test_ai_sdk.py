"""The encoder's output, read by the real `ai` package."""

import streamparse as sp
from streamparse.recording import DEMO
from streamparse.ui import AISDKEncoder

from . import wire as w
from .processes import read_ui_messages, streamparse
from .strict_api import REQUEST, TURNS


def encode(events, conversation=None, **options):
    encoder = AISDKEncoder(**options)
    return b"".join(map(encoder.feed, events)) + encoder.finish(conversation)


def shown(*bodies):
    [message] = read_ui_messages([bodies])
    message["parts"] = [part for part in message["parts"] if part["type"] != "step-start"]
    message["states"] = [(part["type"], part.get("state")) for part in message["parts"]]
    return message


def test_the_demo():
    message = shown(streamparse("events", "--format", "ai-sdk", DEMO).stdout)
    thought, _, search, write, source, *_ = message["parts"]
    assert message["errors"] == []
    assert thought["providerMetadata"] == {"anthropic": {"signature": "sig"}}
    assert (search["state"], search["providerExecuted"]) == ("output-available", True)
    assert (write["input"]["path"], write["output"]) == ("trip.md", "Saved 11 lines.")
    assert source["url"] == "https://tides.example/gull-point"


def test_another_worker_continues_the_message_after_an_approval():
    first, second = TURNS["deferred MCP"]
    conversation = sp.Conversation(REQUEST)
    opening = encode(sp.parse(first, conversation), conversation, message_id="ui_1")
    assert shown(opening)["states"] == [
        ("tool-lookup", "approval-requested"),
        ("dynamic-tool", "input-available"),
    ]

    conversation = sp.Conversation.restore(conversation.state())
    denial = AISDKEncoder(continues=True).deny(conversation.calls_to_run[0])
    assert shown(opening, denial)["states"][0] == ("tool-lookup", "output-denied")
    events = [*conversation.add_result("t1", "ok"), *sp.parse(second, conversation)]
    message = shown(opening, encode(events, conversation, continues=True))
    assert (message["id"], message["errors"]) == ("ui_1", [])
    assert [state for _, state in message["states"]] == [
        "output-available",
        "output-available",
        "done",
    ]
    assert shown(encode(events))["errors"] == []  # a new message is told of the calls first


def test_errors_and_dropped_calls():
    failed = {"type": "web_search_tool_result_error", "error_code": "unavailable"}
    blocks = [
        w.server_call(0, "s1"),
        w.result(1, "s1", failed),
        w.call(2, "t1", "{x"),
        w.server_call(3, "s2"),
    ]
    events = w.read(w.sse(w.start(), *blocks, w.text(4, "Hel")[:-1], w.OVERLOADED)).events
    message = shown(encode(events))
    assert [state for _, state in message["states"]] == ["output-error"] * 3 + ["done"]
    assert message["parts"][0]["errorText"] == "unavailable"
    assert message["errors"] == ["The response failed. Please try again."]


def test_stop():
    conversation = sp.Conversation(REQUEST)
    events = conversation.feed(w.sse(w.start(), w.text(0, "Hel"), w.call(1, "t1", '{"a')[:-1]))
    body = encode(events + conversation.interrupt(), conversation)
    assert body.endswith(b'data: {"type":"abort"}\n\ndata: [DONE]\n\n')
    message = shown(body)
    assert (message["states"], message["errors"]) == (
        [("text", "done"), ("tool-lookup", "output-error")],
        [],
    )


def test_only_web_addresses_become_links():
    citations = [{"url": "javascript:alert(1)"}, {"type": "page_location", "document_index": 0}]
    body = w.reply(w.whole(0, {"type": "text", "text": "a", "citations": citations}))
    kinds = [kind for kind, _ in shown(encode(sp.parse(body)))["states"]]
    assert kinds == ["source-document", "source-document", "text"]


def test_an_input_that_the_reader_would_reject_goes_as_text():
    message = shown(
        encode(sp.parse(w.reply(w.call(0, "t1", input={"__proto__": {}}), reason="tool_use")))
    )
    assert (message["errors"], message["parts"][0]["input"]) == ([], '{"__proto__":{}}')
