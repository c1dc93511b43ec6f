"""What gateways send and is survived, and what must fail."""

import json

import pytest

import streamparse as sp

from .. import wire as w
from ..wire import read, reply, sse

HELLO = w.text(0, "Hel", "lo")
UNTYPED = (
    b'event: content_block_delta\ndata: {"index":0,"delta":{"type":"text_delta","text":"lo"}}\n\n'
)
NO_INDEX = {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "lo"}}

SURVIVED = {
    "stray_delta": reply(HELLO[1:]),
    "missing_stop": reply(HELLO[:-1]),
    "stray_stop": reply(HELLO, w.stop(0)),
    "missing_index": reply(HELLO[:2], NO_INDEX, w.stop(0)),
    "missing_type": reply(HELLO[:2], UNTYPED, w.stop(0)),
    "unexpected_index": reply(w.text(3, "Hello")),
    "misfit_delta": reply(HELLO[:-1], w.delta(0, "text_delta", text=None), w.stop(0)),
    "repeated_start": reply(HELLO[:2], w.start(), HELLO[2:]),
    "late_event": reply(HELLO) + sse(w.STOP),
    "end_marker": reply(HELLO) + b"data: [DONE]",
    "odd_ping": reply(HELLO, b"event: ping\ndata: keep-alive\n\n"),
    "stray_text": reply(HELLO) + b"* Connection left intact\n",
    "missing_start": sse(HELLO, w.end()),
    "missing_blank_line": reply(HELLO).replace(b"\n\n", b"\n"),
    "tool_use_without_call": reply(HELLO, reason="tool_use"),
    "nameless_call": reply(HELLO, w.call(1, "t1", '{"a":1}', name="")),
    "missing_message_stop": reply(HELLO)[:-8],
}

FAILED = {
    "no stop reason": (sse(w.start(), HELLO, w.STOP), sp.TruncatedError, "stop reason"),
    "a block open at the end": (sse(w.start(), HELLO[:-1], w.end()[0]), sp.TruncatedError, "whole"),
    "cut in a last delta": (
        sse(w.start(), w.end()[0], w.end()[0])[:-9],
        sp.TruncatedError,
        "inside",
    ),
    "cut in a second message": (reply(HELLO) + b"event: mess", sp.TruncatedError, "inside"),
    "stop reason in the start": (
        sse(w.start(stop_reason="end_turn"), HELLO),
        sp.TruncatedError,
        "whole",
    ),
    "blocks after the stop reason": (sse(w.start(), w.end()[0], HELLO), sp.TruncatedError, "whole"),
    "empty data": (
        reply(b"event: content_block_delta\ndata: \n\n"),
        sp.ProtocolError,
        "unreadable",
    ),
    "lost data": (reply(b"event: content_block_delta\n{}\n\n"), sp.ProtocolError, "lost its data"),
    "text as a number": (
        reply(w.whole(0, {"type": "text", "text": 5})),
        sp.ProtocolError,
        "no string",
    ),
    "error of a bare type": (
        reply(b'event: error\ndata: {"type":"api_error"}\n\n'),
        sp.APIError,
        "api_error",
    ),
    "empty error": (reply(b"event: error\ndata:\n\n"), sp.APIError, "error"),
    "only pings": (sse(w.PING) + b": hi\n\n", sp.TruncatedError, "before a message"),
    "cut JSON body": (b'{"type":"mess', sp.TruncatedError, "ends early"),
    "unreadable JSON": (reply(b"data: {oops}\n\n"), sp.ProtocolError, "oops"),
    "no object": (reply(b"data: 5\n\n"), sp.ProtocolError, "not an object"),
    "no start": (sse(HELLO[1:]), sp.ProtocolError, "before message_start"),
    "late content": (reply() + sse(HELLO), sp.ProtocolError, "after message_stop"),
    "input with no call": (reply(w.call(0, "t1", "{}")[1:]), sp.ProtocolError, "not open"),
    "input as an object": (reply(w.call(0, "t1", {"a": 1})), sp.ProtocolError, "no string"),
    "one id for two server calls": (
        reply(w.server_call(0, "s"), w.server_call(1, "s", '{"a":1}')),
        sp.ProtocolError,
        "two",
    ),
    "restart under one id": (reply(HELLO[:2], w.start(), HELLO), sp.ProtocolError, "generations"),
    "plain text": (b"upstream connect error", sp.ProtocolError, "upstream connect"),
    "UTF-16": (reply(HELLO).decode().encode("utf-16"), sp.ProtocolError, "UTF-16"),
    "OpenAI": (b'data: {"choices":[]}\n\ndata: [DONE]\n\n', sp.ProtocolError, "OpenAI"),
    "bare error": (sse(w.start()) + json.dumps(w.OVERLOADED).encode(), sp.APIError, "Overloaded"),
    "error as text": (b"event: error\ndata: Bad gateway\n\n", sp.APIError, "Bad gateway"),
    "error with no type": (b'data: {"error":{"message":"Quota"}}\n\n', sp.APIError, "Quota"),
    "Bedrock's error": (b'{\n\n "message": "Slow down"\n}\n', sp.APIError, "Slow down"),
    "too deep": (b"data: " + b"[" * 100_000 + b"\n\n", sp.LimitError, "nested"),
}


@pytest.mark.parametrize("code", SURVIVED)
def test_survived(code):
    got = read(SURVIVED[code])
    assert (got.error, got.notices, got.text) == (None, [code], "Hello")
    assert got.content == [{"type": "text", "text": "Hello"}]
    strictly = read(SURVIVED[code], strict=True)
    assert isinstance(strictly.error, sp.ProtocolError)
    assert code in str(strictly.error)


@pytest.mark.parametrize("name", FAILED)
def test_failed(name):
    body, kind, words = FAILED[name]
    got = read(body)
    assert type(got.error) is kind
    assert words in str(got.error)
    assert got.of(sp.Failed) == [got.events[-1]]
    assert read(body, reply(HELLO)).message.text == "Hello"


@pytest.mark.parametrize(
    "extra", [b"data: DONE\n\n", b"data: null\n\n", b"data:", b"event: done\n"]
)
def test_harmless_bytes_after_a_whole_message(extra):
    got = read(reply(b"event: heartbeat\ndata: ok\n\n", HELLO) + extra)
    assert (got.error, got.message.text) == (None, "Hello")


def test_text_that_comes_inside_thinking_gets_a_block_of_its_own():
    got = read(reply(w.thinking(0, "Hm")[:-1], HELLO[1:]))
    assert (got.message.content[0].thinking, got.message.text) == ("Hm", "Hello")


def test_late_text_and_a_late_signature_are_kept():
    thought = w.thinking(0, "Hm")
    got = read(reply(thought[:2], thought[3], thought[2], w.text(1, "Hel"), w.text(1, "lo")[1:]))
    assert (got.message.content[0].signature, got.message.text) == ("sig", "Hello")


def test_a_message_that_was_not_streamed_is_read():
    message = w.start(content=[{"type": "text", "text": "Hi"}], stop_reason="end_turn")["message"]
    assert read(json.dumps(message, indent=2).encode()).message.to_dict() == message


def test_an_error_keeps_earlier_messages_and_ignores_the_rest():
    got = read(reply(HELLO) + sse(w.start("msg_2"), HELLO[:2], w.OVERLOADED, HELLO[2:]))
    assert (got.message.id, got.text) == ("msg_1", "HelloHel")
    assert (got.error.partial.id, got.error.partial.cut) == ("msg_2", True)
    assert (got.error.error_type, got.events[-1].retryable) == ("overloaded_error", True)


def test_abort_cleans_up_without_raising():
    parser = sp.Parser()
    assert parser.abort() == []
    parser.feed(sse(w.start(), w.call(0, "t1"), w.text(1, "Hel")[:-1]) + b"event: cont")
    done, dropped, failed = parser.abort()
    assert (done.cut, dropped.reason, failed.kind) == (True, "cancelled", "aborted")
    assert (parser.pending, parser.message.text) == ([], "Hel")
    parser.feed(reply(HELLO))
    assert parser.abort() == []


@pytest.mark.parametrize(
    ("limit", "body"),
    [
        ({"event_bytes": 300}, reply(w.text(0, "a", "b" * 300))),
        ({"event_bytes": 300}, sse(w.start()) + b"data: " + b"x" * 400),
        ({"message_bytes": 2000}, reply(w.text(0, *"a" * 50))),
        ({"message_bytes": 2000}, sse(w.start()) + b"\n" * 3000),
        ({"blocks": 2}, reply(*[w.text(index) for index in range(3)])),
        ({"open_calls": 2}, b"".join(reply(w.server_call(0, id)) for id in "abc")),
    ],
)
def test_limits(limit, body):
    got = read(body, limits=sp.Limits(**limit))
    assert isinstance(got.error, sp.LimitError)
    assert next(iter(limit)) in str(got.error)
    assert got.error.partial.id == "msg_1"


def test_the_message_limit_starts_again_with_each_message():
    assert read(reply(HELLO) * 9, limits=sp.Limits(message_bytes=1000)).error is None


@pytest.mark.parametrize(("depth", "is_valid"), [(200, True), (600, False), (5000, False)])
def test_deep_nesting_in_an_input_drops_only_that_call(depth, is_valid):
    got = read(reply(w.call(0, "t1", '{"a":' * depth + "1" + "}" * depth), reason="tool_use"))
    assert (got.error, got.pending) == (None, ["t1"] * is_valid)
    assert got.message.to_param()["content"][0]["id"] == "t1"


def test_chunks_may_be_any_bytes_like_but_not_text():
    parser = sp.Parser()
    for index, chunk in enumerate(w.by_event(reply(HELLO))):
        parser.feed((bytearray, memoryview)[index % 2](chunk))
    assert parser.message.text == "Hello"
    with pytest.raises(TypeError, match="bytes"):
        parser.feed("data: {}")
