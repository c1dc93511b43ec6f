"""`Chat` against other relays, from socket to socket. `python -m benchmarks.relay` runs one."""

import shutil
from statistics import median

import pytest

from tests.paths import ROOT

from .relay.measuring import TRIAL, WARM_UP, Load, capacity, first_byte_ms, measure, memory_kb
from .relay.processes import RELAYS
from .relay.rig import Rig

pytestmark = [
    pytest.mark.skipif(not (ROOT / "node_modules").is_dir(), reason="needs `npm install`"),
    pytest.mark.skipif(not shutil.which("redis-server"), reason="needs redis-server on PATH"),
]

TARGETS = {
    "typescript": 2,
    "python-sdk": 3.5,
    "python-sdk-aiohttp": None,
    "pydantic-ai": 6,
    "ai-sdk": 6,
}
# Every ratio rests on the first, and the others' are the closest. More would take too long.
THREE_ROUNDS = ["chat", "chat-redis", "typescript"]


@pytest.fixture(scope="module")
def quick(request):
    return request.config.getoption("benchmark_disable")


@pytest.fixture(scope="module")
def rig(quick):
    with Rig(pin=not quick) as rig:
        yield rig


@pytest.fixture(scope="module")
def relays(rig, quick):
    relays = {name: rig.enter_context(rig.relay(name)) for name in RELAYS}
    for relay in () if quick else relays.values():
        measure(rig, relay, WARM_UP)
    return relays


def ratio(one, other):
    return one / other if other else float("nan")  # a trial may be shorter than the clock's tick


@pytest.mark.parametrize("streams", [100, 300])
def test_relays(streams, rig, relays, quick, benchmark, figure):
    load, runs = TRIAL if quick else Load(streams), {name: [] for name in relays}
    order = list(relays) if quick else [*relays, *THREE_ROUNDS, *THREE_ROUNDS]

    def run_all():
        for name in order:
            runs[name].append(measure(rig, relays[name], load))

    benchmark.pedantic(run_all)
    cpu = {name: median(run.cpu_us for run in runs[name]) for name in runs}
    delay = {name: median(run.p99_ms for run in runs[name]) for name in runs}
    for name in runs:
        each = ", ".join(f"{run.cpu_us:.0f}" for run in runs[name])
        figure(f"{name}, a delta", cpu[name], "µs", note=f"({each})")
        figure(f"{name}, p99", delay[name], "ms", note=runs[name][0].circumstances())
    figure("Redis itself, a delta", median(run.redis_cpu_us for run in runs["chat-redis"]), "µs")

    for name, target in TARGETS.items():
        figure(f"{name} over chat", ratio(cpu[name], cpu["chat"]), at_least=target)
    figure("typescript over chat, p99", ratio(delay["typescript"], delay["chat"]), at_least=1)
    figure("chat-redis over chat", ratio(cpu["chat-redis"], cpu["chat"]), at_most=1.5)
    figure("arun-coalesce over arun", ratio(cpu["arun-coalesce"], cpu["arun"]), at_most=1)
    # A stream that waits for its turn shows no delay, so that must not pass for speed.
    at_once = min(run.most_open for run in runs["chat"] + runs["chat-redis"])
    figure("chat, streams at once", at_once, "", at_least=load.streams)


@pytest.mark.parametrize("messages", [2, 400])
@pytest.mark.parametrize("name", ["chat", "chat-redis"])
def test_first_byte(name, messages, rig, relays, quick, benchmark, figure):
    size = (min(messages, 12), 1) if quick else (messages, 11)
    byte, text = benchmark.pedantic(first_byte_ms, (rig, relays[name], *size))
    figure("first byte", byte, "ms")
    figure("first text", text, "ms")


def test_streams_on_one_core(rig, relays, quick, benchmark, figure):
    size = {"most": 6, "steps": 1, "deltas": 5} if quick else {}
    held, figures = benchmark.pedantic(capacity, (rig, relays["chat"]), size)
    figure("streams, p99 under 50 ms", held, "", note=str(figures))


def test_memory_for_each_stream(rig, quick, benchmark, figure):
    load = TRIAL if quick else Load(300)
    figure("resident, a stream", benchmark.pedantic(memory_kb, (rig, "chat", load)), "KB")
