"""Setting a `Chat` up, alone or inside another application."""

import asyncio

import anthropic
import httpx
import pytest
from fastapi import FastAPI, HTTPException
from starlette.applications import Starlette
from starlette.routing import Mount

from streamparse.chat import Chat

from .browser import Browser, said, text_of
from .replies import HELLO
from .serving import REQUEST, serving, user_in_header


def chat(request=REQUEST, **options):
    return Chat(request, **{"store": ":memory:", "user": user_in_header} | options)


def with_routes(inner):
    app = FastAPI(lifespan=inner.lifespan)
    app.router.routes.extend(inner.routes)
    return app


@pytest.mark.parametrize(
    "host",
    [
        with_routes,
        lambda inner: Starlette(routes=[Mount("/", inner)], lifespan=inner.lifespan),
        lambda inner: Starlette(routes=[Mount("/api/chat", inner)], lifespan=inner.lifespan),
    ],
)
def test_inside_another_application(host, upstream):
    upstream.replies = [HELLO]
    with serving(host(chat())) as url:
        ann = Browser(f"{url}/api/chat")
        ann.http.follow_redirects = True
        assert (text_of(ann.send(said("One"))), len(ann.history())) == ("Hello", 2)
    assert upstream.headers[0]["x-api-key"] == "key-0123456789"


def test_a_client_and_a_path_of_ones_own(server, monkeypatch):
    async def user(request):
        return 7

    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    server.replies, client = [HELLO], anthropic.AsyncAnthropic(base_url=server.url, api_key="k")
    with serving(chat(client=client, user=user, path="/talk/")) as url:
        assert text_of(Browser(f"{url}/talk").send(said("One"))) == "Hello"


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"request": REQUEST | {"messages": [{}]}}, "no messages"),
        ({"store": "postgres://db"}, "SQLite"),
        ({"user": "ann"}, "function"),
        ({"client": httpx.Client()}, "async"),
        ({"max_retrys": 1}, "max_retrys"),
        ({"defer": ["pay"]}, "plain function"),
        ({"request": {"thread": {"type": "create"}}}, "thread"),
        ({"tools": [print]}, "dict"),
    ],
)
def test_mistakes_are_named_at_start_up(mistake, words, upstream):
    with pytest.raises((TypeError, ValueError), match=words):
        chat(**mistake)


def test_a_missing_key_is_named_at_start_up(monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    with pytest.raises(RuntimeError, match="ANTHROPIC_API_KEY"):
        chat()


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_with_no_lifespan_and_a_new_loop_for_each_request(upstream, store):
    def user(request):
        if request.method == "GET":
            raise HTTPException(403)
        return "ann"

    async def ask(method, id):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as http:
            body = {"id": "c", "messages": [said("Hi", id)]}
            return await http.request(method, "http://chat.test/api/chat", json=body)

    upstream.replies, app = [HELLO, HELLO], chat(store=store, user=user)
    assert ["text-delta" in asyncio.run(ask("POST", id)).text for id in "ab"] == [True, True]
    assert asyncio.run(ask("GET", "c")).status_code == 403
