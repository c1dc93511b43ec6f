import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamparse as sp

from ..wire import split

BOM = b"\xef\xbb\xbf"
RULES = {
    "invalid UTF-8": (b"data: a\xffb\n\n", [("message", "a\ufffdb", "")]),
    "a character in pieces": ("data: 😀\n\n".encode(), [("message", "😀", "")]),
    "first BOM dropped": (BOM + b"data: a\n\n", [("message", "a", "")]),
    "second BOM is data": (
        BOM + BOM + b"data: a\n\ndata: " + BOM + b"\n\n",
        [("message", "\ufeff", "")],
    ),
    "CRLF": (b"data: a\r\ndata: b\r\n\r\n", [("message", "a\nb", "")]),
    "CR": (b"data: a\rdata: b\r\r", [("message", "a\nb", "")]),
    "mixed ends": (b"data: a\n\rdata: b\r\n\n", [("message", "a", ""), ("message", "b", "")]),
    "no other line ends": (
        "data: \u2028\x85\v\f.\n\n".encode(),
        [("message", "\u2028\x85\v\f.", "")],
    ),
    "comment": (b": data: no\ndata: a\n:\n\n", [("message", "a", "")]),
    "one space dropped": (b"data:a\ndata:  b:c\n\n", [("message", "a\n b:c", "")]),
    "no colon": (b"data\n\ndata\ndata\n\n", [("message", "", ""), ("message", "\n", "")]),
    "case matters": (b"Data: a\nfoo: b\ndata : c\n\n", []),
    "last name wins": (b"event: a\nevent: b\ndata: c\n\n", [("b", "c", "")]),
    "name is reset": (b"event: a\n\ndata: b\n\n", [("message", "b", "")]),
    "id outlives": (
        b"id: 1\n\ndata: a\n\nid\ndata: b\n\n",
        [("message", "a", "1"), ("message", "b", "")],
    ),
    "id with NUL": (b"id: 1\nid: 2\0\ndata: a\n\n", [("message", "a", "1")]),
    "no data, no event": (b"event: a\n\n\n\n: b\n\n", []),
    "EOF discards": (b"data: a\n\ndata: b\n", [("message", "a", "")]),
}


def decode(chunks):
    decoder = sp.SSEDecoder()
    events = [event for chunk in chunks for event in decoder.feed(chunk)] + decoder.finish()
    return [(event.event, event.data, event.id) for event in events]


def by_the_standard(stream):
    *lines, _ = re.split("\r\n|\r|\n", stream.decode(errors="replace").removeprefix("\ufeff"))
    events, name, data, id = [], "", [], ""
    for line in lines:
        field, _, value = line.partition(":")
        value = value.removeprefix(" ")
        if not line:
            events += [(name or "message", "\n".join(data), id)] if data else []
            name, data = "", []
        elif field == "event":
            name = value
        elif field == "data":
            data.append(value)
        elif field == "id" and "\0" not in value:
            id = value
    return events


@pytest.mark.parametrize("size", [1, 2, 3, 1000])
@pytest.mark.parametrize("rule", RULES)
def test_rule(rule, size):
    stream, expected = RULES[rule]
    assert decode(split(stream, size)) == expected


@pytest.mark.parametrize(("value", "retry"), [("15", 15), ("1.5", 7), ("-1", 7), ("٣", 7), ("", 7)])
def test_retry_takes_ascii_digits_only(value, retry):
    decoder = sp.SSEDecoder()
    decoder.feed(f"retry: 7\nretry: {value}\n\n".encode())
    assert decoder.retry == retry


def test_a_chunk_that_ends_in_cr_is_not_held_back():
    assert sp.SSEDecoder().feed(b"data: a\r\n\r") == [sp.ServerSentEvent("message", "a")]


def test_an_endless_line_is_refused():
    decoder = sp.SSEDecoder(sp.Limits(event_bytes=100))
    with pytest.raises(sp.LimitError):
        for _ in range(10):
            decoder.feed(b"x" * 60)


TOKENS = [b"data", b"data: ", b"event: ", b"id:", b":", b" ", b"\n", b"\n", b"\n\n", b"\r", b"\r\n"]
TOKENS += [BOM, BOM[:1], BOM[1:], b"x", b"\0", b"\xc3", b"\xa9", b"event: e\ndata: d\n\n"]


@settings(max_examples=1000)
@given(st.lists(st.lists(st.sampled_from(TOKENS), max_size=8).map(b"".join)))
def test_any_stream_in_any_chunks_reads_as_the_standard_says(chunks):
    assert decode(chunks) == by_the_standard(b"".join(chunks))
