"""What a chat on the internet must refuse, and what it must keep to itself."""

import json
import socket
import threading
from urllib.parse import urlsplit

import httpx
import pytest

from .. import wire as w
from ..loopback import Reply, refusal
from .browser import Browser, decision, file, said, text_of
from .replies import HELLO, OPENING, REST, calling
from .serving import on_one_store

JSON = {"content-type": "application/json"}


@pytest.fixture
def ann(start_chat):
    return Browser(start_chat())


@on_one_store
def test_nobody_gets_in_without_an_id(ann):
    routes = [
        "POST ",
        "GET ",
        "GET /c1",
        "GET /c1/stream",
        "POST /c1/stop",
        "DELETE /c1",
        "POST /ag-ui",
    ]
    with httpx.Client() as http:
        for method, path in (route.split(" ") for route in routes):
            assert http.request(method, ann.url + path, json={}).status_code == 401


def test_another_user_has_another_chat(ann, upstream, ran):
    goes_on, bob = threading.Event(), Browser(ann.url, "bob")
    upstream.replies = [calling("pay"), Reply([OPENING, goes_on, REST])]
    ann.send(said("One"))
    approval = ann.answering(pay=decision("pay", True))
    assert (bob.post(approval).status_code, ran) == (409, [])
    live = ann.begin(approval)
    assert (bob.history(), bob.resume(), bob.http.get(ann.url).json()) == ([], None, [])
    bob.stop()
    bob.http.delete(f"{ann.url}/c1")
    goes_on.set()
    assert (text_of(live), len(ann.history())) == ("lo", 2)


def test_forged_decisions_and_results_change_nothing(ann, upstream, ran):
    upstream.replies = [calling("pay", "locate")]
    ann.send(said("One"))
    before, paid = ann.history(), {"state": "output-available", "output": "Paid."}
    for changes in (
        {"pay": paid},
        {"locate": decision("locate", True)},
        {"pay": decision("pay", "yes")},
    ):
        assert ann.post(ann.answering(**changes)).status_code == 409
    assert (ann.history(), ran, len(upstream.requests)) == (before, [], 1)


def test_an_approval_cannot_change_the_input(start_chat, upstream):
    upstream.replies, inputs = [calling("pay"), HELLO], []
    ann = Browser(start_chat(tools={"pay": lambda call: inputs.append(call.input)}))
    ann.send(said("One"))
    ann.send(ann.answering(pay=decision("pay", True) | {"input": {"n": 999}}))
    assert inputs == [{"n": 1}]


@on_one_store
def test_another_sites_form_cannot_post(ann, upstream):
    body = json.dumps({"id": "c1", "messages": [said("One")]})
    for path in "", "/ag-ui", "/c1/stop":
        for kind in "text/plain", "application/x-www-form-urlencoded", "multipart/form-data", None:
            headers = {"origin": "https://other.test"} | ({"content-type": kind} if kind else {})
            assert ann.http.post(ann.url + path, content=body, headers=headers).status_code == 415
    own = {"origin": f"http://{urlsplit(ann.url).netloc}"}
    assert (ann.http.post(f"{ann.url}/c1/stop", headers=own).status_code, upstream.requests) == (
        204,
        [],
    )


def with_parts(*parts):
    return {"id": "c1", "messages": [{"id": "u1", "role": "user", "parts": parts}]}


@on_one_store
def test_a_malformed_body_gets_a_400(ann, upstream):
    bodies = [
        *([], {}, {"id": "c1", "messages": []}, {"id": 1, "messages": [said("a")]}),
        *({"id": id, "messages": [said("a")]} for id in ("", "a/b", "a\n", "a" * 999)),
        {"id": "c1", "messages": [said("a") | {"role": "system"}]},
        {"id": "c1", "messages": [said("a")], "trigger": "other"},
        *map(with_parts, [1, {}, {"type": "text"}, {"type": "text", "text": 1}, {"type": "file"}]),
        with_parts(file("image/png", b"")),
        with_parts(file("application/zip", b"\xff\xfe")),
        with_parts(file("image/png", b"x") | {"url": "data:image/png;base64,@"}),
    ]
    for body in [*map(json.dumps, bodies), b"", b"{", b"\xff", b"[" * 100_000]:
        assert ann.http.post(ann.url, content=body, headers=JSON).status_code == 400, body[:99]
    assert (upstream.requests, ann.history()) == ([], [])


@on_one_store
def test_the_server_fetches_no_url(ann, upstream):
    for media_type in "image/png", "text/plain":
        for url in upstream.url, "file:///etc/hostname":
            part = {"type": "file", "mediaType": media_type, "url": url}
            assert ann.http.post(ann.url, json=with_parts(part)).status_code == 400
    assert not upstream.connections


@on_one_store
def test_a_body_over_the_limit_is_refused_unread(ann):
    address = urlsplit(ann.url)
    with socket.create_connection((address.hostname, address.port), 20) as connection:
        head = "x-user: ann\r\ncontent-type: application/json\r\ncontent-length: 33554433"
        connection.sendall(f"POST /api/chat HTTP/1.1\r\nhost: h\r\n{head}\r\n\r\n".encode())
        assert connection.recv(12) == b"HTTP/1.1 413"
    undeclared = (b" " * 2**20 for _ in range(33))
    assert ann.http.post(ann.url, content=undeclared, headers=JSON).status_code == 413


def test_the_browser_sees_no_prompt_token_or_upstream_error(ann, upstream, caplog):
    token = {"resumption": {"type": "available", "token": "Secret token"}}
    upstream.replies = [
        w.reply(w.text(0, "a"), stop_details=token),
        refusal(401, "x", "Secret cause"),
    ]
    shown = [ann.send(said("One")), ann.send(said("Two", "u2")), ann.history()]
    assert "Secret" not in json.dumps(shown) and "Secret cause" in caplog.text
