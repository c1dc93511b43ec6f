"""The encoder's output, read by the real `ai` package."""

import json

import msgspec
import pytest

import streamparse as sp
from streamparse import recording
from streamparse.recording import DEMO
from streamparse.ui import AISDKEncoder
from streamparse.ui._chunks import DECISION, frame, typed
from streamparse.ui._mapping import ChunkMapper
from streamparse.ui._ui_message import ui_message

from .. import wire as w
from ..processes import node, read_ui_messages, streamparse
from ..real_traffic.cases import FOLDERS, responses
from ..strict_api import REQUEST, TURNS


def encode(events, conversation=None, **options):
    encoder = AISDKEncoder(**options)
    return b"".join(map(encoder.feed, events)) + encoder.finish(conversation)


def mapped(events, conversation=None, failure=None, **options):
    mapper = ChunkMapper("ui_1", **options)
    chunks = mapper.start() + [chunk for event in events for chunk in mapper.feed(event)]
    return chunks + mapper.finish(conversation, failure)


def parts_of(chunks):
    return [part for part in ui_message(chunks)["parts"] if part["type"] != "step-start"]


def recorded_turns():
    """The events of every recording, those that fail too."""
    for folder in FOLDERS:
        events = []
        try:
            events.extend(recording.events(*responses(folder)))
        except sp.StreamError as error:
            events += error.events
        yield events


def stopped_turns():
    """The demo, stopped after each of its frames."""
    frames = w.by_event(next(iter(recording.load(DEMO))).body)
    for count in range(len(frames)):
        conversation = sp.Conversation(REQUEST)
        events = conversation.feed(b"".join(frames[:count])) + conversation.interrupt()
        yield mapped(events, conversation)


def resumed_turn():
    """A text and then a call are cut and resumed, and a whole call waits across the break."""
    token = {"stop_details": {"resumption": {"type": "available", "token": "secret"}}}

    def cut(block):
        return [*block[:-1], w.stop(block[0]["index"], incomplete=True)]

    def replaying(block):
        return [block[0], block[1] | {"replayed": True}, *block[2:]]

    bodies = [
        w.reply(cut(w.text(0, "Hel")), reason="max_tokens", **token),
        w.reply(
            replaying(w.text(0, "Hel", "lo")),
            w.call(1, "t1", '{"a":1}'),
            cut(w.call(2, "t2", '{"b"')),
            reason="max_tokens",
            **token,
        ),
        w.reply(replaying(w.call(0, "t2", '{"b"', ":2}")), reason="tool_use"),
    ]
    conversation = sp.Conversation(REQUEST | {"resumption": {"type": "enabled"}})
    return [event for body in bodies for event in sp.parse(body, conversation)]


def decided_turn(approved):
    """The chunks before a decision, the decision, and the chunks after it."""
    conversation = sp.Conversation(REQUEST)
    first, second = TURNS["deferred MCP"]
    before = mapped(sp.parse(first, conversation), conversation)
    decision = {"type": DECISION, "approvalId": "t1", "approved": approved, "reason": "Why"}
    mapper = ChunkMapper("ui_1", earlier=[*before, decision])
    [finished] = conversation.add_result("t1", "ok")
    after = mapper.start() + (mapper.feed(finished) if approved else mapper.deny(finished.call))
    after += [chunk for event in sp.parse(second, conversation) for chunk in mapper.feed(event)]
    return before, decision, after + mapper.finish(conversation)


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


@pytest.mark.parametrize(
    ("content", "output"),
    [
        (' {"a": [1]}', {"a": [1]}),
        ([{"type": "text", "text": "[1]"}], [1]),
        ("12", "12"),
        ("[1] and so on", "[1] and so on"),
        ("[" * 5000 + "]" * 5000, "[" * 5000 + "]" * 5000),
        ('{"prototype": 1, "constructor": 2}', {"prototype": 1, "constructor": 2}),
        ('[{"constructor": {"prototype": 1}}]', '[{"constructor":{"prototype":1}}]'),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_json_result_goes_as_its_value(content, output):
    parser = sp.Parser()
    events = parser.feed(w.reply(w.call(0, "t1"), reason="tool_use"))
    [part] = parts_of(mapped(events + parser.add_result("t1", content)))
    assert part["output"] == output


def test_citations_stay_with_their_text():
    cited = {"type": "web_search_result_location", "url": "https://a.example", "cited_text": "A"}
    citations = [cited | {"encrypted_index": "x"}, {"url": "javascript:alert(1)", "title": "B"}]
    body = w.reply(w.whole(0, {"type": "text", "text": "a", "citations": citations}))
    text = shown(encode(sp.parse(body)))["parts"][-1]
    assert text["providerMetadata"] == {"anthropic": {"citations": [cited, {"title": "B"}]}}


def test_progress_is_preliminary_output():
    mapper = ChunkMapper(continues=True)
    call = w.read(w.reply(w.call(0, "t1"), reason="tool_use")).message.content[0]

    def outputs(value):
        chunks = mapper.feed(sp.CallProgress(call, value))
        assert all(chunk["preliminary"] and frame(chunk) for chunk in chunks)
        return [chunk["output"] for chunk in chunks]

    assert outputs({"done": {1}}) == [{"done": [1]}]
    assert outputs("half \ud83d") == ["half \ufffd"]
    assert outputs(sp.Failed("api", "at 10.0.0.1", False)) == [{"type": "failed"}]
    rows = iter([1])
    assert outputs(object()) + outputs(rows) == [{"type": "object"}, {"type": "list_iterator"}]
    assert list(rows) == [1]


def test_every_ending_has_usage_and_a_stop_reason():
    aborted = sp.Failed("aborted", "", False)
    whole, cut = w.reply(w.text(0, "Hi")), w.sse(w.start(), w.text(0, "Hi")[:-1])
    bodies = [encode([*sp.parse(whole), aborted])]
    for body in whole, cut, cut + w.sse(w.OVERLOADED):
        conversation = sp.Conversation(REQUEST)
        bodies.append(encode(conversation.feed(body) + conversation.interrupt(), conversation))
    metadata = [message["metadata"] for message in read_ui_messages([[b] for b in bodies])]
    assert [(m["stopReason"], m["usage"]["output_tokens"]) for m in metadata] == [
        ("end_turn", 7),
        ("end_turn", 7),
        ("interrupted", 1),
        ("error", 1),
    ]


def test_a_failure_with_no_event_closes_every_part():
    body = w.sse(w.start(), w.server_call(0, "s1"), w.call(1, "t1"), w.thinking(2, "Hm")[:-1])
    events, failure = sp.Parser().feed(body), sp.Failed("api", "a bug", False)
    chunks = mapped(events, None, failure)
    assert [part["state"] for part in parts_of(chunks)] == ["output-error", "output-error", "done"]
    assert chunks[-1] == {"type": "error", "errorText": "The response failed."}
    broken = chunks[: chunks.index({"type": "reasoning-end", "id": "0"})]
    mended = broken + ChunkMapper(earlier=broken).finish(None, failure)
    assert parts_of(mended) == parts_of(chunks)


def test_a_resumed_block_shows_once():
    message = shown(encode(resumed_turn()))
    assert [part.get("text") or part["input"] for part in message["parts"]] == [
        "Hello",
        {"a": 1},
        {"b": 2},
    ]
    cut = w.reply(w.call(0, "t1", "{")[:-1], w.stop(0, incomplete=True), reason="max_tokens")
    assert [part["state"] for part in parts_of(mapped(sp.parse(cut)))] == ["output-error"]


def test_a_later_response_repeats_no_source_and_no_id():
    cited = {"type": "text", "text": "a", "citations": [{"url": "https://a.example"}]}
    events = list(sp.parse(w.reply(w.thinking(0, "Hm"), w.whole(1, cited))))
    first = mapped(events)
    chunks = first + mapped(events, earlier=first)
    parts = parts_of(chunks)
    assert [part["id"] for part in parts if "id" in part] == ["0", "2"]
    assert [part["type"] for part in parts].count("source-url") == 1
    assert ui_message(chunks)["metadata"]["usage"]["output_tokens"] == 14


@pytest.mark.parametrize("package", ["ai", "ai7"])
def test_the_stored_message_is_the_one_that_the_client_builds(package):
    unfinished = mapped(sp.Parser().feed(w.sse(w.start(), w.call(0, "t1", '{"a": "b')[:-1])))
    toolset = sp.parse(w.reply(w.call(0, "t1", toolset_name="computer"), reason="tool_use"))
    turns = [[mapped(events)] for events in [*recorded_turns(), resumed_turn(), toolset]]
    turns += [[chunks] for chunks in [*stopped_turns(), unfinished]]
    turns += [decided_turn(True), decided_turn(False), decided_turn(True)[:2]]
    sent = [[s if isinstance(s, dict) else b"".join(map(frame, s)) for s in t] for t in turns]
    for turn, built in zip(turns, read_ui_messages(sent, package), strict=True):
        chunks = [typed(chunk) for chunk in msgspec.to_builtins(w.flat(*turn))]
        assert built.pop("errors") == [
            chunk["errorText"] for chunk in chunks[-1:] if chunk["type"] == "error"
        ]
        for part in built["parts"]:
            if package == "ai" and part.get("state") == "output-error" and "rawInput" in part:
                part["input"] = part.pop("rawInput")  # the one place where 6 and 7 differ
        assert ui_message(chunks) == built


def test_stored_messages_are_valid_even_without_their_decisions():
    turns = [*map(mapped, recorded_turns()), *stopped_turns()]
    for before, decision, after in map(decided_turn, [True, False]):
        dropped = {"type": "tool-output-error", "toolCallId": "t1", "errorText": "Stopped."}
        turns += [before, [*before, decision], [*before, decision, *after], before + after]
        turns += [[*before, dropped]]
    messages = json.dumps(list(map(ui_message, turns))).encode()
    assert node("tests/node/validate_ui_messages.js", stdin=messages) == []
