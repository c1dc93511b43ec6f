import gzip
import itertools
import json
import socket
import threading

import anthropic
import httpx
import pytest

import streamparse as sp
from streamparse import recording
from streamparse.recording._replaying.callers import objection
from streamparse.recording._replaying.history import Matcher

from .. import wire as w
from ..loopback import BREAK, HANG, Reply, refusal
from ..paths import FIXTURES
from ..processes import node, serving, streamparse
from ..strict_api import REQUEST, TURNS

BODIES = TURNS["double pause"]
ASK = {"model": "m", "max_tokens": 9, "messages": REQUEST["messages"]}
KEY = "sk-ant-NOTAREALKEY"
COUNT = Reply([b'{"input_tokens": 7}'], headers={"content-type": "application/json"})


@pytest.fixture
def turn(tmp_path):
    (path := tmp_path / "turn").write_bytes(b"".join(BODIES))
    return path


def echo(request):
    return w.reply(w.text(0, request["messages"][0]["content"])) if "stream" in request else COUNT


def about(city):
    return ASK | {"messages": [{"role": "user", "content": city}]}


def ask(client, city):
    with client.messages.stream(**about(city)) as stream:
        return stream.get_final_text()


def test_the_sdk_recorded_against_serve_replays_byte_for_byte(turn, tmp_path):
    with (
        serving(turn, "--speed", 0) as url,
        anthropic.Anthropic(base_url=url, api_key="k") as client,
    ):
        with recording.record(client, tmp_path / "again"), sp.run(client, ASK) as running:
            list(running)
    replayed = [b"".join(recording.replay(r, speed=0)) for r in recording.load(tmp_path / "again")]
    assert replayed == BODIES


def test_serve_goes_by_the_history_so_clients_can_interleave(turn):
    with serving(turn, "--speed", 0) as url, httpx.Client(base_url=url) as client:
        conversations = [sp.Conversation(ASK) for _ in range(3)]
        for body in BODIES:
            for conversation in conversations:
                response = client.post("/v1/messages?beta=true", json=conversation.next_request())
                assert response.content == body
                list(sp.parse(response, conversation))
        conversation.add_user("More")
        with pytest.raises(sp.APIError, match="no response for this request"):
            list(sp.parse(client.post("/v1/messages", json=conversation.next_request())))
        by_hand = [*ASK["messages"], {"role": "assistant", "content": "x"}, *ASK["messages"]]
        assert (
            client.post("/v1/messages", json={"messages": by_hand}).json()["content"][1]["id"]
            == "s2"
        )
        assert (
            client.post("/v1/messages", content=b"[").json()["error"]["type"]
            == "invalid_request_error"
        )
        assert client.get("/").status_code == 404
        assert (
            client.post("/v1/messages", json=ASK, headers={"host": "other.example"}).status_code
            == 403
        )


def test_serve_streams_a_whole_message_to_the_sdk(tmp_path):
    message = w.read(TURNS["round trip"][0]).message.to_dict()
    (tmp_path / "m").write_text(json.dumps(message))
    with (
        serving(tmp_path / "m", "--speed", 0) as url,
        anthropic.Anthropic(base_url=url, api_key="k") as client,
    ):
        assert client.messages.create(**ASK).to_dict() == message
        with client.messages.stream(**ASK) as stream:
            assert stream.get_final_message().to_dict()["content"] == message["content"]


@pytest.mark.parametrize(("options", "retries"), [(["--any-request"], 0), (["--in-order"], 1)])
def test_a_failure_and_its_retry(options, retries):
    with serving(FIXTURES / "recording-v1.jsonl", "--speed", 0, *options) as url:
        with httpx.Client(base_url=url) as client, sp.run(client, ASK) as running:
            events = list(running)
    assert (events[-1].message.text, sum(event.type == "notice" for event in events)) == (
        "Héllo",
        retries,
    )


def test_serve_keeps_conversations_apart_and_plays_a_failure_that_was_never_retried():
    def asked(*texts):
        roles = itertools.cycle(["user", "assistant"])
        return {"messages": [{"role": next(roles), "content": text} for text in texts]}

    def recorded(body, *texts):
        return recording.Response(request=asked(*texts), chunks=[recording.Chunk(body)])

    stopped = recorded(w.sse(w.start(), w.text(0, "Hel")), "a")
    resumed = recorded(w.reply(w.text(0, "lo")), "a", "Hel", "Go on")
    other = recorded(w.reply(w.text(0, "Hi")), "b")
    matcher = Matcher([stopped, resumed, other])
    for response in (stopped, resumed, other):
        assert matcher.response_for(response.request) is response
    assert matcher.response_for(asked("a", "Hel", "Go on", "lo", "More")) is None


def test_the_proxy_records_what_is_missing_and_then_serve_matches(server, tmp_path, capfd):
    def application(url, *cities):
        with anthropic.Anthropic(base_url=url, api_key=KEY) as client:
            assert client.messages.count_tokens(model="m", messages=[]).input_tokens == 7
            assert tuple(ask(client, city) for city in cities) == cities

    path, server.answer = tmp_path / "new" / "cities.jsonl", echo
    for cities in (["Oslo", "Oslo"], ["Rome", "Oslo"]):
        with serving(path, "--upstream", server.url, "--speed", 0) as url:
            application(url, *cities)
    assert [KEY in str(headers) for headers in server.headers] == [True] * 3
    assert KEY not in path.read_text() + capfd.readouterr().err
    with serving(path, "--speed", 0) as url:
        application(url, "Rome", "Oslo", "Rome")
        with pytest.raises(anthropic.BadRequestError, match=r"(?s)Rome.*Roma"):
            ask(anthropic.Anthropic(base_url=url, api_key="k"), "Roma")
        httpx.get(f"{url}/%1b[2J%0a?key=secret")
    *found, miss, stray = capfd.readouterr().err.splitlines()
    assert [line.partition(" 200 ")[2] for line in found] == [
        "a count of tokens",
        "response 2",
        "response 1",
        "response 2",
    ]
    assert "400" in miss and "Roma" in miss
    assert stray.isprintable() and "secret" not in stray


def test_the_proxy_streams_and_passes_on_failures(server, tmp_path):
    path, seen, whole = tmp_path / "r", threading.Event(), w.reply(w.text(0, "Hi"))
    zipped = Reply([gzip.compress(whole)], headers={"content-encoding": "gzip"})
    server.replies += [Reply([whole[:9], seen, whole[9:20], BREAK]), Reply([whole[:9], HANG])]
    server.replies += [refusal(529, "overloaded_error"), zipped]
    request = {"url": "/v1/messages", "json": ASK | {"stream": True}}
    with (
        serving(path, "--upstream", server.url, "--speed", 0) as url,
        httpx.Client(base_url=url) as client,
    ):
        with client.stream("POST", **request) as response, pytest.raises(httpx.RemoteProtocolError):
            for _ in response.iter_raw():
                seen.set()
        with client.stream("POST", **request) as response:
            next(response.iter_raw())
        assert server.all_clients_leave()
        assert client.post(**request).status_code == 529
        assert [client.post(**request).content for _ in range(2)] == [whole, whole]
        assert client.get("/v1/models").headers["content-type"] == "text/html"
        server.replies.append(Reply([b"token"], headers={"access-control-allow-origin": "*"}))
        other = client.post("/oauth/token", json={})
        assert other.text == "token" and "access-control-allow-origin" not in other.headers
        foreign = client.post(**request, headers={"origin": "https://other.example"})
        assert foreign.status_code == 403 and "access-control-allow-origin" not in foreign.headers
    endings = [response.ending for response in recording.load(path)]
    assert endings == ["broken", "closed", "complete", "complete"]


def test_an_upstream_that_is_down_is_a_502_and_leaves_a_file_to_go_on_with(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        upstream = f"http://127.0.0.1:{closed.getsockname()[1]}"
        for _ in range(2):
            with serving(tmp_path / "r", "--upstream", upstream) as url:
                assert httpx.post(f"{url}/v1/messages", json=ASK).status_code == 502


def test_the_typescript_sdk_records_replays_and_meets_faults(server, tmp_path):
    path, server.answer = tmp_path / "r", echo
    with serving(path, "--upstream", server.url) as url:
        assert node("tests/node/ask_sdk.js", url, "Oslo", "Rome") == [7, "Oslo", "Rome"]
    faults = ["--fault", "429:1", "--fault", "stall:1", "--fault", "break:2:message_delta"]
    with serving(path, "--speed", 0, *faults) as url:
        *answers, miss = node("tests/node/ask_sdk.js", url, "Rome", "Rome", "Oslo", "Lima")
    assert answers[0] == 7 and "error" in answers[1] and answers[2:] == ["Rome", "Oslo"]
    assert "400" in miss["error"] and "Lima" in miss["error"]


def test_the_demo_answers_anything_from_a_local_page_but_no_large_body():
    page = {"origin": "http://localhost:5173"}
    asks = {"access-control-request-method": "POST", "access-control-request-headers": "x-api-key"}
    with serving("--speed", 0) as url, httpx.Client(base_url=url, headers=page) as client:
        allowed = client.options("/v1/messages", headers=asks).headers
        assert allowed["access-control-allow-headers"] == "x-api-key"
        answer = client.post("/v1/messages", json=ASK)
        assert answer.is_success and answer.headers["access-control-allow-origin"] == page["origin"]
        assert client.post("/v1/messages/count_tokens", json=ASK).json()["input_tokens"] > 0
        assert client.post("/v1/messages", content=iter([b" " * 2**20] * 33)).status_code == 413
        with socket.create_connection(("127.0.0.1", httpx.URL(url).port)) as raw:
            raw.sendall(b"POST / HTTP/1.1\r\nhost: localhost\r\ncontent-length: 40000000\r\n\r\n")
            assert b" 413 " in raw.recv(99)


@pytest.mark.parametrize(
    ("headers", "is_loopback", "may_call"),
    [
        ({"origin": "http://[::1]:3000", "sec-fetch-site": "cross-site"}, True, True),
        ({"origin": "https://app.localhost"}, True, True),
        ({"origin": "http://localhost.other.example"}, True, False),
        ({"origin": "http://127.0.0.1.other.example"}, True, False),
        ({"origin": "null"}, True, False),
        ({"sec-fetch-site": "cross-site"}, True, False),
        ({"host": "other.example:8787"}, True, False),
        ({"host": "container:8787"}, False, True),
        ({"host": "other.example:8787", "user-agent": "Mozilla/5.0"}, False, False),
    ],
)
def test_who_may_call(headers, is_loopback, may_call):
    assert (not objection({"host": "localhost:1"} | headers, "127.0.0.1", is_loopback)) == may_call


@pytest.mark.parametrize(
    "arguments",
    [
        ["--upstream", "http://127.0.0.1:1"],
        ["r", "--upstream", "http://me:secret@127.0.0.1:1"],
        ["--fault", "end:9"],
        ["--fault", "end:x"],
    ],
)
def test_bad_options_are_refused(arguments, tmp_path):
    done = streamparse("serve", "--port", 0, *arguments, cwd=tmp_path)
    assert done.returncode == 2 and b"secret" not in done.stderr
