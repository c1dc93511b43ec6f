"""Files and responses of every kind: what is the server's mistake, and what is not."""

import gc
import gzip
import io
import json
import re
import subprocess
import sys
import tracemalloc
import urllib.request

import aiohttp
import anyio
import httpx
import pytest

from streamparse import recording
from streamparse.lint import alint, lint
from streamparse.lint._rules import RULES

from .. import bedrock, loopback
from .. import wire as w
from ..paths import ROOT
from ..processes import json_lines, serving, streamparse
from ..recording.test_loader import lines, log, streamed
from .mistakes import END, EVENTS, GOOD, MISTAKES, TEXT_DELTA, WHOLE, edit, named, swap
from .sdks import REQUEST, Reply, client_for

DOCS = ROOT / "docs/reference/lint-codes.md"
BOM = b"\xef\xbb\xbf"
NO_USAGE = [*EVENTS[:END], {"type": "message_delta", "delta": {"stop_reason": "tool_use"}}, w.STOP]
KEY = "sk-ant-api03-" + "k3Y" * 20


def codes(source):
    return [finding.code for finding in lint(source)]


def with_head(reply):
    return f"HTTP/1.1 {reply.status} OK\r\nContent-Type: {reply.type}\r\n\r\n".encode() + reply.body


def har(body):
    request = {"method": "POST", "url": "https://api.example/v1/messages"}
    entry = {"request": request, "response": {"status": 200, "content": {"text": body.decode()}}}
    return json.dumps({"log": {"entries": [entry]}}).encode()


def as_bedrock_sends(events):
    return Reply(bedrock.frames(events), type="application/vnd.amazon.eventstream").response()


FORMS = {
    "bytes": w.sse,
    "text": lambda events: w.sse(events).decode(),
    "single bytes": lambda events: iter(w.split(w.sse(events), 1)),
    "chunks of text": lambda events: [w.frame(event).decode() for event in events],
    "a binary file": lambda events: io.BytesIO(w.sse(events)),
    "a text file": lambda events: io.StringIO(w.sse(events).decode()),
    "decoded events": list,
    "gzip": lambda events: gzip.compress(w.sse(events)),
    "JSON lines": lines,
    "a pretty array": lambda events: lines([events], indent=2),
    "Claude Code": lambda events: log({"type": "system"}, *streamed(events)),
    "Bedrock": bedrock.frames,
    "Bedrock's response": as_bedrock_sends,
    "HAR": lambda events: har(w.sse(events)),
    "a loaded response": lambda events: next(recording.load(w.sse(events))),
    "the SDK's stream": lambda events: client_for([Reply(w.sse(events))]).messages.create(
        **REQUEST, stream=True
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_no_form_is_blamed_and_none_hides_a_mistake(form):
    assert codes(FORMS[form](EVENTS)) == []
    [found] = lint(FORMS[form](NO_USAGE))
    assert (found.code, found.response, found.event) == ("bad_usage", 1, END + 1)


def test_curl_with_headers_shows_what_the_response_does():
    for name, (code, reply, _) in MISTAKES.items():
        if not reply.breaks:
            assert codes(with_head(reply))[:1] == ([code] if code else []), name


def test_a_bare_pipe_shows_every_error_that_needs_no_headers():
    passed = [
        name
        for name, (code, reply, _) in MISTAKES.items()
        if code and RULES[code].severity == "error" and not reply.breaks
        if not any(finding.severity == "error" for finding in lint(reply.body))
    ]
    assert passed == [
        "not_a_stream: a whole message",
        "not_a_stream: JSON lines",
        "not_a_stream: an error with the status 200",
        "second_message: two messages",
    ]


def test_a_whole_message():
    assert codes(WHOLE) == []
    assert codes(httpx.Response(200, json=WHOLE)) == []
    assert codes(WHOLE | {"stop_reason": "stop"}) == ["foreign_stop_reason"]
    assert codes(WHOLE | {"stop_reason": None}) == ["missing_stop_reason"]
    assert codes(WHOLE | {"usage": None}) == ["odd_field"]
    asked = httpx.Request("POST", "http://127.0.0.1:1", json={"stream": True})
    assert codes(httpx.Response(200, json=WHOLE, request=asked)) == ["not_a_stream"]


def test_an_event_with_no_type_in_json_lines():
    untyped = {"index": 1, "delta": {"type": "text_delta", "text": "lost"}}
    assert codes([*EVENTS[:TEXT_DELTA], untyped, *EVENTS[TEXT_DELTA:]]) == ["missing_type"]


@pytest.mark.parametrize(
    ("data", "sent", "saved"),
    [
        (GOOD.replace(b"\n", b"\r\n"), [], []),
        (BOM + GOOD, ["bom"], ["saved_or_sent"]),
        (GOOD.rstrip(), ["missing_last_blank_line"], ["saved_or_sent"]),
        (GOOD * 2, ["saved_or_sent"], []),
        (BOM + lines(EVENTS).rstrip(), [], []),
        (BOM + with_head(Reply(GOOD)) * 2, [], []),
        (with_head(Reply(BOM + GOOD)), ["bom"], ["bom"]),
        (b"Saved on Tuesday\n" + GOOD, ["stray_line"], ["stray_line"]),
        (GOOD.decode().encode("utf-16"), ["unreadable_file"], ["unreadable_file"]),
        (log({"type": "system"}), ["unreadable_file"], ["unreadable_file"]),
    ],
    ids=range(10),
)
def test_what_saving_may_have_done_is_no_error(data, sent, saved, tmp_path):
    (path := tmp_path / "a").write_bytes(data)
    assert codes(data) == sent
    with path.open("rb") as file:
        assert codes(path) == codes(str(path)) == codes(file) == saved


@pytest.mark.parametrize("form", [w.sse, lines, bedrock.frames])
def test_a_spliced_retry_is_told_as_one_and_what_follows_is_checked(form):
    spliced, usage = lint(form([*EVENTS[:TEXT_DELTA], w.start("msg_2"), *NO_USAGE[1:]]))
    assert (spliced.code, spliced.response, spliced.event) == ("second_message", 1, TEXT_DELTA + 1)
    assert (usage.code, usage.response) == ("bad_usage", 2)


def test_any_success_is_checked_and_a_redirect_is_not_called_an_error():
    for reply, code in (Reply(w.sse(NO_USAGE), 201), "bad_usage"), (Reply(b"", 307), "unfinished"):
        assert codes(reply.response()) == codes(with_head(reply)) == [code]
    assert codes(Reply(b"", 204).response()) == ["cut"]


def test_a_body_that_cannot_be_read_names_the_cause():
    response = httpx.Response(200, headers={"content-encoding": "gzip"}, content=iter([GOOD]))
    found = lint(response)[0]
    assert found.severity == "error" and "DecodingError" in found.detail


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_a_compressed_body_is_checked_and_a_bomb_is_not_inflated(server):
    bomb = gzip.compress(gzip.compress(bytes(2**20)) * 300)
    bodies = [gzip.compress(gzip.compress(w.sse(NO_USAGE))), bomb]
    headers = {"content-encoding": "gzip, gzip"}
    server.replies = [loopback.Reply([body], headers=headers) for body in bodies for _ in "ab"]
    tracemalloc.start()
    async with httpx.AsyncClient() as client:
        for code in "bad_usage", "too_large":
            with httpx.stream("POST", server.url) as response:
                assert codes(response) == [code]
            async with client.stream("POST", server.url) as response:
                assert [finding.code for finding in await alint(response)] == [code]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 32 * 2**20


def test_no_control_character_is_left_in_a_detail():
    for control in {*range(0x20), 0x7F} - {*b"\r\n"}:
        [found] = lint(Reply(swap(END, named("message_delta", b"a%cb" % control))).response())
        assert found.code == "bad_json" and found.detail.isprintable()


def test_only_bytes_with_no_headers_are_taken_for_a_trimmed_file():
    assert "the file's name" in lint(GOOD.rstrip())[0].detail
    assert "the file's name" not in lint(with_head(Reply(GOOD.rstrip())))[0].detail


def test_a_response_that_the_client_left_is_not_cut():
    chunks = [recording.Chunk(w.sse(EVENTS[:TEXT_DELTA]))]
    headers = {"content-type": "text/event-stream"}
    for ending, code in ("closed", "unfinished"), ("broken", "cut"):
        assert codes(recording.Response(headers=headers, chunks=chunks, ending=ending)) == [code]


def test_a_user_who_interrupts_claude_code_is_no_mistake_of_the_server():
    cut = [{"type": "system"}, *streamed(EVENTS[:TEXT_DELTA])]
    said = {"type": "user", "message": {"content": "[Request interrupted by user]"}}
    assert codes(log(*cut)) == ["cut"]
    assert codes(log(*cut, said)) == ["unfinished"]


def test_past_a_limit():
    deep = b'{"type":"ping","x":' + b"[" * 300 + b"]" * 300 + b"}"
    assert codes(swap(1, named("weather", deep), count=0)) == ["too_large"]


def test_live_responses():
    async def fetch(url):
        async with aiohttp.ClientSession() as session, session.post(url, json=request) as response:
            with pytest.raises(TypeError, match="alint"):
                lint(response)
            found = await alint(response)
        async with httpx.AsyncClient() as client, client.stream("POST", url, json=request) as sent:
            return found + await alint(sent)

    request = REQUEST | {"stream": True}
    with serving("--speed", 0, "--fault", "break:1:5") as base:
        url = f"{base}/v1/messages"
        with httpx.stream("POST", url, json=request) as response:
            assert codes(response) == ["cut"]
        assert anyio.run(fetch, url) == []
        headers = {"content-type": "application/json"}
        asked = urllib.request.Request(url, json.dumps(request).encode(), headers)
        with urllib.request.urlopen(asked) as response:
            assert codes(response) == []


def test_an_async_generator():
    async def handler():
        for event in NO_USAGE:
            yield w.frame(event).decode()

    assert [finding.code for finding in anyio.run(alint, handler())] == ["bad_usage"]


@pytest.mark.parametrize(
    "body",
    [
        w.sse({"type": "error", "error": {"type": "x", "message": f"bad key {KEY}\x1b[2J\nok"}}),
        named("message_start", f"\x1b]0;x\x07 {'.' * 50} {KEY}".encode()),
        edit(END, "delta.stop_reason", f"\x9b2J \u202e {KEY}"),
        f"<html>\x1b[2J\n{KEY}".encode(),
    ],
    ids=range(4),
)
def test_no_credential_or_control_character_is_shown(body):
    asked = httpx.Request("POST", "http://127.0.0.1:1", headers={"x-api-key": "Zq81xw7Lp0aa"})
    echoed = httpx.Response(200, content=body.replace(KEY.encode(), b"Zq81xw7Lp0aa"), request=asked)
    for source in body, echoed:
        detail = " ".join(finding.detail for finding in lint(source))
        assert detail.isprintable() and "[redacted" in detail and not re.search("k3Y|Zq8", detail)


def test_nothing_is_kept_for_each_response_of_a_log():
    sizes = []

    def responses():
        for number in range(1, 111):
            yield GOOD if number % 2 else w.sse(NO_USAGE)
            if number in (10, 110):
                gc.collect()
                sizes.append(tracemalloc.get_traced_memory()[0])

    tracemalloc.start()
    try:
        found = lint(responses())[0]
    finally:
        tracemalloc.stop()
    assert (found.response, found.count) == (2, 55)
    assert sizes[1] < sizes[0] + 20_000


def test_the_command(tmp_path):
    many = w.flat(w.start(), w.text(0, *"x" * 10_000), w.end())
    (tmp_path / "bad.sse").write_bytes(w.sse([named("", event) for event in many]))
    done = streamparse("lint", "-", "bad.sse", stdin=GOOD, cwd=tmp_path)
    assert done.returncode == 1
    assert done.stdout.decode().splitlines() == [
        'error[missing_event_line]: there is no `event:` line for "message_start"',
        "  at:       bad.sse, response 1, event 1 (and 10,004 more)",
        "  expected: a line `event: TYPE` with each `data:` line",
        "  effect:   The SDKs skip the event, so they raise or lose content.",
        "",
        "1 error in 2 responses (10,022 events).",
    ]
    done = streamparse("lint", "--json", "-", stdin=GOOD + named("", b"[DONE]"))
    [found] = json_lines(done.stdout)
    assert (done.returncode, found["code"], found["file"]) == (0, "end_marker", "standard input")
    done = streamparse("lint", "absent", recording.DEMO, cwd=tmp_path)
    assert done.returncode == 1 and b"absent" in done.stderr and b"No findings" in done.stdout


def test_parsing_does_not_import_lint():
    code = "import sys, streamparse.recording; sys.exit('streamparse.lint' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def test_every_notice_has_a_rule():
    source = "".join(path.read_text() for path in (ROOT / "streamparse").glob("_*/*.py"))
    notices = set(re.findall(r'\bnotice\(\s*"(\w+)"', source))
    assert len(notices) > 20 and notices <= RULES.keys()


def test_the_docs_list_the_rules():
    rows = re.findall(r"^\| `(\w+)` \| (\w+) \| (.+) \| (.+) \|$", DOCS.read_text("utf-8"), re.M)
    assert rows == [(code, *rule) for code, rule in RULES.items()]
