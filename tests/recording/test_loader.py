import gzip
import io
import json
import random
import re
import sys

import botocore.session
import httpx
import pytest

import streamparse as sp
from streamparse import recording

from .. import bedrock
from .. import wire as w
from ..loopback import Reply
from ..oracles import check_file_raises_only_documented_errors
from ..paths import FIXTURES

FIRST = w.flat(w.start(), w.text(0, "Hé", "llo"), w.server_call(1, "s1"), w.end("pause_turn"))
SECOND = w.flat(w.start("msg_2"), w.result(0, "s1"), w.text(1, '"message_stop"'), w.end())
EVENTS = FIRST + SECOND
MESSAGES = [w.read(w.sse(events)).message.to_dict() for events in (FIRST, SECOND)]
HEADERS = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/2 200 \r\nset-cookie: a=b\r\nrequest-id: r\r\n\r\n"


def lines(values, **options):
    return "".join(json.dumps(value, **options) + "\n" for value in values).encode()


def log(*entries):
    return lines({"session_id": "s", "parent_tool_use_id": None} | entry for entry in entries)


def said(id, block, **fields):
    return {
        "type": "assistant",
        "message": {"id": id, "content": [block], "stop_reason": None},
        **fields,
    }


def answered(id, **fields):
    block = {"type": "tool_result", "tool_use_id": id, "content": "ok"}
    return {"type": "user", "message": {"content": [block]}, **fields}


def streamed(events):
    return [{"type": "stream_event", "event": event} for event in events]


def use(id):
    return {"type": "tool_use", "id": id, "name": "n", "input": {}}


def read(data):
    outcome = w.Outcome([], None)
    try:
        outcome.events.extend(recording.events(data))
    except sp.StreamError as error:
        outcome.error = error
    outcome.messages = [event.message.to_dict() for event in outcome.of(sp.MessageDone)]
    return outcome


FORMATS = {
    "SSE": w.sse(EVENTS),
    "event lines": lines(EVENTS),
    "pretty events": lines(EVENTS, indent=2),
    "array": lines([EVENTS]),
    "pretty array": lines([EVENTS], indent=2),
    "message lines": lines(MESSAGES),
    "pretty messages": lines(MESSAGES, indent=2),
    "Claude Code": log({"type": "system"}, *streamed(EVENTS)),
}
SAVED = {
    "as it is": lambda data: data,
    "CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "BOM": lambda data: b"\xef\xbb\xbf" + data,
    "blank lines": lambda data: b"\n \n" + data.replace(b"\n", b"\n\n") + b"\n",
    "trailing spaces": lambda data: re.sub(rb"(?<=.)\n", b" \n", data),
    "no final newline": bytes.rstrip,
    "curl -i": lambda data: HEADERS + data,
    "comment": lambda data: b"# saved on Tuesday\n" + data,
    "gzip": gzip.compress,
}


class Trickle(io.RawIOBase):
    def __init__(self, data):
        self.bytes = iter(w.split(data, 1))

    def read(self, size):
        return next(self.bytes, b"")


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("format", FORMATS)
def test_every_format_as_people_save_it(format, saved):
    data = SAVED[saved](FORMATS[format])
    for source in (data, Trickle(data)):
        got = read(source)
        assert (got.error, got.notices, got.messages) == (None, [], MESSAGES)
        assert got.ids(sp.CallFinished) == ["s1"]
    assert len(list(recording.load(data))) == 2


@pytest.mark.parametrize(
    ("data", "kind", "words"),
    [
        (b"", sp.TruncatedError, "before a message"),
        (w.sse(FIRST).decode().encode("utf-16"), recording.FileFormatError, "UTF-16"),
        (lines(FIRST).decode().encode("utf-16-le"), recording.FileFormatError, "UTF-16"),
        (lines([{"choices": []}]), sp.ProtocolError, "OpenAI"),
        (b'data: {"candidates":[]}\n\n', sp.ProtocolError, "Gemini"),
        (b'[{"type": "ping", "a": NaN}]', recording.FileFormatError, "NaN"),
        (b"812:4:type;4:http;" + w.sse(FIRST), recording.FileFormatError, "mitmdump"),
        (b"turn.sse\0\0\0\n" + w.sse(FIRST), recording.FileFormatError, "binary"),
        (b"[1, 2]", recording.FileFormatError, "no events"),
        (b'{"messages": []}', recording.FileFormatError, "is a request"),
        (b'{"log": {"entries": []}}', recording.FileFormatError, "no response"),
        (
            b"interactions: !!python/object/apply:os.getcwd []",
            recording.FileFormatError,
            "plain YAML",
        ),
        (b"interactions: " + b"[" * 50_000, recording.FileFormatError, "plain YAML"),
        (lines(FIRST)[:-60], sp.TruncatedError, "ended"),
        (lines([FIRST], indent=1)[:-60], sp.TruncatedError, "ends early"),
        (gzip.compress(w.sse(FIRST))[:-30], sp.TruncatedError, "gzip"),
        (b"HTTP/2 529\n\n" + lines([w.OVERLOADED]), sp.APIError, "HTTP 529"),
        (lines([w.OVERLOADED], indent=2), sp.APIError, "Overloaded"),
        (
            b'{"format":"streamparse.recording","version":2,"t":"new"}\n',
            recording.FileFormatError,
            "version 2",
        ),
        (
            b'{"format":"streamparse.recording","version":1}\n{oops\n',
            recording.FileFormatError,
            "line 2",
        ),
        (bedrock.frames(FIRST) + b"\0\0", sp.TruncatedError, "Bedrock"),
        (bedrock.frames(FIRST).replace(b"chunk", b"chunq"), sp.ProtocolError, "damaged"),
        (
            bedrock.frame({}, message_type="event", event_type="messageStart"),
            sp.ProtocolError,
            "Converse",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_get_a_message_that_names_the_cause(data, kind, words):
    error = read(data).error
    assert (type(error), words in str(error)) == (kind, True), error


def test_a_failure_in_a_log_costs_only_its_own_response():
    got = read(w.sse(FIRST, w.start(), w.OVERLOADED, SECOND))
    assert (got.messages, type(got.error)) == (MESSAGES, sp.APIError)


def test_a_title_above_a_stream_is_not_taken_for_a_cassette():
    assert read(b"--- first try ---\n" + w.sse(EVENTS)).messages == MESSAGES


@pytest.mark.parametrize(
    "banner", [b"Starting...\n", b"[ info ] ready\n12:00:01 go\n", b"{debug: 1}\n"]
)
@pytest.mark.parametrize("format", FORMATS)
def test_a_banner_costs_a_notice(format, banner):
    for source in (banner + FORMATS[format], Trickle(banner + FORMATS[format])):
        got = read(source)
        assert (got.error, got.notices, got.messages) == (None, ["stray_line"], MESSAGES)


@pytest.mark.parametrize("format", ["SSE", "event lines", "message lines", "Claude Code"])
def test_a_stray_line_anywhere_costs_a_notice(format):
    parts = FORMATS[format].splitlines(keepends=True)
    for at in range(len(parts) + 1):
        got = read(b"".join([*parts[:at], b"debug: sending\n", *parts[at:]]))
        assert (got.error, len(got.notices), got.messages) == (None, 1, MESSAGES), at


@pytest.mark.parametrize(
    "written",
    [w.sse, lines, lambda events: b"".join(b"data: " + lines([e]) + b"\n" for e in events)],
    ids=["SSE", "event lines", "data alone"],
)
def test_a_retry_is_read_wherever_the_first_try_was_cut(written):
    first, retry = written(w.flat(w.start("msg_0"), w.text(0, "At"))), written(FIRST)
    for at in range(first.index(b"{") + 1, len(first)):
        data = first[:at] + retry
        for source in (data, w.split(data, 50)):
            got = read(source)
            assert (got.messages, len(got.of(sp.Failed))) == (MESSAGES[:1], 1), at


@pytest.mark.parametrize("frame", [b"event: message\ndata: %b\n", b"data: %bevent: x\nid: 1\n\n"])
def test_responses_are_told_apart_however_their_events_are_framed(frame):
    data = b"".join(frame % lines([event]) for event in EVENTS)
    assert (read(data).error, len(list(recording.load(data)))) == (None, 2)


def test_two_generations_in_one_http_body_are_still_refused():
    with pytest.raises(sp.ProtocolError, match="two generations"):
        list(sp.parse(w.sse(w.start("msg_0"), FIRST)))


def test_a_retry_after_a_bedrock_exception_is_read():
    got = read(bedrock.frames(FIRST[:3]) + bedrock.THROTTLED + bedrock.frames(FIRST))
    assert (got.messages, type(got.error)) == (MESSAGES[:1], sp.APIError)


def test_appended_curl_outputs_are_separate_responses():
    refused = b"HTTP/2 529\r\n\r\n" + json.dumps(w.OVERLOADED).encode()
    data = refused + HEADERS + w.sse(FIRST) + HEADERS + w.sse(SECOND)
    for source in (data, Trickle(data)):
        got = read(source)
        assert (got.messages, got.error.status, got.notices) == (MESSAGES, 529, [])


@pytest.mark.parametrize("size", [1, 7, 100, 700])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_responses_are_told_apart_wherever_chunks_end(size, line_end):
    bodies = [w.sse(FIRST), w.sse(SECOND)] * 2
    chunks = w.split(b"".join(bodies).replace(b"\n", line_end), size)
    found = [list(sp.parse(response)) for response in recording.load(chunks)]
    assert found == [list(sp.parse(body)) for body in bodies]


@pytest.mark.parametrize(
    "ending",
    [
        {"type": "result", "subtype": "error_during_execution"},
        {"type": "system", "subtype": "init"},
        said("e", {"type": "text", "text": "Overloaded"}, error="server_error"),
    ],
)
def test_a_claude_code_run_that_broke_off_is_not_given_a_stop_reason(ending):
    got = read(log(said("a", {"type": "text", "text": "Hel"}), ending, *streamed(FIRST)))
    assert (got.messages, got.error.partial.text) == (MESSAGES[:1], "Hel")


def test_each_line_of_a_batch_is_its_own_conversation():
    results = [{"type": "succeeded", "message": message} for message in MESSAGES]
    results[1:1] = [{"type": "errored", "error": w.OVERLOADED}, {"type": "expired"}]
    data = lines({"custom_id": f"c{n}", "result": result} for n, result in enumerate(results))
    got = read(data)
    assert (got.messages, got.notices) == (MESSAGES, ["paused", "result_without_call"])
    assert [event.text.split(":")[0] for event in got.of(sp.Failed)] == [
        "overloaded_error",
        "expired",
    ]
    assert [response.custom_id for response in recording.load(data)] == ["c0", "c1", "c2", "c3"]


def test_claude_code_gives_each_block_once_and_pairs_results():
    body = streamed(w.flat(w.start("a"), w.call(0, "t1"), w.end("tool_use")))
    nested = {"parent_tool_use_id": "t2"}
    got = read(
        log(
            *body[:2], said("a", use("t1")), body[2], answered("t1"),
            *body[3:], said("a", use("t1")),
            said("b", use("t2")),
            said("c", use("t3"), **nested), answered("t3", **nested),
            said("b", use("t4")), answered("t4"), answered("t2"),
            said("d", {"type": "text", "text": "Bye"}), {"type": "result", "subtype": "success"},
        )
    )  # fmt: skip
    outline = [(m["id"], len(m["content"]), m["stop_reason"]) for m in got.messages]
    assert outline == [
        ("a", 1, "tool_use"),
        ("b", 2, "tool_use"),
        ("c", 1, "tool_use"),
        ("d", 1, "end_turn"),
    ]
    assert (got.ids(sp.CallFinished), got.error, got.notices) == (
        ["t1", "t3", "t4", "t2"],
        None,
        [],
    )


def test_a_cut_claude_code_response_never_looks_whole():
    cut = streamed(w.flat(w.start("a"), w.call(0, "t1", "{")[:-1], w.STOP))
    got = read(log(*cut, *streamed(FIRST), said("z", {"type": "text", "text": "Hel"})))
    assert (got.messages, len(got.of(sp.Failed))) == (MESSAGES[:1], 2)


def test_a_long_log_keeps_its_server_calls_and_forgets_old_client_calls():
    calls = [w.reply(w.call(0, f"t{n}"), reason="tool_use") for n in range(300)]
    got = read(b"".join([w.sse(FIRST), *calls, w.sse(SECOND)]))
    assert (got.ids(sp.CallFinished), got.notices) == (["s1"], ["calls_forgotten"])


def test_bedrock_files():
    assert read(bedrock.frames([*FIRST, {"own": 1}, *SECOND])).messages == MESSAGES
    error = read(bedrock.frames(FIRST[:3]) + bedrock.THROTTLED).error
    assert (error.error_type, error.retryable, error.partial.text) == (
        "rate_limit_error",
        True,
        "Hé",
    )


@pytest.mark.parametrize("library", ["httpx", "botocore"])
def test_live_bedrock_responses(library, server):
    headers = {"content-type": "application/vnd.amazon.eventstream"}
    bodies = [bedrock.frames(FIRST), bedrock.frames(FIRST[:3]) + bedrock.THROTTLED]
    server.replies = [Reply(w.split(body, 50), headers=headers) for body in bodies]

    def events():
        if library == "httpx":
            with httpx.stream("POST", server.url, json={}) as response:
                return list(sp.parse(response))
        keys = {"aws_access_key_id": "a", "aws_secret_access_key": "b"}
        client = botocore.session.Session().create_client(
            "bedrock-runtime", "us-east-1", endpoint_url=server.url, **keys
        )
        return list(sp.parse(client.invoke_model_with_response_stream(modelId="m", body="{}")))

    assert events()[-1].message.to_dict() == MESSAGES[0]
    with pytest.raises(sp.APIError, match="Slow down") as raised:
        events()
    assert raised.value.partial.text == "Hé"


@pytest.mark.parametrize(
    ("module", "data", "extra"),
    [("botocore.eventstream", bedrock.THROTTLED, "bedrock"), ("yaml", b"interactions: []", "vcr")],
)
def test_a_missing_extra_names_its_install_command(module, data, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf'pip install "\.\[{extra}\]"'):
        read(data)


def test_the_version_1_recording_opens():
    broken, whole = recording.load(FIXTURES / "recording-v1.jsonl")
    assert (broken.ending, broken.request["model"], whole.ending) == (
        "broken",
        "model-a",
        "complete",
    )
    assert [chunk.at for chunk in whole.chunks] == [0.5, 0.75, 1.0]
    assert whole.chunks[0].data.endswith(b"\xc3")
    assert read(FIXTURES / "recording-v1.jsonl").message.text == "Héllo"


@pytest.mark.parametrize(
    "data", [*FORMATS.values(), (FIXTURES / "recording-v1.jsonl").read_bytes()], ids=range(9)
)
def test_damaged_files_raise_only_documented_errors(data):
    rng = random.Random(0)
    for _ in range(60):
        at = rng.randrange(len(data))
        insert = rng.choice([b"", b'"', b"\n", b"\xff", b"null", b"[", b"}"])
        check_file_raises_only_documented_errors(
            data[:at] + insert + data[at + rng.randint(0, 9) :]
        )
