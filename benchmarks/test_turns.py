"""Whole turns on a loopback socket, against the SDK's own stream helper, and how soon Stop acts."""

import asyncio
import threading
from statistics import median
from time import perf_counter

import aiohttp
import anthropic
import httpx
import pytest

import streamparse as sp
from streamparse.bench._generator import Generator
from tests import wire as w
from tests.loopback import HANG, Loopback, Reply
from tests.processes import serving

from .inputs import drain

G = Generator("turns")
BODIES = {"short": G.body(G.message(G.text(80))), "long": G.body(G.message(G.text(20_000)))}
REQUEST = {"model": "m", "max_tokens": 1, "messages": [{"role": "user", "content": "Go"}]}


@pytest.fixture(params=BODIES)
def url(request, tmp_path):
    (tmp_path / "body").write_bytes(BODIES[request.param])
    with serving(tmp_path / "body", "--speed", 0) as url:
        yield url


def test_run_on_a_socket(race, url):
    sdk, http = anthropic.Anthropic(base_url=url, api_key="unused"), httpx.Client(base_url=url)

    def running(client):
        with sp.run(client, REQUEST) as turn:
            drain(turn)

    def parsing():
        with sdk.messages.with_streaming_response.create(**REQUEST, stream=True) as response:
            drain(sp.parse(response))

    def streaming():
        with sdk.messages.stream(**REQUEST) as stream:
            drain(stream)

    def only_reading():
        with sdk.messages.with_streaming_response.create(**REQUEST, stream=True) as response:
            drain(response.http_response.stream)

    peers = {
        "messages.stream": streaming,
        "the SDK's request alone": only_reading,
        "parse": parsing,
        "run on httpx": lambda: running(http),
    }
    with sdk, http:
        race(lambda: running(sdk), {name: (job, None) for name, job in peers.items()})


def test_arun_on_a_socket(race, url):
    sdk = anthropic.AsyncAnthropic(base_url=url, api_key="unused")

    async def connect():
        return aiohttp.ClientSession(url)

    async def running(client):
        async with sp.arun(client, REQUEST) as turn:
            async for _ in turn:
                pass

    async def parsing():
        async with sdk.messages.with_streaming_response.create(**REQUEST, stream=True) as response:
            async for _ in sp.aparse(response):
                pass

    async def streaming():
        async with sdk.messages.stream(**REQUEST) as stream:
            await stream.until_done()

    async def only_reading():
        async with sdk.messages.with_streaming_response.create(**REQUEST, stream=True) as response:
            async for _ in response.http_response.stream:
                pass

    with asyncio.Runner() as runner:
        session = runner.run(connect())
        peers = {
            "messages.stream": (lambda: runner.run(streaming()), None),
            "the SDK's request alone": (lambda: runner.run(only_reading()), None),
            "aparse": (lambda: runner.run(parsing()), None),
            "arun on aiohttp": (lambda: runner.run(running(session)), None),
        }
        race(lambda: runner.run(running(sdk)), peers)
        runner.run(session.close())
        runner.run(sdk.close())


def test_stop_from_another_thread(benchmark, figure):
    def stop(turn, times):
        times.append(perf_counter())
        turn.stop()

    def seconds_to_leave():
        times = []
        with sp.run(client, REQUEST) as turn:
            for event in turn:
                if type(event) is sp.TextDelta:
                    threading.Timer(0.01, stop, [turn, times]).start()
        return perf_counter() - times[0]

    with Loopback() as server, anthropic.Anthropic(base_url=server.url, api_key="unused") as client:
        server.answer = lambda request: Reply([w.sse(w.start(), w.text(0, "Hel")[:-1]), HANG])
        seconds = benchmark.pedantic(lambda: [seconds_to_leave() for _ in range(25)])
    figure("until the block is left", median(seconds) * 1000, "ms", at_most=5)
