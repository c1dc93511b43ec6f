from contextlib import ExitStack

import pytest
import redis

from streamparse.chat import Chat

from .serving import REQUEST, redis_server, serving, user_in_header


@pytest.fixture(scope="session")
def running_redis(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis")) as url:
        yield url


@pytest.fixture
def redis_url(running_redis):
    with redis.from_url(running_redis) as client:
        client.flushall()
    return running_redis


@pytest.fixture(params=["sqlite", "redis"])
def store(request, tmp_path):
    if request.param == "redis":
        return request.getfixturevalue("redis_url")
    return str(tmp_path / "chats.db")


@pytest.fixture
def upstream(server, monkeypatch):
    """The loopback server as the API, for a `Chat` with no client of its own."""
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key-0123456789")
    return server


@pytest.fixture
def ran():
    """The ids of the calls that the server's tools have run."""
    return []


@pytest.fixture
def start_chat(store, upstream, ran):
    """Starts a worker and gives the URL of its chat route. `pay` needs approval, `locate` is the
    browser's, and the user is the header `x-user`."""

    def tool(call):
        ran.append(call.id)
        return {"ok": call.name}

    def start(request=REQUEST, tools=None, **options):
        tools = tools or {"lookup": tool, "pay": tool, "locate": None}
        usual = {"store": store, "user": user_in_header, "defer": lambda call: call.name == "pay"}
        usual["shutdown_timeout"] = 0.05
        return workers.enter_context(serving(Chat(request, tools, **usual | options))) + "/api/chat"

    with ExitStack() as workers:
        start.stop_all = workers.close
        yield start
