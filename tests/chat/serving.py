"""A real Redis, and a `Chat` on a real server."""

import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager

import pytest
import redis
import uvicorn

REQUEST = {
    "model": "claude-test",
    "max_tokens": 99,
    "system": "Secret prompt.",
    "tools": [
        {"name": name, "input_schema": {"type": "object"}} for name in ("lookup", "pay", "locate")
    ],
}
on_one_store = pytest.mark.parametrize("store", [":memory:"])
"""For a test of `start_chat` to which the store makes no difference."""


def user_in_header(request):
    return request.headers.get("x-user")


def until(condition):
    """Wait for a condition that must come true, and give its value."""
    deadline = time.monotonic() + 20
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.005)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def redis_server(folder, port=None):
    """It keeps its data in `folder`, so it can be started again."""
    if not shutil.which("redis-server"):
        pytest.skip("needs redis-server on PATH")
    port = port or free_port()
    options = ["--port", port, "--bind", "127.0.0.1", "--dir", folder, "--save", "3600 1"]
    with subprocess.Popen(
        ["redis-server", *map(str, options)], stdout=subprocess.DEVNULL
    ) as server:
        try:
            until(lambda: _answers(port))
            yield f"redis://127.0.0.1:{port}"
        finally:
            server.terminate()


def _answers(port):
    try:
        with redis.from_url(f"redis://127.0.0.1:{port}") as client:
            return client.ping()
    except redis.RedisError:
        return False


@contextmanager
def serving(app):
    """Run an ASGI application with its lifespan in a thread, and give its URL."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="on"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            until(lambda: server.started or not thread.is_alive())
            assert server.started
            yield url
        finally:
            server.should_exit = True
            thread.join(30)
