"""Nothing secret is written, and nothing else is changed."""

import gzip
import json
import zlib
from base64 import b64encode
from contextlib import closing

import httpx
import pytest

import streamparse as sp
from streamparse import recording
from streamparse.recording._reading.loader import items
from streamparse.recording._secrets import as_written
from streamparse.recording._writing import bombs
from streamparse.recording._writing.pipe import record_pipe
from streamparse.recording._writing.writer import Writer

from . import wire as w
from .processes import streamparse

URL = "http://127.0.0.1/v1/messages"
SECRET = "gw-NOTREAL/7+x="
KEY = "sk-ant-api03-NOTREAL0123"
BODY = w.reply(w.text(0, "Hello"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "r.jsonl"


def asking(*content, **more):
    return {"model": "m-1", "messages": [{"role": "user", "content": [*content]}], **more}


def image(url):
    return {"type": "image", "source": {"type": "url", "url": url}}


def error(message):
    return {"type": "error", "error": {"type": "api_error", "message": message}}


def client(chunks, status=200, coding="identity", **options):
    headers = {"content-type": "text/event-stream", "content-encoding": coding}
    answer = lambda _: httpx.Response(status, headers=headers, content=iter(chunks))  # noqa: E731
    return httpx.Client(transport=httpx.MockTransport(answer), **options)


def recorded(path, http, request=None, url=URL):
    with recording.record(http, path, overwrite=True):
        http.post(url, json=request or asking("Hi"))
    [response] = recording.load(path)
    return response


@pytest.mark.parametrize("size", [1, 7, 1000])
@pytest.mark.parametrize("status", [200, 401])
@pytest.mark.parametrize(
    "headers",
    [
        {"x-tenant": SECRET},
        {"gateway": f"Bearer {SECRET}"},
        {"cookie": f"a=b; session={SECRET}"},
        {"authorization": "Basic " + b64encode(f"me:{SECRET}".encode()).decode()},
    ],
)
def test_an_echoed_header_of_any_name(headers, status, size, path):
    event = error(f"Unknown: {SECRET}.")
    body = w.sse(w.start(), event) if status == 200 else json.dumps(event).encode()
    http = client(w.split(body, size), status, headers=headers)
    assert recorded(path, http).body == body.replace(SECRET.encode(), b"[redacted]")
    with http.stream("POST", URL, json={}) as live, pytest.raises(sp.APIError) as caught:
        list(sp.parse(live))
    assert "NOTREAL" not in f"{caught.value} {caught.value.body}"


@pytest.mark.parametrize("token", ["s3cr3tNOTREAL", "NOTREAL-123", "secret-notreal-1"])
def test_a_secret_in_a_path(token, path):
    http = client([f"No such key: {token}".encode()], 404)
    servers = [{"type": "url", "name": "a", "url": f"https://mcp.example/s/{token}/mcp?team=red"}]
    response = recorded(path, http, asking("Hi", mcp_servers=servers))
    assert response.request["mcp_servers"][0]["url"].endswith("/s/[redacted]/mcp?team=red")
    assert token not in path.read_text()
    recorded(path, http, url=f"http://127.0.0.1/{token}/v1/messages")
    assert token not in path.read_text()


@pytest.mark.parametrize("size", [1, 11, 150, 10_000])
def test_a_key_that_the_model_repeats_in_pieces(size, path):
    body = w.reply(w.text(0, "Use s", "k-an", KEY[5:16], KEY[16:] + " now"))
    message = list(sp.parse(recorded(path, client(w.split(body, size)))))[-1].message
    assert message.content[0].text == "Use [redacted] now"


@pytest.mark.parametrize(
    "text",
    [
        f"Use {KEY}.",
        "GITHUB=ghp_NOTREAL" + "a1" * 15,
        "export DB_PASSWORD='NOTREAL-42'",
        '{"api_key": "NOTREAL0123456789abc"}',
        "curl -H 'Authorization: Bearer NOTREAL-0123'",
        "postgres://me:NOTREAL@db.example/x",
        "-----BEGIN RSA PRIVATE KEY-----\nNOTREAL\nabc=\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_key_in_a_prompt_or_in_a_log(text, path):
    assert "NOTREAL" not in str(as_written(asking(text)))
    call = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": text}}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": text}
    lines = [
        {"type": "user", "message": {"role": "user", "content": text}},
        {"type": "assistant", "message": {"id": "m1", "role": "assistant", "content": [call]}},
        {"type": "user", "message": {"role": "user", "content": [result]}},
    ]
    for log in (lines, lines[1:]):
        record_pipe([json.dumps(line).encode() + b"\n" for line in log], path, overwrite=True)
        assert "NOTREAL" not in path.read_text() and list(recording.events(path))


def test_lines_of_curl_in_a_stream(path):
    data = w.sse(w.start()) + f"> x-tenant: {SECRET}\r\n\n".encode() + w.sse(error(SECRET))
    record_pipe(w.split(data, 5), path, overwrite=False)
    assert b"NOTREAL" not in b"".join(response.body for response in recording.load(path))


def test_an_error_event_in_a_har(path):
    sent = {"method": "POST", "url": URL, "headers": [{"name": "x-tenant", "value": SECRET}]}
    got = {"status": 200, "content": {"text": w.sse(w.start(), error(SECRET)).decode()}}
    har = {"log": {"entries": [{"request": sent, "response": got}]}}
    record_pipe([json.dumps(har).encode()], path, overwrite=False)
    assert "NOTREAL" not in path.read_text()


def test_content_is_not_changed(path):
    request = asking(
        image("https://tides.example/8f3a9c0b77e1.png?day=2026-03-14&id=8f3a9c0b77e1d2aa&key=oslo"),
        "On 2026-03-14, alice@example.com ran task-0123456789abcdefghijklmn with key: PROJ-1234",
        "api_key=os.environ['API_KEY']; password = form.password1; API_KEY=ANTHROPIC_API_KEY",
    )
    chunks = w.split(w.reply(w.text(0, "Ask ", "alice@example.com", " about s", "ks")), 9)
    response = recorded(path, client(chunks, headers={"x-user": "alice@example.com"}), request)
    assert (response.request, [chunk.data for chunk in response.chunks]) == (request, chunks)


def test_requests_are_the_same_but_for_their_credentials():
    def written(query, token):
        servers = [{"url": f"https://mcp.example/{token}/sse", "authorization_token": token}]
        url = f"https://a.example/a.png?X-Amz-Date={token}&{query}&X-Amz-Signature={token}"
        request = as_written(asking(image(url), token, mcp_servers=servers))
        assert as_written(request) == request and "NOTREAL" not in str(request)
        return request

    assert written("day=1", "a1NOTREAL") == written("day=1", "b2NOTREAL")
    for name in ("day=", "t=NOTREAL0123456789"):
        assert written(f"{name}1", "a1NOTREAL") != written(f"{name}2", "a1NOTREAL")


@pytest.mark.parametrize(("coding", "wbits"), [("gzip", 31), ("deflate", 15), ("deflate", -15)])
def test_a_bomb_is_refused_and_other_compression_is_undone(coding, wbits, path, monkeypatch):
    monkeypatch.setattr(bombs, "_ALWAYS_ALLOWED", 2**18)
    packed = w.split(zlib.compress(BODY, wbits=wbits), 40)
    assert recorded(path, client(packed, coding=coding)).body == BODY
    http = client([zlib.compress(b"data: " + b"x" * 2**23, wbits=wbits)], coding=coding)
    recorder = recording.record(http, path, overwrite=True)
    with recorder, http.stream("POST", URL) as response, pytest.raises(sp.LimitError):
        list(sp.parse(response))
    assert path.stat().st_size < 2**21


def test_a_bomb_in_a_pipe(path, monkeypatch):
    monkeypatch.setattr(bombs, "_ALWAYS_ALLOWED", 2**18)
    with pytest.raises(sp.LimitError):
        record_pipe([gzip.compress(b"data: " + b"x" * 2**23)], path, overwrite=False)
    assert path.stat().st_size < 2**21


def test_an_empty_recording_is_reported(path):
    with pytest.warns(UserWarning, match="nothing was recorded") as warned:
        recording.record(client([]), path).close()
    assert warned[0].filename == __file__
    done = streamparse("record", path, "--overwrite", stdin=b"\n")
    assert (done.returncode, b"nothing was recorded" in done.stderr) == (1, True)
    assert not list(recording.load(path))


@pytest.mark.parametrize("cut", [0, 1, 9])
def test_a_recording_is_added_to(cut, tmp_path):
    path = tmp_path / "new" / "r.jsonl"
    for lost in (cut, 0):
        with closing(Writer(path, append=True)) as writer:
            writer.write(items(BODY))
        path.write_bytes(path.read_bytes()[: -lost or None])
    assert [response.body for response in recording.load(path)] == [BODY, BODY]
    path.write_bytes(BODY)
    with pytest.raises(recording.FileFormatError, match="no streamparse recording"):
        Writer(path, append=True)
    assert path.read_bytes() == BODY
