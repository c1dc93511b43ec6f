"""A test suite under the fixture and under pytest-recording, and matching in a growing cassette."""

import os
import resource
import subprocess
import sys
from time import perf_counter

import httpx
import pytest

from streamparse import recording
from streamparse.bench._workloads import by_event
from tests import wire as w
from tests.loopback import Loopback, Reply

BODY = w.reply(w.text(0, *(f"word {number} " for number in range(100))))
CLIENTS = {
    "SDK": """
import anthropic
client = anthropic.Anthropic(base_url=URL, api_key="unused", http_client=http)
def ask(request):
    with client.messages.stream(**request) as stream:
        return stream.get_final_text()
""",
    "run": """
import streamparse as sp
def ask(request):
    with sp.run(http, request) as turn:
        return list(turn)[-1].message.text
""",
}
SUITE = """
import httpx2, pytest

URL, BODY, SSE = {url!r}, {body!r}, {{"content-type": "text/event-stream"}}
mock = httpx2.MockTransport(lambda _: httpx2.Response(200, headers=SSE, content=BODY))
http = httpx2.Client(base_url=URL, transport=mock if "{mark}" == "floor" else None)
{client}
tools = [
    {{"name": f"tool{{n}}", "description": "Word. " * 40, "input_schema": {{"type": "object"}}}}
    for n in range(5)
]

@pytest.mark.{mark}
@pytest.mark.parametrize("number", range({tests}))
def test_a_conversation(number):
    messages = []
    for turn in range(2):
        messages.append({{"role": "user", "content": f"Question {{number}}.{{turn}}"}})
        text = ask(dict(model="m", max_tokens=9, tools=tools, messages=messages))
        messages.append({{"role": "assistant", "content": text}})
        assert text.endswith("word 99 ")
"""
PLUGINS = {
    "claude_cassette": ["-ppytest_streamparse", "--record-streams"],
    "vcr": ["-ppytest_recording.plugin", "--record-mode=once"],
    "floor": [],  # answered from memory, which no replay can beat
}


@pytest.mark.parametrize("client", ["run", "SDK"])
def test_a_suite_of_200(benchmark, figure, tmp_path, client):
    def run(mark, options):
        command = [sys.executable, "-m", "pytest", "-q", *options]
        environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        done = subprocess.run(command, cwd=tmp_path / mark, env=environment, capture_output=True)
        assert done.returncode == 0, done.stdout.decode()[-2000:]
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    def replays():
        return [[run(mark, options[:1]) for mark, options in PLUGINS.items()] for _ in rounds]

    tests, rounds = (1, range(1)) if benchmark.disabled else (200, range(3))
    with Loopback() as api:
        api.answer = lambda request: Reply(by_event(BODY))
        for mark, options in PLUGINS.items():
            (tmp_path / mark).mkdir()
            parts = {"url": api.url, "body": BODY, "client": CLIENTS[client], "tests": tests}
            (tmp_path / mark / "test_suite.py").write_text(SUITE.format(mark=mark, **parts))
            if options:
                run(mark, options)
        ours, theirs, floor = map(min, zip(*benchmark.pedantic(replays), strict=True))
        assert len(api.requests) == 4 * tests
    for name, seconds in {"ours": ours, "pytest-recording": theirs, "no replay": floor}.items():
        figure(f"{name}, CPU", seconds, "s")
    figure("what replay adds", (theirs - floor) / max(ours - floor, 0.01))
    figure("the whole suite", theirs / ours, at_least=2)


def test_matching_as_a_cassette_grows(benchmark, figure):
    def asking(number):
        return {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": number}]}

    def seconds(size):
        transport = recording.ReplayTransport(
            *(recording.Response(request=asking(str(n)), status_code=204) for n in range(size))
        )
        requests = [
            httpx.Request("POST", "http://127.0.0.1/v1/messages", json=asking(str(number)))
            for number in reversed(range(0, size, size // 100))
        ]
        began = perf_counter()
        assert {transport.handle_request(request).status_code for request in requests} == {204}
        return perf_counter() - began

    rounds = range(1 if benchmark.disabled else 7)
    small, large = benchmark.pedantic(
        lambda: [min(seconds(size) for _ in rounds) for size in (100, 10_000)]
    )
    figure("a request, among 100", small / 100 * 1e6, "us")
    figure("among 10,000, over that", large / small, at_most=1.5)
