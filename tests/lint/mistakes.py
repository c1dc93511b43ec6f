"""Mistakes that gateways make, each with the code that lint must give it first."""

import copy
import json
from typing import NamedTuple

from .. import wire as w
from .sdks import Reply

GONE = object()
CITATION = {"type": "char_location", "cited_text": "Hi", "document_index": 0}
START = w.start()
THINKING = w.thinking(0, "Hm", "m.")
TEXT = w.text(1, "Hi ", "😀")
CALL = w.call(2, "toolu_1", "", '{"city":', '"Oslo"}')
EVENTS = w.flat(START, THINKING, TEXT, CALL, w.end("tool_use"))
GOOD = w.sse(EVENTS)
# The places of some of the events.
SIGNATURE, TEXT_START, TEXT_DELTA, TEXT_STOP = 4, 6, 7, 9
CALL_START, FRAGMENT, CALL_STOP, END = 10, 12, 14, 15

SEARCH = w.flat(
    w.start(),
    w.PING,
    w.whole(0, {"type": "redacted_thinking", "data": "abc"}),
    w.server_call(1, "srvtoolu_1", '{"query":"x"}'),
    w.result(2, "srvtoolu_1", [{"type": "web_search_result", "url": "u", "title": "t"}]),
    w.begin(3, {"type": "text", "text": "", "citations": []}),
    w.delta(3, "citations_delta", citation=CITATION),
    w.text(3, "Found")[1:],
    w.end(),
)
WHOLE = {**START["message"], "content": [{"type": "text", "text": "Hi"}], "stop_reason": "end_turn"}


class Mistake(NamedTuple):
    code: str | None
    reply: Reply
    meant: bytes
    """The stream without the mistake."""


def changed(events, at, path, value=GONE):
    """The frames of `events`, with one value replaced or taken out. Their names stay."""
    event = holder = copy.deepcopy(events[at])
    *parents, last = path.split(".") if isinstance(path, str) else path
    for name in parents:
        holder = holder[name]
    if value is GONE:
        del holder[last]
    else:
        holder[last] = value
    return [*events[:at], named(events[at]["type"], event), *events[at + 1 :]]


def named(name, data):
    data = data if isinstance(data, bytes) else json.dumps(data).encode()
    return (b"event: %b\n" % name.encode() if name else b"") + b"data: %b\n\n" % data


def edit(at, path, value=GONE):
    return w.sse(changed(EVENTS, at, path, value))


def swap(at, *parts, count=1):
    return w.sse(EVENTS[:at], *parts, EVENTS[at + count :])


def insert(at, *parts):
    return swap(at, *parts, count=0)


def with_input(*fragments, **fields):
    return swap(CALL_START, w.call(2, "toolu_1", *fragments, **fields), count=len(CALL))


def reindexed(index_for):
    return w.sse([e | {"index": index_for(e["index"])} if "index" in e else e for e in EVENTS])


def indent(frame):
    return b" " + frame.replace(b"\ndata", b"\n data")


def says(reason):
    return edit(END, "delta.stop_reason", reason)


def two_calls(second_id):
    return insert(END, w.call(3, second_id, '{"city":"Rome"}'))


def at_max_tokens(*parts):
    """The stream, and what was meant: the same with the first call whole."""
    later = [event for event in w.flat(*parts) if event["index"] > 2]
    return tuple(
        w.sse(EVENTS[:CALL_START], *p, w.end("max_tokens")) for p in (parts, (CALL, later))
    )


CUT_CALL = CALL[:-2]
ROME = w.call(3, "toolu_2", '{"city":"Rome"}')
OSLO = {"city": "Oslo"}
OPENAI = named("", {"choices": [{"delta": {"content": "Hi"}}]}) + named("", b"[DONE]")
LATE_USAGE = {"type": "message_delta", "delta": {}, "usage": {"output_tokens": 8}}
FUTURE = [w.begin(3, {"type": "hologram"}), w.delta(3, "hologram_delta", x=1), w.stop(3)]
_TABLE = {
    None: {
        "nothing wrong": GOOD,
        "CRLF": GOOD.replace(b"\n", b"\r\n"),
        "CR": GOOD.replace(b"\n", b"\r"),
        "no space after colons": GOOD.replace(b"data: ", b"data:").replace(b"event: ", b"event:"),
        "comments and ids": b": hello\n\n" + GOOD.replace(b"event:", b"id: 1\nevent:") + b": bye",
        "data in two lines": GOOD.replace(b',"index"', b',\ndata: "index"'),
        "more blank lines": GOOD.replace(b"\n\n", b"\n\n\n"),
        "pings anywhere": w.sse(*([w.PING, event] for event in EVENTS), w.PING),
        "a new event": insert(TEXT_START, {"type": "weather", "message": "fine"}),
        "a new field": edit(END, "delta.mood", "calm"),
        "a new event before the start": insert(0, {"type": "queued"}),
        "a new block": (insert(END, FUTURE[0], FUTURE[2]),) * 2,
        "the input in the start": with_input(input=OSLO),
        "two message_deltas": insert(END, LATE_USAGE),
        "an escaped pair in two fragments": (with_input(r'{"a":"\ud83d', r'\ude00"}'),) * 2,
        "the status 201": Reply(GOOD, 201),
        "a search": (w.sse(SEARCH),) * 2,
        "an input cut by max_tokens": (w.sse(EVENTS[: FRAGMENT + 1], w.end("max_tokens")),) * 2,
        "thinking cut by max_tokens": (w.sse(EVENTS[:SIGNATURE], w.end("max_tokens")),) * 2,
        "a result for an earlier response": (w.reply(w.result(0, "srvtoolu_0")),) * 2,
    },
    "not_a_stream": {
        "OpenAI's stream": OPENAI,
        "HTML": Reply(b"<html>Bad gateway</html>", type="text/html"),
        "a whole message": json.dumps(WHOLE).encode(),
        "a message as an event": w.sse(WHOLE),
        "JSON lines": b"".join(json.dumps(event).encode() + b"\n" for event in EVENTS),
        "an error with the status 200": Reply(json.dumps(w.OVERLOADED).encode(), type="text/json"),
    },
    "bom": {"a BOM": b"\xef\xbb\xbf" + GOOD},
    "missing_event_line": {
        "no event lines": w.sse([named("", event) for event in EVENTS]),
        "spaces to keep the connection open": b"   " + GOOD,
        "one delta with no event line": swap(TEXT_DELTA, named("", EVENTS[TEXT_DELTA])),
    },
    "missing_data": {
        "a blank line after each line": GOOD.replace(b"\ndata", b"\n\ndata"),
        "an indented event": swap(TEXT_DELTA, indent(w.frame(EVENTS[TEXT_DELTA]))),
        "no data": swap(TEXT_DELTA, b"event: content_block_delta\n\n"),
    },
    "misnamed_event": {
        "a delta named ping": swap(TEXT_DELTA, named("ping", EVENTS[TEXT_DELTA])),
        "a misspelt type": edit(TEXT_DELTA, "type", "content_delta"),
        "a misspelt name and type": swap(TEXT_DELTA, EVENTS[TEXT_DELTA] | {"type": "text_delta"}),
        "a delta named error": swap(TEXT_DELTA, named("error", EVENTS[TEXT_DELTA])),
    },
    "missing_blank_line": {
        "no blank lines": GOOD.replace(b"\n\n", b"\n"),
        "a space in blank lines": GOOD.replace(b"\n\n", b"\n \n"),
        "one blank line missing": swap(TEXT_DELTA, w.frame(EVENTS[TEXT_DELTA])[:-1]),
    },
    "missing_last_blank_line": {"one last line end": GOOD[:-1], "no last line end": GOOD[:-2]},
    "bare_json": {"a bare error": w.sse(EVENTS[:TEXT_STOP], json.dumps(w.OVERLOADED).encode())},
    "bad_json": {
        "Python's repr": swap(END, named("message_delta", repr(EVENTS[END]).encode())),
        "a raw line end in text": GOOD.replace(b"Hi ", b"Hi\n"),
        "a named [DONE]": GOOD + named("done", b"[DONE]"),
        "[DONE] for message_stop": swap(END + 1, named("message_stop", b"[DONE]")),
        "JSON encoded twice": swap(END, named("message_delta", json.dumps(EVENTS[END]))),
        "NaN": GOOD.replace(b'"output_tokens":7', b'"output_tokens":NaN'),
        "`data:` twice": GOOD.replace(b"data: ", b"data: data: "),
    },
    "bad_utf8": {"Latin-1": GOOD.replace(b"Hi ", b"H\xe9 ")},
    "split_surrogate": {
        "in text": swap(TEXT_START, w.text(1, "Hi \ud83d", "\ude00"), count=len(TEXT)),
        "escaped in an input": (with_input(r'{"a":"\ud83d"}'), with_input('{"a":"😀"}')),
        "in an input": (with_input('{"a":"\ud83d', '\ude00"}'), with_input('{"a":"😀"}')),
    },
    "missing_type": {
        "a delta with no type": edit(TEXT_DELTA, "type"),
        "an empty message_stop": edit(END + 1, "type"),
    },
    "bad_field": {
        "no message": edit(0, "message"),
        "no content": edit(0, "message.content"),
        "null content": edit(0, "message.content", None),
        "content as a string": edit(0, "message.content", ""),
        "no block": edit(TEXT_START, "content_block"),
        "no type in a block": edit(TEXT_START, "content_block.type"),
        "no text in a start": edit(TEXT_START, "content_block.text"),
        "null thinking in a start": edit(1, "content_block.thinking", None),
        "null text in a delta": insert(TEXT_STOP, w.delta(1, "text_delta", text=None)),
        "text under another name": swap(TEXT_DELTA, w.delta(1, "text_delta", content="Hi ")),
        "no type in a delta": edit(TEXT_DELTA, "delta.type"),
        "a fragment as an object": edit(FRAGMENT, "delta.partial_json", OSLO),
        "a null fragment": edit(FRAGMENT - 1, "delta.partial_json", None),
        "a null signature": edit(SIGNATURE, "delta.signature", None),
        "an index in words": edit(TEXT_DELTA, "index", "one"),
        "a delta of type text": edit(TEXT_DELTA, "delta.type", "text"),
        "a content_delta": edit(TEXT_DELTA, "delta.type", "content_delta"),
        "a reasoning_delta": edit(2, "delta.type", "reasoning_delta"),
        "an input_delta": edit(FRAGMENT, "delta.type", "input_delta"),
        "a block of type tool_call": edit(CALL_START, "content_block.type", "tool_call"),
        "a block of type reasoning": edit(1, "content_block.type", "reasoning"),
        "no delta at the end": edit(END, "delta"),
    },
    "bad_usage": {
        "no usage at the start": edit(0, "message.usage"),
        "no usage at the end": edit(END, "usage"),
        "null usage at the end": edit(END, "usage", None),
    },
    "bad_role": {"no role": edit(0, "message.role"), "a model": edit(0, "message.role", "model")},
    "missing_start": {"no message_start": swap(0), "only the end": w.sse(EVENTS[END:])},
    "repeated_start": {
        "message_start twice": insert(0, START),
        "a call's start twice": insert(CALL_START, CALL[0]),
    },
    "second_message": {
        "a retry inside a message": w.sse(START, w.text(0, "Hm"), w.start("msg_2"), EVENTS[1:]),
        "two messages": w.reply(w.text(0, "One")) + GOOD,
    },
    "out_of_order": {"a block after message_stop": GOOD + w.sse(w.text(3, "More"))},
    "missing_index": {
        "no index": edit(TEXT_DELTA, "index"),
        "null": edit(TEXT_STOP, "index", None),
    },
    "unexpected_index": {
        "indexes from 1": reindexed(lambda index: index + 1),
        "always 0": reindexed(lambda index: 0),
        "a gap": reindexed(lambda index: index * 2),
        "a start for each delta": insert(TEXT_DELTA + 1, TEXT[0]),
    },
    "stray_delta": {"text with no start": swap(TEXT_START)},
    "stray_input": {"input with no start": swap(CALL_START, count=2)},
    "stop_without_start": {"a stop too many": insert(END, w.stop(3))},
    "misfit_delta": {
        "thinking in text": edit(
            TEXT_DELTA, "delta", {"type": "thinking_delta", "thinking": "Hi "}
        ),
        "input for an ended text": edit(FRAGMENT + 1, "index", 1),
        "text for an ended thought": edit(TEXT_DELTA, "index", 0),
        "a signature for text": swap(
            SIGNATURE, EVENTS[SIGNATURE + 1 : TEXT_DELTA], THINKING[-2] | {"index": 1}, count=3
        ),
    },
    "nameless_call": {"an empty name": edit(CALL_START, "content_block.name", "")},
    "missing_id": {"no id for a call": edit(CALL_START, "content_block.id")},
    "repeated_call": {"one id for two calls": (two_calls("toolu_1"), two_calls("toolu_2"))},
    "bad_input": {
        "single quotes": with_input("{'city': 'Oslo'}"),
        "an unfinished input": with_input('{"city": "Os'),
        "a cut call before another": at_max_tokens(CUT_CALL, w.stop(2), ROME),
        "a cut call with no stop before another": at_max_tokens(CUT_CALL, ROME),
        "a cut call before text": at_max_tokens(CUT_CALL, w.stop(2), w.text(3, "So")),
        "a last call that is cut and no JSON": at_max_tokens(w.call(2, "toolu_1", "{'ci")[:-1]),
        "a list": with_input('["Oslo"]'),
        "{} and then the input": with_input("{}", json.dumps(OSLO)),
        "all so far in each fragment": with_input('{"city":', json.dumps(OSLO)),
        "a string in the start": with_input(input=json.dumps(OSLO)),
    },
    "erased_input": {"an empty delta after the input": with_input("", input=OSLO)},
    "blank_fragment": {"a space first": with_input(" ", json.dumps(OSLO))},
    "missing_stop_reason": {
        "a null stop reason": says(None),
        "no message_delta": swap(END),
        "usage in a later message_delta": insert(END + 1, LATE_USAGE),
    },
    "foreign_stop_reason": {name: says(name) for name in ("stop", "tool_calls", "MAX_TOKENS")},
    "end_turn_with_calls": {"end_turn with a call": says("end_turn")},
    "missing_message_stop": {
        "no message_stop": swap(END + 1),
        "only [DONE]": swap(END + 1, named("", b"[DONE]")),
    },
    "cut": {"nothing": b"", "in a block": w.sse(EVENTS[:TEXT_STOP]), "in an event": GOOD[:700]},
    "broken_connection": {"a reset at the end": Reply(GOOD, breaks=True)},
    "hidden_error": {
        "an error with no event line": w.sse(EVENTS[:TEXT_STOP], named("", w.OVERLOADED)),
        "OpenAI's error": w.sse(EVENTS[:TEXT_STOP], named("", {"error": {"message": "Busy"}})),
    },
    "content_type": {"text/plain": Reply(GOOD, type="text/plain")},
    "odd_event_line": {
        "every event named message": w.sse([named("message", event) for event in EVENTS]),
        "a ping with no event line": insert(1, named("", w.PING)),
    },
    "end_marker": {"[DONE]": GOOD + named("", b"[DONE]")},
    "stray_text": {
        "a log line": insert(1, b"INFO sending\n\n"),
        "{} to keep the connection open": insert(1, named("", {})),
        "usage after the end": GOOD + named("", {"usage": {"total_tokens": 9}}),
    },
    "odd_ping": {"text": insert(1, named("ping", b"hi")), "{}": insert(1, named("ping", {}))},
    "odd_field": {
        "indexes as strings": reindexed(str),
        "no index in a start": edit(TEXT_START, "index"),
        "no id": edit(0, "message.id"),
        "a null model": edit(0, "message.model", None),
        "OpenAI's counts": edit(END, "usage", {"completion_tokens": 7}),
        "a count as a string": edit(END, "usage.output_tokens", "7"),
        "an id with a colon": (edit(CALL_START, "content_block.id", "lookup:0"),) * 2,
    },
    "odd_input": {
        "an empty string": edit(CALL_START, "content_block.input", ""),
        "no input": edit(CALL_START, "content_block.input"),
    },
    "zeroed_usage": {"0 as a filler": edit(END, "usage.input_tokens", 0)},
    "unsigned_thinking": {"no signature": (swap(SIGNATURE),) * 2},
    "missing_stop": {"no stop": swap(TEXT_STOP)},
    "stray_stop": {"a stop twice": insert(TEXT_STOP, w.stop(1))},
    "late_delta": {"text after its stop": swap(TEXT_STOP - 1, TEXT[-1], TEXT[-2], count=2)},
    "late_input": {"input after its stop": swap(CALL_STOP - 1, CALL[-1], CALL[-2], count=2)},
    "empty_misfit": {"empty text in a call": insert(FRAGMENT, w.delta(2, "text_delta", text=""))},
    "dropped_delta": {
        "a new delta": insert(TEXT_STOP, w.delta(1, "tone_delta", tone="dry")),
        "a new block with a new delta": (insert(END, FUTURE),) * 2,
        "input for a new block": (
            insert(END, FUTURE[0], w.delta(3, "input_json_delta", partial_json="{}"), FUTURE[2]),
            insert(END, FUTURE),
        ),
    },
    "late_event": {"message_stop twice": GOOD + w.sse(w.STOP)},
    "tool_use_without_call": {"no call": (w.reply(w.text(0, "Hi"), reason="tool_use"),) * 2},
    "result_without_call": {"a result": (w.reply(w.text(0, "Hi"), w.result(1, "srvtoolu_1")),) * 2},
    "unknown_stop_reason": {"a new stop reason": says("out_of_budget")},
    "odd_error": {
        "an error as text": w.sse(EVENTS[:TEXT_STOP], named("error", b"Busy")),
        "FastAPI's error": Reply(b'{"detail": "Not Found"}', 404, "application/json"),
    },
    "api_error": {
        "an error event": w.sse(EVENTS[:TEXT_STOP], w.OVERLOADED),
        "an error status": Reply(json.dumps(w.OVERLOADED).encode(), 529, "application/json"),
    },
}


def _mistake(code, given):
    sent, meant = given if type(given) is tuple else (given, GOOD)
    return Mistake(code, sent if isinstance(sent, Reply) else Reply(sent), meant)


MISTAKES = {
    f"{code or 'clean'}: {name}": _mistake(code, given)
    for code, group in _TABLE.items()
    for name, given in group.items()
}
