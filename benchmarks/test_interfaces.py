"""What each interface adds to parsing."""

import asyncio
import subprocess
import sys

import httpx
import pytest

import streamparse as sp
from streamparse._decoding import strict_json
from streamparse.bench._contestants import response_of
from streamparse.bench._generator import Generator
from streamparse.bench._workloads import by_event
from streamparse.ui import AISDKEncoder

from .inputs import LONG, LONG_EVENTS, drain

CHUNKS = by_event(LONG)
REQUEST = {"model": "m", "max_tokens": 1, "messages": [{"role": "user", "content": "Go"}]}
URL = "http://api.example"


async def async_chunks():
    for chunk in CHUNKS:
        yield chunk


def parsing(**options):
    return sp.parse(response_of(iter(CHUNKS)), sp.Parser(**options))


def plain():
    drain(parsing())


async def aparsing():
    async for _ in sp.aparse(response_of(async_chunks())):
        pass


@pytest.fixture
def on_loop():
    with asyncio.Runner() as runner:
        yield lambda function: lambda: runner.run(function())


def test_run(race, figure):
    client = httpx.Client(
        transport=httpx.MockTransport(lambda _: response_of(iter(CHUNKS))), base_url=URL
    )

    def running():
        with sp.run(client, REQUEST, defer=lambda call: True) as turn:
            drain(turn)

    times = race(plain, {"run": (running, None)}, LONG_EVENTS, rounds=21)
    figure("run adds", (times["run"] / times["ours"] - 1) * 100, "%")


def test_arun_and_coalesce(race, figure, on_loop):
    client = httpx.AsyncClient(
        transport=httpx.MockTransport(lambda _: response_of(async_chunks())), base_url=URL
    )

    async def running():
        async with sp.arun(client, REQUEST, defer=lambda call: True) as turn:
            async for _ in turn:
                pass

    async def coalescing():
        async with sp.coalesce(sp.aparse(response_of(async_chunks())), 0.05) as events:
            async for _ in events:
                pass

    peers = {"arun": (on_loop(running), None), "with coalesce": (on_loop(coalescing), None)}
    times = race(on_loop(aparsing), peers, LONG_EVENTS, rounds=21)
    figure("arun adds", (times["arun"] / times["ours"] - 1) * 100, "%")


def test_fields_and_the_ai_sdk_encoder(race):
    with_fields = lambda: drain(parsing(fields=True))  # noqa: E731
    encoded = lambda: drain(map(AISDKEncoder().feed, parsing()))  # noqa: E731
    race(
        plain,
        {"with fields=True": (with_fields, None), "with AISDKEncoder": (encoded, None)},
        LONG_EVENTS,
    )


def lines_run(job):
    steps = []

    def trace(frame, event, argument):
        steps.append(event)
        return trace

    sys.settrace(trace)
    job()
    sys.settrace(None)
    return steps.count("line")


def test_a_response_costs_the_same_after_a_long_history(race, figure):
    g = Generator("history")
    body = g.body(g.message(g.text(200), g.call("lookup", query="x")))
    client = httpx.Client(transport=httpx.MockTransport(lambda _: response_of(body)), base_url=URL)

    def round_trip(exchanges):
        said = [{"role": role, "content": [g.text(200)]} for role in ("assistant", "user")]
        conversation = sp.Conversation(
            REQUEST | {"messages": REQUEST["messages"] + said * exchanges}
        )
        history = conversation._ledger.history  # noqa: SLF001 (to undo each round at no cost)
        messages = history.messages

        def job():
            with sp.run(client, conversation, {"lookup": lambda call: "ok"}) as turn:
                assert any(type(event) is sp.CallFinished for event in turn)
            del messages[1 + 2 * exchanges :], conversation.responses[:]
            history.results.clear()

        def send():
            with client.stream("POST", "/v1/messages", content=strict_json.encode(messages)):
                pass

        return job, send

    (short, send_short), (long, send_long) = round_trip(1), round_trip(2000)
    jobs = {"4,000 messages": long, "sending 2": send_short, "sending 4,000": send_long}
    times = race(short, {name: (job, None) for name, job in jobs.items()}, rounds=21)
    rest = (times["4,000 messages"] - times["sending 4,000"]) / (times["ours"] - times["sending 2"])
    figure("time, apart from sending", rest, note="(encoding 1 MB also empties the CPU's caches)")
    figure("lines of Python run", lines_run(long) / lines_run(short), at_most=1.01)


def test_import(benchmark, figure):
    def seconds(module):
        code = (
            f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
        )
        return float(subprocess.check_output([sys.executable, "-c", code]))

    benchmark.pedantic(seconds, ["streamparse"])
    pairs = [
        (seconds("streamparse"), seconds("msgspec")) for _ in range(1 if benchmark.disabled else 15)
    ]
    ours, theirs = map(min, zip(*pairs, strict=True))
    figure("over import msgspec", ours / theirs, at_most=2, note=f"({ours * 1000:.0f} ms)")
