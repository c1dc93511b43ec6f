"""Starts the relays and Redis, and reads what they have used."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

APPS = Path(__file__).with_name("apps")
RELAYS = {
    "chat": ["chat", "{folder}/chats.db"],
    "chat-redis": ["chat", "redis://127.0.0.1:{redis_port}"],
    "typescript": ["typescript_sdk.js"],
    "python-sdk": ["python_sdk"],
    "python-sdk-aiohttp": ["python_sdk", "aiohttp"],
    "pydantic-ai": ["pydantic_adapter"],
    "ai-sdk": ["ai_sdk.js"],
    "arun": ["arun"],
    "arun-coalesce": ["arun", "0.05"],
}
SETTINGS = {
    "ANTHROPIC_API_KEY": "not-a-key",
    "NODE_ENV": "production",
    # Nothing is traced or reported, and pydantic-ai does not look for a newer version.
    "ANTHROPIC_OPEN_TELEMETRY": "false",
    "DO_NOT_TRACK": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}


@dataclass
class Relay:
    port: int
    process: psutil.Process
    redis: psutil.Process | None


def cpu_seconds(process):
    """In user code and in the kernel, on all threads."""
    return sum(process.cpu_times()[:2]) if process else 0.0


def environment(upstream_port):
    """Without the caller's keys, proxies and exporters."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("ANTHROPIC_", "OTEL_", "LOGFIRE_"))
        and not name.lower().endswith("_proxy")
    }
    return kept | SETTINGS | {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{upstream_port}"}


@contextmanager
def running(command, **options):
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield psutil.Process(process.pid)
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.kill()


@contextmanager
def redis_server(folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--dir", folder, "--save", ""]
    with running(command, stdout=subprocess.DEVNULL) as process:
        for _ in range(500):
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.02)
        else:
            raise TimeoutError("redis-server did not start")
        yield process, port


@contextmanager
def relay_process(name, upstream_port, on_its_core):
    """It is handed a listening socket, so a request can be sent before it has started."""
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory())
        redis, port = stack.enter_context(redis_server(folder)) if "redis" in name else (None, None)
        app, *arguments = (word.format(folder=folder, redis_port=port) for word in RELAYS[name])
        with socket.create_server(("127.0.0.1", 0)) as listener, on_its_core():
            descriptor = listener.fileno()
            command = (
                ["node", APPS / app, descriptor]
                if app.endswith(".js")
                else [sys.executable, "-m", f"{__package__}.apps", descriptor, app, *arguments]
            )
            options = {"cwd": APPS.parents[2], "env": environment(upstream_port)}
            process = stack.enter_context(running(command, pass_fds=[descriptor], **options))
            relay = Relay(listener.getsockname()[1], process, redis)
        yield relay
