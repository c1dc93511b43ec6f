"""Replay's pace, and many streams at once on loopback sockets."""

import asyncio
import ssl
import tracemalloc
from statistics import median
from time import perf_counter, process_time

import httpx

import streamparse as sp
from streamparse import recording
from streamparse.bench._generator import Generator
from streamparse.bench._workloads import by_event
from tests.processes import serving

G = Generator("sockets")
MESSAGE = G.message(G.text(2500))
BODY = G.body(MESSAGE)
REQUEST = {"messages": [], "stream": True}


async def at_once(url, count, read):
    """Each has a client of its own, since httpx's pool takes quadratic time in its connections."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    async def one():
        async with (
            httpx.AsyncClient(verify=context, timeout=120, trust_env=False) as client,
            client.stream("POST", f"{url}/v1/messages", json=REQUEST) as response,
        ):
            return await read(response)

    return await asyncio.gather(*[one() for _ in range(count)])


async def parse(response):
    async for event in sp.aparse(response):  # noqa: B007
        pass
    return event.message


async def only_read(response):
    async for _ in response.aiter_bytes():
        pass


def test_replay_keeps_the_recorded_times(benchmark, figure):
    chunks = [recording.Chunk(b"x", n * 0.005) for n in range(5 if benchmark.disabled else 1000)]
    response = recording.Response(chunks=chunks, sent_at=0.0)

    def play():
        began = perf_counter()
        return [perf_counter() - began for _ in recording.replay(response)]

    async def aplay():
        began = perf_counter()
        return [perf_counter() - began async for _ in recording.areplay(response)]

    for name, times in {
        "replay": benchmark.pedantic(play),
        "areplay": asyncio.run(aplay()),
    }.items():
        errors = sorted(abs(time - chunk.at) for time, chunk in zip(times, chunks, strict=True))
        figure(f"{name}, 99th percentile", errors[len(errors) * 99 // 100] * 1000, "ms", at_most=5)


def test_200_clients_of_serve(benchmark, figure, tmp_path):
    (tmp_path / "body").write_bytes(BODY)
    with serving(tmp_path / "body") as url:
        messages = benchmark.pedantic(lambda: asyncio.run(at_once(url, 200, parse)))
    figure(
        "whole answers", sum(message.to_dict() == MESSAGE for message in messages), "", at_least=200
    )


def test_1000_streams_cpu(benchmark, figure, tmp_path):
    """The pace is slow enough for most events to arrive in a read of their own."""
    count, rounds, speed = (10, 1, 0) if benchmark.disabled else (1000, 2, 0.15)

    def cpu_seconds(read):
        began = process_time()
        asyncio.run(at_once(url, count, read))
        return process_time() - began

    (tmp_path / "body").write_bytes(BODY)
    with serving(tmp_path / "body", "--speed", speed) as url:
        ratios = benchmark.pedantic(
            lambda: [cpu_seconds(parse) / cpu_seconds(only_read) for _ in range(rounds)]
        )
    added = [(ratio - 1) * 100 for ratio in ratios]
    figure(
        "parsing adds",
        median(added),
        "%",
        at_most=15,
        note=f"({min(added):.0f} to {max(added):.0f})",
    )


def test_1000_streams_memory(benchmark, figure, tmp_path):
    """What is allocated while all the streams are open, each nearly at its end."""
    count, last = 10 if benchmark.disabled else 1000, len(by_event(BODY)) - 5

    async def held_bytes(iterate):
        everyone, sizes = asyncio.Barrier(count), []

        async def read(response):
            seen = 0
            async for item in iterate(response):
                was_early, seen = (
                    seen < last,
                    seen + (item.count(b"\n\n") if type(item) is bytes else 1),
                )
                if was_early and seen >= last:
                    await everyone.wait()
                    sizes.append(tracemalloc.get_traced_memory()[0])

        tracemalloc.start()
        await at_once(url, count, read)
        tracemalloc.stop()
        return sizes[0] / count

    (tmp_path / "body").write_bytes(BODY)
    with serving(tmp_path / "body", "--speed", 10) as url:
        ours = benchmark.pedantic(lambda: asyncio.run(held_bytes(sp.aparse)))
        plain = asyncio.run(held_bytes(httpx.Response.aiter_bytes))
    content = len(MESSAGE["content"][0]["text"].encode())
    figure("a stream, beside its content", (ours - plain - content) / 1000, "KB", at_most=20)
