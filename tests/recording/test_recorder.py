import contextvars
import gzip
import json
import signal
import subprocess
import sys
import threading

import anthropic
import anyio
import httpx
import httpx2
import pytest
import vcr

import streamparse as sp
from streamparse import recording
from streamparse.recording._writing.pipe import record_pipe

from .. import wire as w
from ..loopback import BREAK, HANG, Reply, refusal
from ..processes import COMMAND, streamparse

BODY = w.reply(w.text(0, "H?llo")).replace(b"?", "é".encode())
PIECES = [BODY[: BODY.index(b"\xa9")], BODY[BODY.index(b"\xa9") :]]
KEY = "synthetic-key-0123456789"
REQUEST = {
    "model": "m",
    "max_tokens": 9,
    "messages": [{"role": "user", "content": "Hi"}],
    "stream": True,
}
WITH_SECRETS = REQUEST | {
    "mcp_servers": [
        {"url": f"https://u:{KEY}2@mcp.example/?k={KEY}3", "authorization_token": "t0k3n-0123"}
    ],
    "system": f"The key is {KEY}, or sk-ant-api03-abcdefghij.",
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "turn.jsonl"


def assert_holds_no_secret(text):
    assert not [secret for secret in (KEY, "t0k3n-0123", "sk-ant-api03", "crumb") if secret in text]


@pytest.mark.parametrize("library", [httpx, httpx2])
def test_chunks_times_and_endings(library, server, path):
    seen = threading.Event()
    server.replies = [
        Reply([PIECES[0], seen, PIECES[1]]),
        Reply([BODY[:50], BREAK]),
        Reply([BODY[:50], HANG]),
    ]
    with library.Client(base_url=server.url) as client, recording.record(client, path):
        with client.stream("POST", "/v1/messages", json=REQUEST) as response:
            assert [seen.set() or chunk for chunk in response.iter_bytes()] == PIECES
        with pytest.raises(library.RemoteProtocolError):
            client.post("/v1/messages", json=REQUEST)
        with client.stream("POST", "/v1/messages", json=REQUEST):
            pass
    whole, broken, closed = recording.load(path)
    assert ([chunk.data for chunk in whole.chunks], whole.request) == (PIECES, REQUEST)
    times = [
        whole.sent_at,
        whole.headers_at,
        *(at for _, at in whole.chunks),
        whole.ended_at,
        broken.sent_at,
    ]
    assert times == sorted(set(times))
    assert (whole.ending, broken.ending, closed.ending) == ("complete", "broken", "closed")
    assert client.event_hooks == {"request": [], "response": []}


@pytest.mark.anyio
async def test_a_block_records_its_own_tasks_only_and_responses_do_not_mix(server, path):
    def answer(request):
        return Reply(
            [step for chunk in w.split(w.reply(id=request["model"]), 60) for step in (chunk, 0.002)]
        )

    async def ask(model):
        async with client.messages.with_streaming_response.create(
            **REQUEST | {"model": model}
        ) as response:
            assert [event async for event in sp.aparse(response)][-1].message.id == model

    server.answer = answer
    async with (
        anthropic.AsyncAnthropic(base_url=server.url, api_key=KEY) as client,
        anyio.create_task_group() as others,
    ):
        others.start_soon(ask, "other")
        with recording.record(client, path):
            async with anyio.create_task_group() as ours:
                for model in "abc":
                    ours.start_soon(ask, model)
    bodies = {response.request["model"]: response.body for response in recording.load(path)}
    assert bodies == {model: w.reply(id=model) for model in "abc"}


def test_no_credential_is_written(server, path):
    token = Reply([b'{"access_token": "t0k3n-0123"}'], headers={"content-type": "application/json"})
    server.replies = [
        refusal(401, "authentication_error", f"Bad key {KEY}", **{"set-cookie": "crumb"}),
        token,
    ]
    client = httpx.Client(headers={"x-api-key": KEY, "cookie": "crumb"})
    recorder = recording.record(client, path, redact=lambda request: request | {"model": "hidden"})
    url = server.url.replace("//", "//me:t0k3n-0123@")
    assert KEY in client.post(f"{url}/v1/messages?key={KEY}", json=WITH_SECRETS).text
    client.post(f"{url}/oauth/token", json={})
    recorder.close()
    client.close()
    assert_holds_no_secret(path.read_text())
    [response] = recording.load(path)
    assert (response.status_code, response.url) == (401, f"{server.url}/v1/messages")
    assert (response.request["model"], response.request["max_tokens"]) == ("hidden", 9)


def test_secrets_that_an_error_echoes_are_blanked_and_content_is_not(server, path):
    hit = {"type": "web_search_result", "url": "https://video.example/watch?v=1"}
    content = {"messages": [{"content": [hit, "a placeholder"]}], "input_examples": [{"key": "a"}]}
    server.answer = lambda request: Reply([json.dumps(request).encode()], 422)
    with (
        httpx.Client(headers={"x-api-key": "placeholder"}) as client,
        recording.record(client, path),
    ):
        client.post(server.url, json=content | {"mcp_servers": WITH_SECRETS["mcp_servers"]})
    assert_holds_no_secret(path.read_text())
    assert next(recording.load(path)).request.items() >= content.items()


@pytest.mark.parametrize(
    "data",
    [
        f"> x-api-key: {KEY}\n\n".encode() + BODY,
        json.dumps({"request": {"headers": {"x-api-key": KEY}}}).encode(),
        json.dumps({"error": {"message": "Bad key sk-ant-api03-abcdefghij"}}).encode(),
        (b"HTTP/2 200\r\nset-cookie: crumb\r\n\r\n" + BODY) * 2,
    ],
    ids=["curl -v", "a log of requests", "an error", "curl -i twice"],
)
def test_no_credential_is_written_from_a_pipe(data, path):
    assert streamparse("record", path, stdin=data).stdout == data
    assert_holds_no_secret(path.read_text())


def test_a_pipe_keeps_its_chunks_and_a_file_gets_no_times(path):
    record_pipe(PIECES * 2, path, overwrite=False)
    assert [chunk.data for chunk in next(recording.load(path)).chunks] == PIECES
    path.with_name("saved").write_bytes(BODY * 2)
    with path.with_name("saved").open("rb") as saved:
        subprocess.run([*COMMAND, "record", path, "--overwrite"], stdin=saved, capture_output=True)
    assert [row.first_text for row in recording.stats(path)] == [None, None]


def test_a_pipe_keeps_its_bom(path):
    record_pipe(w.split(data := b"\xef\xbb\xbf\r\n" + BODY, 2), path, overwrite=False)
    assert next(recording.load(path)).body == data


def test_a_request_that_got_no_response_leaves_a_notice(path):
    def answer(request):
        if request.url.query:
            raise httpx.ConnectTimeout("no answer")
        return httpx.Response(200, content=BODY)

    with httpx.Client(transport=httpx.MockTransport(answer)) as http, recording.record(http, path):
        with pytest.raises(httpx.ConnectTimeout):
            http.post("http://127.0.0.1/v1/messages?first", json=REQUEST)
        http.post("http://127.0.0.1/v1/messages", json=REQUEST)
    assert [e.code for e in recording.events(path) if type(e) is sp.Notice] == ["no_response"]


def test_a_block_in_a_generator_that_runs_in_changing_contexts(server, path):
    def steps():
        with httpx.Client() as client, recording.record(client, path):
            for _ in range(2):
                yield client.post(server.url, json=REQUEST)

    server.replies, generator = [BODY] * 2, steps()
    while contextvars.copy_context().run(next, generator, None):
        pass
    assert len(list(recording.load(path))) == 2


def test_a_faulty_hook_costs_only_the_request_body(server, path, caplog):
    server.replies = [Reply([gzip.compress(BODY)], headers={"content-encoding": "gzip"})]
    with httpx.Client() as client, recording.record(client, path, redact=lambda request: 1 / 0):
        assert client.post(server.url, json=REQUEST).content == BODY
    [response] = recording.load(path)
    assert (response.request, response.body, "ZeroDivisionError" in caplog.text) == (
        None,
        BODY,
        True,
    )


def test_a_file_is_never_overwritten_unasked(path):
    path.write_text("precious")
    with pytest.raises(FileExistsError):
        recording.record(httpx.Client(), path)
    done = streamparse("record", path, stdin=BODY)
    assert (done.returncode, b"--overwrite" in done.stderr, path.read_text()) == (
        1,
        True,
        "precious",
    )
    assert streamparse("record", path, "--overwrite", stdin=BODY).stdout == BODY
    assert next(recording.load(path)).body == BODY


def test_a_killed_process_leaves_a_file_that_opens(server, path):
    server.replies = [Reply([PIECES[0], HANG])]
    code = f"""if True:
        import httpx, os, streamparse.recording
        streamparse.recording.record(client := httpx.Client(), {str(path)!r})
        with client.stream("POST", {server.url!r}, json={{}}) as response:
            for chunk in response.iter_bytes():
                os.kill(os.getpid(), 9)
    """
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL
    for data in (path.read_bytes(), path.read_bytes() + b'{"id":1,"t":0.'):
        [response] = recording.load(data)
        assert (response.body, response.ending) == (PIECES[0], "unknown")


def assert_imports_cleanly(archive, path):
    assert KEY in archive.read_text()
    [response] = recording.load(archive)
    assert (response.body, response.request["messages"]) == (BODY, REQUEST["messages"])
    assert_holds_no_secret(repr(response))
    assert streamparse("record", path, stdin=archive.read_bytes()).returncode == 0
    assert_holds_no_secret(path.read_text())
    assert next(recording.load(path)).body == BODY


@pytest.mark.parametrize("coding", [{}, {"content-encoding": "gzip"}])
def test_a_cassette_that_vcrpy_wrote(coding, server, path):
    server.replies = [Reply([gzip.compress(BODY) if coding else BODY], headers=coding)]
    with vcr.use_cassette(str(cassette := path.with_name("cassette"))):
        httpx.post(
            f"{server.url}/v1/messages?key={KEY}", json=WITH_SECRETS, headers={"x-api-key": KEY}
        )
    assert_imports_cleanly(cassette, path)


def test_a_har_from_chromium(browser, server, path):
    server.replies = [Reply(PIECES, headers={"content-type": "text/event-stream; charset=utf-8"})]
    with browser.new_context(record_har_path=path.with_name("page.har")) as context:
        page = context.new_page()
        page.goto(server.url)
        fetch = """([body, key]) => fetch("/v1/messages", {
            method: "POST", headers: {"x-api-key": key}, body: JSON.stringify(body)
        }).then((response) => response.text())"""
        assert page.evaluate(fetch, [WITH_SECRETS, KEY]) == BODY.decode()
    assert_imports_cleanly(path.with_name("page.har"), path)
