"""Nothing secret is written, and nothing else is changed."""

import gzip
import json
import re
import zlib
from base64 import b64encode
from contextlib import closing
from functools import partial

import httpx
import pytest
import zstandard

import streamparse as sp
from streamparse import recording
from streamparse.recording._reading.loader import items
from streamparse.recording._replaying.chooser import Chooser
from streamparse.recording._replaying.shelf import Miss, Shelf
from streamparse.recording._secrets import RequestSecrets
from streamparse.recording._writing import bombs
from streamparse.recording._writing.pipe import record_pipe
from streamparse.recording._writing.writer import Writer

from .. import bedrock
from .. import wire as w
from ..processes import streamparse

URL = "http://127.0.0.1/v1/messages"
SECRET = "gw-NOTREAL/7+x="
KEY = "sk-ant-api03-NOTREAL0123"
BODY = w.reply(w.text(0, "Hello"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "r.jsonl"


def asking(*content, **more):
    return {"model": "m-1", "messages": [{"role": "user", "content": [*content]}], **more}


def as_written(request, headers=(), url=""):
    return RequestSecrets(headers, request, url).clean_request(request)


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
    assert (
        message.content[0].text == as_written(asking(f"Use {KEY} now"))["messages"][0]["content"][0]
    )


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


def written_text(text, headers=()):
    return as_written(asking(text), headers)["messages"][0]["content"][0]


@pytest.mark.parametrize(
    "text",
    [
        "S3_KEY=reports/2026-03-14.csv and SORT_KEY=order-10023, PAGE_TOKEN=page-00012",
        'password = os.environ["DB_PASSWORD"]; secret = get_secret(name); password: str',
        'DB_PASSWORD=${DB_PASSWORD} PASSWORD="<your password>" PASSWORD=$PW PASSWORD=********',
        'input("Password: ") + f("x"); login(password=password, secret=self.secret)',
        "if f(password=args.password): password = $this->pw; PASSWORD=get() PASSWORD=conf.pw",
        'The secret: always preheat. {"password": null, "secret": 12345678}',
        '{"password": "Enter a password", "bad_password": "Password must be 8 or more long"}',
        "password: sha256, secret: base64",
    ],
)
def test_what_only_looks_labelled_stays(text):
    assert written_text(text) == text


PASSWORDS = [
    ('DB_PASSWORD="{}" ok', "S3cr3t!pass#9"),
    ("password = '{}'", "correct horse battery"),
    ("DB_PASSWORD={} ok", "correcthorse1"),
    ("DB_PASSWORD={}\nok", "Tr0ub4dor&3xyz"),
    ("DB_PASSWORD={}", "hunter2"),
    ("password: {}, ok", "p@ss\\w0rd/\u00e9"),
    ("secret={} ok", "a_" * 100 + "-9!"),  # must not make a search backtrack
    *(("DB_PASSWORD={}", word) for word in ("my.pass1", "abc(def9!", "MySecretPassword")),
    ("X_TOKEN={}", "abc123def456"),
    ("curl -s -u admin:{} localhost", "Hunter2Pw99"),
]


@pytest.mark.parametrize(("form", "password"), PASSWORDS)
def test_a_password_is_blanked_whole(form, password):
    text = written_text(form.format(password))
    assert re.sub(r"\[redacted:\w+\]", "{}", text) == form
    assert written_text(text) == text != written_text(form.format(password + "x"))


@pytest.mark.parametrize("size", [5, 10_000])
@pytest.mark.parametrize(
    "given",
    [
        *({"cmd": form.format(password)} for form, password in PASSWORDS),
        {"password": "S3cr3t pass", "then": "ok"},
        {"headers": {"Authorization": "Bearer s3cr3tValue99xx"}},
    ],
)
def test_a_tool_input_is_blanked_as_its_echo_is(given, size, path):
    call = {"type": "tool_use", "id": "t1", "name": "run", "input": given}
    [echo] = as_written(asking(call))["messages"][0]["content"]
    assert "[redacted:" in str(echo)
    source = json.dumps(given, ensure_ascii=False)
    deltas = [
        {"type": "input_json_delta", "partial_json": source[at : at + 3]}
        for at in range(0, len(source), 3)
    ]
    events = [
        {"type": "content_block_start", "index": 0, "content_block": call | {"input": {}}},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
    ]
    response = recorded(path, client(w.split(w.reply(events), size)))
    assert list(sp.parse(response))[-1].message.content[0].input == echo["input"]
    whole = json.dumps({"type": "message", "content": [call]}).encode()
    assert json.loads(recorded(path, client(w.split(whole, size))).body)["content"] == [echo]


def text_in(response):
    return "".join(event.text for event in sp.parse(response) if type(event) is sp.TextDelta)


def test_a_fingerprint_cannot_confirm_a_guess_at_a_password():
    written = written_text("DB_PASSWORD=hunter2")
    assert sum(written_text(f"DB_PASSWORD=guess{n}") == written for n in range(2000)) > 2
    assert len({written_text(f"API_KEY={'a1' * 16}{n}") for n in range(200)}) == 200


@pytest.mark.parametrize("size", [1, 10_000])
@pytest.mark.parametrize("password", ["hunter2", "x9!z", "MyOwnPass"])
def test_the_echo_of_a_short_password(password, size, path):
    body = w.reply(w.text(0, "Use\n", *password, ", not un", f"{password}s."))
    response = recorded(path, client(w.split(body, size)), asking(f"DB_PASSWORD={password} ok"))
    assert re.fullmatch(r"Use\n\[redacted:..\], not un.*s\.", text_in(response))
    assert size == 1 or text_in(response).endswith(f"un{password}s.")


@pytest.mark.parametrize("size", [1, 300, 10_000])
def test_a_secret_that_a_server_tool_shows(size, path):
    output = {"type": "code_execution_result", "stdout": "DB_PASSWORD=NOTREAL-42\n"}
    result = w.result(1, "s1", output, "code_execution_tool_result")
    body = w.reply(w.server_call(0, "s1", "{}"), result, w.text(2, "It is NOT", "REAL-42."))
    response = recorded(path, client(w.split(body, size)))
    assert b"REAL" not in response.body and text_in(response).startswith("It is [redacted:")


@pytest.mark.parametrize("word", ["text_delta", "max_tokens", "_stop"])
def test_a_password_that_is_a_word_of_the_api_damages_nothing(word, path):
    response = recorded(path, client([BODY]), asking(f'password = "{word}"', max_tokens=9))
    assert (response.body, response.request["max_tokens"]) == (BODY, 9)
    assert "[redacted:" in str(response.request["messages"])


def test_a_secret_in_a_long_input_or_cut_short_or_spelled_by_a_gateway(path):
    filler = ["x " * 200] * 2200
    long = w.call(0, "t1", '{"a": "', *filler, "DB_PASS", "WORD=NOT", 'REAL-42"}')
    cut = w.sse(w.start(), w.text(0, f"It is {SECRET[:-1]}")[:-1])
    deltas = (json.dumps(e, sort_keys=True) for e in w.text(0, "xg", "w-NOT", SECRET[6:]))
    sorted_keys = w.reply([f"data: {delta}\n\n".encode() for delta in deltas])
    for body in (w.reply(long), cut, sorted_keys):
        http = client(w.by_event(body), headers={"x-api-key": SECRET})
        assert b"REAL" not in recorded(path, http).body


def test_what_waits_to_be_blanked_is_written_when_the_recorder_closes(path):
    chunks = w.by_event(w.reply(w.call(0, "t1", '{"a": ', "1}")))
    http = client(chunks)
    with recording.record(http, path):
        live = http.send(http.build_request("POST", URL), stream=True).iter_bytes()
        read = [next(live) for _ in range(3)]
    [response] = recording.load(path)
    assert (response.body, response.ending) == (b"".join(read), "unknown")


@pytest.mark.parametrize("size", [1, 100, 10_000])
def test_a_secret_in_bedrock_frames(size, path):
    def through(body):
        headers = {"content-type": "application/vnd.amazon.eventstream"}
        answer = httpx.Response(200, headers=headers, content=iter(w.split(body, size)))
        return recorded(path, httpx.Client(transport=httpx.MockTransport(lambda _: answer)))

    clean = bedrock.frames(w.flat(w.start(), w.text(0, "Hi s", "k"), w.end()))
    assert [chunk.data for chunk in through(clean).chunks] == w.split(clean, size)
    leaky = bedrock.frames(w.flat(w.start(), w.text(0, "Use " + KEY[:9], KEY[9:], "!"), w.end()))
    through(leaky)
    assert list(recording.events(path))[-1].message.text == written_text(f"Use {KEY}!")
    failure = bedrock.frame({"message": KEY}, message_type="exception", exception_type="e")
    through(failure)
    with pytest.raises(sp.APIError, match="redacted"):
        list(recording.events(path))
    frame = bedrock.frames(w.text(0, KEY)[1:2])
    for damaged in (frame[:-5], frame[:-1] + b"?", frame[:9] + b"?" + frame[10:]):
        assert through(damaged).body == damaged[:12].ljust(len(damaged), b"\0")


def test_requests_that_differ_in_a_secret_get_their_own_answers(path):
    one, two, three = (asking(f"DB_PASSWORD=hunter{n}") for n in range(3))
    shelf = Shelf([recorded(path, client([BODY]), request) for request in (one, two)])
    assert isinstance(shelf.take(URL, three), Miss)
    assert [shelf.take(URL, request).number for request in (two, one)] == [2, 1]
    assert written_text(f"API_KEY={KEY}", [("x-api-key", KEY)]) == "API_KEY=[redacted]"


def test_secrets_with_one_fingerprint_do_not_swap_answers_unnoticed(path):
    one, *others = (f"DB_PASSWORD=hunter{n}" for n in range(2000))
    two = next(text for text in others if written_text(text) == written_text(one))
    responses = [recorded(path, client([BODY]), asking(text)) for text in (one, two)]
    shelf = Shelf(responses)
    shelf.take(URL, asking(two))
    assert "same fingerprint" in shelf.take(URL, asking(one)).explanation
    live = [recording.Response(url=URL, request=asking(text)) for text in (one, two)]
    shelf = Shelf(repeat=True)  # as the proxy fills it
    for response in live:
        shelf.add(response, is_taken=True)
    assert shelf.take(URL, asking(one)).response is live[0]
    shelf = Shelf(responses, ignore=lambda request: request | {"messages": []})
    assert [shelf.take(URL, asking(text)).number for text in (two, one)] == [1, 2]


@pytest.mark.parametrize("password", ["hunter2", "Tr0ub4dor&3xyz", "pa\\ss-w\u00f6rd1"])
def test_a_password_that_only_a_later_call_names_still_matches(password, path):
    def history(said, command):
        return asking(f"Set it to {said} now", {"type": "tool_use", "input": {"cmd": command}})

    command = f"DB_PASSWORD={password}"
    shelf = Shelf([recorded(path, client([BODY]), history(password, command))])
    assert isinstance(shelf.take(URL, history("other9", written_text(command))), Miss)
    assert shelf.take(URL, history(password, written_text(command))).number == 1


@pytest.mark.parametrize("size", [1, 10_000])
def test_search_results_about_passwords_stay(size, path):
    pages = [{"type": "web_search_result", "title": "Secret: iOS17 tricks", "url": "http://a.test"}]
    result = w.result(1, "s1", pages, "web_search_tool_result")
    body = w.reply(w.server_call(0, "s1", "{}"), result, w.text(2, "On iOS17, ", "do this."))
    request = asking({"type": "web_search_tool_result", "content": pages})
    response = recorded(path, client(w.split(body, size)), request)
    assert (response.body, response.request) == (body, request)
    assert KEY not in str(as_written(asking(pages[0] | {"title": KEY})))


def test_a_response_with_no_request_answers_only_where_none_has_one(path):
    [bare] = recording.load(BODY)
    assert Shelf([bare]).take(URL, asking("Rome?")).number == 1
    shelf = Shelf([recorded(path, client([BODY]), asking("Oslo?")), bare])
    assert "1 response(s) cannot be matched" in shelf.take(URL, asking("Rome?")).explanation
    assert shelf.take(URL, asking("Oslo?")).number == 1
    assert isinstance(shelf.take(URL, asking("Oslo?")), Miss)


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


@pytest.mark.parametrize(
    ("coding", "compress"),
    [
        ("gzip", gzip.compress),
        ("deflate", zlib.compress),
        ("deflate", partial(zlib.compress, wbits=-15)),
        ("zstd", zstandard.compress),
    ],
)
def test_a_bomb_is_refused_and_other_compression_is_undone(coding, compress, path, monkeypatch):
    monkeypatch.setattr(bombs, "_ALWAYS_ALLOWED", 2**18)
    assert recorded(path, client(w.split(compress(BODY), 40), coding=coding)).body == BODY
    http = client([compress(b"data: " + b"x" * 2**23)], coding=coding)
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


def test_the_server_gives_no_response_that_lacks_its_request_to_another():
    asked = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Oslo?"}]}
    other = asked | {"messages": [{"role": "user", "content": "Rome?"}]}
    (unasked,) = recording.load(w.reply(w.text(0, "Paris")))
    chooser = Chooser([recording.Response(request=asked), unasked], "match")
    assert chooser.take("/v1/messages", asked, (), lambda _: False).number == 1
    assert isinstance(chooser.take("/v1/messages", other, (), lambda _: False), Miss)
