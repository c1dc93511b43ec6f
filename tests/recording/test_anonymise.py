"""An anonymised recording behaves as its original does, and has none of its words."""

import json
import re

import msgspec
import pytest

import streamparse as sp
from streamparse import recording
from streamparse.recording._anonymising import vocabulary
from streamparse.recording._anonymising.items import anonymised
from streamparse.recording._items import Chunks, ClientResult, End, Head, Prompt, Remark
from streamparse.recording._reading.loader import items
from streamparse.recording._reading.reader import Reader

from .. import wire as w
from ..paths import CASES, RECORDINGS, ROOT

WORD = re.compile(r"[^\W\d_]{4,}|\d{5,}")
ALLOWED = set(WORD.findall((ROOT / vocabulary.__file__).read_text("utf-8")))
ALLOWED |= {"true", "false", "null", "DONE", "retry", "event", "complete", "broken"}
SECRET = "Zelda Ångström 秘密 🦊 4111222233334444"
INPUT = {SECRET: SECRET, "text": [4111222233334444, -97531.86e3, {"type": "text", "index": 97531}]}


def behaviour(found):
    """All that a reader can tell, but for the words."""
    seen = []
    for step in Reader(timed=True).steps(found):
        seen.append((step.at, step.head.status_code, type(step.error), len(step.prompt or "")))
        for event in step.events:
            text = getattr(event, "fragment", None) or getattr(event, "text", "")
            size = None if type(event) is sp.Failed else (len(text), len(text.encode()))
            facts = [getattr(event, name, None) for name in ("index", "reason", "cut", "retryable")]
            is_error = type(event) is sp.CallFinished and event.result.is_error
            seen.append((event.type, size, is_error, *facts))
    return seen


def sizes(found):
    return [(len(data), at) for item in found if type(item) is Chunks for data, at in item.each()]


def words(found):
    text = ""
    for item in found:
        if type(item) is Chunks:
            text += b"".join(item.pieces).decode("latin-1")
        else:
            text += msgspec.json.encode(msgspec.structs.astuple(item)).decode("latin-1")
    text = text.encode("latin-1").decode(errors="replace")
    return set(WORD.findall(re.sub(r"\\+(u.{4}|.)", " ", text)))


def check(found):
    found = list(found)
    masked = list(anonymised(found))
    assert sizes(masked) == sizes(found)
    assert behaviour(masked) == behaviour(found)
    left = words(masked) & words(found) - ALLOWED
    return masked, {word for word in left if not re.fullmatch("[x1]+", word)}


def exchange(body, size=7, **head):
    pieces = w.split(body, size)
    return [
        Head(**head),
        Chunks(pieces, [n / 100 for n in range(len(pieces))]),
        End("broken", 99.0),
    ]


FOLDERS = [*CASES, *(path for path in sorted(RECORDINGS.glob("*")) if path.is_dir())]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_real_streams(folder):
    found = []
    for path in sorted(folder.glob("[0-9]*")):
        if ".request" not in path.name:
            first, *rest = items(path)
            if (request := path.with_suffix(".request.json")).exists() and type(first) is Head:
                first.request = json.loads(request.read_bytes())
            found += first, *rest
    _, left = check(found)
    assert [word for word in left if not word.isdigit()] == []  # token counts and times stay


@pytest.mark.parametrize("ascii_only", [True, False])
def test_an_input_may_be_split_anywhere(ascii_only):
    text = json.dumps(INPUT, ensure_ascii=ascii_only)
    for fragments in [list(text), *([text[:at], text[at:]] for at in range(0, len(text), 3))]:
        masked, left = check(exchange(w.reply(w.call(0, "t1", *fragments), reason="tool_use"), 200))
        [ready] = [e for s in Reader().steps(masked) for e in s.events if type(e) is sp.CallReady]
        assert not left
        assert not re.search("text|type|index|[Å秘🦊]|975|222", str(ready.call.input))


@pytest.mark.parametrize(
    "end",
    [
        b"event: content_block_sart\n\n",
        b'event: content_block_delta\ndata: {"type":0}\n\n',
        b"event::message_sta",
        b"event:{",
        b"e\n",
        b"{\ndata",
        b'data:{\n\rdata:{"type":"content_block_stop"}',
        b"message_sto\ndata:{",
        b"event: content_block\n\v\n\n",
        b'data: {"""}',
        w.sse(w.text(0, "?")).replace(b"?", b"\xe0\xa4"),
    ],
)
def test_a_damaged_event_counts_for_as_much(end):
    for before in (w.sse(w.start(), w.end()[0]), b"}\n\n", b""):
        check(exchange(before + end))


def test_a_body_may_be_cut_anywhere():
    body = w.reply(w.text(0, "秘🦊\n\x00"), w.call(1, "t1", '{"a":[tr', "ue,-1.5]}"))
    for size in range(1, len(body), 2):
        check(exchange(body[:size], 999))


@pytest.mark.parametrize("line", [b"ev{ent: x", b"[event: x", b'"a":{"b', b"}"])
def test_a_damaged_line_does_not_spoil_the_data_beside_it(line):
    check(exchange(w.reply(w.text(0, "Hi")).replace(b"\ndata:", b"\n" + line + b"\ndata:")))


@pytest.mark.parametrize(
    "text",
    [
        '{"a":01}',
        '{"a":1e999}',
        '{"a":"\\q"}',
        '{"a":"\\u12"}',
        '{"a":"\n"}',
        "{a:1}",
        '{"a":"b"c"}',
        "nul",
    ],
)
def test_bad_input_stays_bad(text):
    check(exchange(w.reply(w.call(0, "t1", text), reason="tool_use")))


@pytest.mark.parametrize(
    "stray",
    [
        f": {SECRET}\n\n",
        f"id: {SECRET}\nretry: 97531\n\n",
        f"event: {SECRET}\ndata: {SECRET}\n\n",
        f'<p title="{SECRET}">{SECRET}</p>\n\n',
        f'data: {{"type": "error", "error": {{"type": "{SECRET}", "message": "{SECRET}\n\n',
        w.frame({"type": SECRET, SECRET: INPUT, "usage": {SECRET: 97531}}).decode(),
        w.frame({"error": {"message": SECRET, "code": 97531}}).decode(),
        w.sse(w.whole(0, {"type": SECRET, "id": SECRET, "model": SECRET, "x": INPUT})).decode(),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "gb18030"])
def test_what_is_unknown_is_replaced(stray, encoding):
    body = w.sse(w.start()) + stray.encode(encoding) + w.sse(w.end(), w.STOP)
    assert check(exchange(body))[1] == set()


def test_nothing_around_the_body_is_left():
    result = {"type": "tool_result", "tool_use_id": SECRET, "content": [{"max_tokens": 97531}]}
    request = {
        "model": f"arn:{SECRET}",
        "system": SECRET,
        "metadata": {"user_id": 97531},
        "tools": [{"name": SECRET, "description": SECRET, "input_schema": INPUT}],
        "messages": [{"role": "user", "content": [result, {"type": "text", "text": SECRET}]}],
    }
    headers = dict.fromkeys(["request-id", "content-type", "anthropic-beta", SECRET], SECRET)
    head = {"headers": headers, "request_headers": headers, "custom_id": SECRET, "request": request}
    found = exchange(SECRET.encode(), status_code=502, url="https://zelda.example/Zelda", **head)
    masked, left = check([Prompt(SECRET), *found, ClientResult(result), Remark(SECRET, SECRET)])
    assert (left, masked[1].url) == (set(), "https://" + "x" * 19)


def test_a_request_still_repeats_the_response_before_it():
    masked, _ = check(items(recording.DEMO))
    steps = list(Reader().steps(masked))
    first = next(e.message for step in steps for e in step.events if type(e) is sp.MessageDone)
    assert steps[-1].head.request["messages"][1]["content"] == first.to_dict()["content"]
