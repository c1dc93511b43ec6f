"""Blocks, deltas and the merging of messages."""

import pickle

import pytest

import streamparse as sp

from .. import wire as w
from ..wire import read, reply, sse

CITATION = {"type": "char_location", "cited_text": "x", "file_id": "file_1"}


def test_the_events_of_a_plain_response():
    got = read(reply(w.thinking(0, "Hm", ""), w.PING, w.text(1, "Hel", "lo")))
    assert [event.type for event in got.events] == [
        *("message_started", "block_started", "thinking_delta", "block_done", "ping"),
        *("block_started", "text_delta", "text_delta", "block_done", "message_done"),
    ]
    assert got.message.content[0].signature == "sig"
    assert got.message.text == "Hello"
    assert got.events[0].message.usage == {"input_tokens": 9, "output_tokens": 1}


def test_a_whole_message_is_reported_as_deltas_and_comes_back_unchanged():
    content = [
        {"type": "thinking", "thinking": "Hm", "signature": "s", "new": 1},
        {"type": "text", "text": "Hi", "citations": [CITATION]},
        {"type": "text", "text": "!", "citations": None},
        {"type": "mcp_tool_use", "id": "m1", "name": "n", "server_name": "s", "input": {"a": [1]}},
        {"type": "mcp_tool_result", "tool_use_id": "m1", "is_error": False, "content": None},
        {"type": "mcp_tool_listing", "tools": []},
    ]
    message = w.start(content=content, stop_reason="end_turn", container=None)["message"]
    events = sp.Parser().feed_event(message)
    assert events[-1].message.to_dict() == message
    assert sp.ThinkingDelta(0, "Hm") in events
    assert sp.CitationAdded(1, CITATION) in events
    assert sp.TextDelta(1, "Hi") in events


@pytest.mark.parametrize("given", [{}, {"citations": None}, {"citations": []}])
def test_citations_are_appended_and_earlier_events_stay_as_they_were(given):
    opening = {"type": "text", "text": "", **given}
    cite = w.delta(0, "citations_delta", citation=CITATION)
    got = read(reply(w.begin(0, opening), cite, cite, w.stop(0)))
    assert got.message.content[0].citations == [CITATION, CITATION]
    assert got.of(sp.BlockStarted)[0].block.to_dict() == opening


def test_a_compaction_delta_replaces_only_what_it_carries():
    opening = w.begin(0, {"type": "compaction", "content": None, "encrypted_content": "e"})
    got = read(reply(opening, w.delta(0, "compaction_delta", content="So far"), w.stop(0)))
    assert got.content == [{"type": "compaction", "content": "So far", "encrypted_content": "e"}]


def test_an_unknown_delta_is_surfaced_and_appended_if_named_for_its_block():
    deltas = [w.delta(0, "poem_delta", poem="b"), w.delta(0, "rhyme_delta", rhyme="c")]
    got = read(reply(w.begin(0, {"type": "poem", "poem": "a"}), deltas, w.stop(0)))
    assert got.content == [{"type": "poem", "poem": "ab"}]
    assert [event.payload for event in got.of(sp.Unknown)] == deltas


def test_the_thinking_estimate_is_no_part_of_the_block():
    events = w.thinking(0, "")
    events[1]["delta"]["estimated_tokens"] = 50
    assert read(reply(events)).content == [{"type": "thinking", "thinking": "", "signature": "sig"}]


def test_later_message_deltas_erase_nothing():
    first, _ = w.end("refusal", stop_details={"type": "refusal"})
    second = {"type": "message_delta", "delta": {"stop_reason": None}, "context_management": {}}
    fields = read(sse(w.start(), first, second, w.STOP | {"metrics": 1})).message.to_dict()
    assert fields["stop_reason"] == "refusal"
    assert fields["stop_details"] == {"type": "refusal"}
    assert (fields["context_management"], fields["metrics"]) == ({}, 1)


@pytest.mark.parametrize(
    ("events", "listed"),
    [
        (w.text(1, "Hel"), [{"type": "incomplete_text", "text": "Hel"}]),
        (w.thinking(1, "Hm"), [{"type": "incomplete_thinking", "thinking": "Hm"}]),
        (w.whole(1, {"type": "redacted_thinking", "data": "x"}), []),
        (
            w.call(1, "t1", "{}"),
            [
                {
                    "type": "incomplete_tool_use",
                    "tool_use_id": "t1",
                    "name": "lookup",
                    "partial_json": "{}",
                }
            ],
        ),
    ],
)
def test_an_incomplete_block_leaves_the_content(events, listed):
    got = read(reply(w.text(0, "A"), events[:-1], w.stop(1, incomplete=True), reason="max_tokens"))
    assert got.content == [{"type": "text", "text": "A"}]
    assert got.message.to_dict()["incomplete_content"] == listed
    assert got.of(sp.BlockDone)[-1].incomplete
    assert not got.pending


def test_a_fallback_takes_the_index_of_an_incomplete_block():
    got = read(
        reply(w.text(0, "No")[:-1], w.stop(0, incomplete=True), w.fallback(0), w.text(1, "Yes"))
    )
    assert [block["type"] for block in got.content] == ["fallback", "text"]
    assert (got.message.model, got.message.extra["incomplete_content"]) == ("model-b", [])
    assert not got.notices


def test_replayed_deltas_are_merged_and_not_shown():
    events = w.text(0, "Hel", "lo")
    events[1]["replayed"] = True
    got = read(reply(events))
    assert (got.text, got.message.text) == ("lo", "Hello")


@pytest.mark.parametrize(
    ("pieces", "shown"),
    [
        (["a\ud83d", "", "\ude00"], "a😀"),
        (["\ud83d", "b"], "\ufffdb"),
        (["\ude00\ud83d"], "\ufffd\ufffd"),
        (["\ud83d", "\ud83d", "\ude00"], "\ufffd😀"),
    ],
)
def test_surrogates_join_or_become_replacement_characters(pieces, shown):
    got = read(reply(w.text(0, *pieces), w.call(1, "t1", '{"a":"', *pieces, '"}')))
    assert got.text == got.message.text == got.message.content[1].input["a"] == shown


def test_bad_unicode_anywhere_is_replaced():
    body = reply(w.text(0, "a?"), w.call(1, "t1", r'{"\ud800":1}'), w.result(2, "s", ["\udc00"]))
    got = read(body.replace(b"a?", b"a\xff"))
    assert got.text == "a\ufffd"
    assert (got.content[1]["input"], got.content[2]["content"]) == ({"\ufffd": 1}, ["\ufffd"])


def test_a_snapshot_shows_an_open_call_as_unfinished():
    parser = sp.Parser()
    assert parser.message is None
    parser.feed(sse(w.start(), w.text(0, "Hi"), w.call(1, "t1", '{"a":1')[:-1]))
    snapshot = parser.message
    parser.feed(
        sse(w.delta(1, "input_json_delta", partial_json="2}"), w.stop(1), w.end("tool_use"))
    )
    parser.finish()
    assert (snapshot.content[1].input, snapshot.content[1].raw_input) == ({}, '{"a":1')
    assert parser.message.content[1].input == {"a": 12}


def test_dicts_and_payloads_share_nothing_with_events():
    block = {"type": "tool_use", "id": "t1", "name": "n", "input": {"a": [1]}}
    payload = w.start(content=[block], stop_reason="tool_use")["message"]
    message = sp.Parser().feed_event(payload)[-1].message
    for copy in (payload, message.to_dict(), message.to_param()):
        copy["content"][0]["input"]["a"].append(2)
    message.to_dict()["usage"].clear()
    assert (message.content[0].input, message.usage["input_tokens"]) == ({"a": [1]}, 9)


def test_events_and_errors_pickle():
    got = read(sse(w.start(), w.text(0, "Hi"), w.call(1, "t1", "{}"), w.OVERLOADED))
    events, error = pickle.loads(pickle.dumps((got.events, got.error)))
    assert events == got.events
    assert (repr(error), vars(error)) == (repr(got.error), vars(got.error))


def test_results_have_typed_views():
    source = {"type": "text", "media_type": "text/plain", "data": "Body"}
    contents = [
        [{"type": "web_search_result", "url": "u", "title": "t", "page_age": None}],
        {"type": "web_fetch_result", "url": "u", "content": {"title": "t", "source": source}},
        {"stdout": "o", "stderr": "e", "return_code": 1, "content": [{"file_id": "f"}]},
        {"tool_references": [{"type": "tool_reference", "tool_name": "n"}]},
        {"type": "web_search_tool_result_error", "error_code": "unavailable"},
    ]
    blocks = [w.result(index, "s", content) for index, content in enumerate(contents)]
    search, fetch, run, found, failed = read(reply(*blocks)).message.content
    assert search.search_hits == [sp.SearchHit("u", "t", None)]
    assert fetch.document == sp.FetchedDocument("u", "t", None, "text/plain", "Body")
    assert (run.output, run.is_error) == (sp.ProgramOutput("o", "e", 1, ("f",)), False)
    assert found.tool_references == ["n"]
    assert (failed.is_error, failed.error_code) == (True, "unavailable")
    assert not (failed.search_hits or failed.document or failed.output or failed.tool_references)


@pytest.mark.parametrize(
    ("blocks", "reason", "kept"),
    [
        ([w.text(0), w.text(1, "a"), w.text(2, " ")], "end_turn", ["text", "text"]),
        ([w.text(0, " \n")], "end_turn", []),
        ([w.text(0, "a"), w.thinking(1, "Hm")[:-2]], "max_tokens", ["text"]),
        ([w.text(0, "a"), w.thinking(1, "Hm")], "pause_turn", ["text"]),
        ([w.thinking(0), w.call(1, "t1", "{oops")], "tool_use", ["thinking", "tool_use"]),
        ([w.text(0, "a"), w.call(1, "t1", "{}"), w.call(2, "t2", "{")], "max_tokens", ["text"]),
        ([w.server_call(0, "s1"), w.server_call(1, "s2", "{")], "pause_turn", ["server_tool_use"]),
        ([w.whole(0, {"type": "compaction", "content": ""})], "end_turn", []),
        (
            [w.thinking(0), w.text(1, "a"), w.server_call(2, "s1"), w.result(3, "s1"),
             w.server_call(4, "s2"), w.call(5, "t1"),
             w.fallback(6), w.thinking(7), w.call(8, "t2")],
            "tool_use",
            ["text", "server_tool_use", "web_search_tool_result",
             "fallback", "thinking", "tool_use"],
        ),
    ],
)  # fmt: skip
def test_to_param_keeps_what_the_api_takes_back(blocks, reason, kept):
    param = read(reply(*blocks, reason=reason)).message.to_param()
    assert param.keys() == {"role", "content"}
    assert [block["type"] for block in param["content"]] == kept


def test_to_param_removes_the_file_id_of_a_citation():
    message = read(
        reply(w.whole(0, {"type": "text", "text": "a", "citations": [CITATION]}))
    ).message
    assert message.to_param()["content"][0]["citations"] == [
        {"type": "char_location", "cited_text": "x"}
    ]
    assert message.content[0].citations == [CITATION]
