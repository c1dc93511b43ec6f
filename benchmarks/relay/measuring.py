"""The measurements. Each raises `BrokenStreamError` unless every stream's text arrives whole."""

import asyncio
import gc
from dataclasses import dataclass
from random import Random
from statistics import median
from time import perf_counter, process_time, sleep

from .processes import cpu_seconds

MOST_DELAY_MS = 50
MOST_STREAMS = 1600  # five bisections find the answer to within 50


@dataclass(frozen=True)
class Load:
    streams: int
    deltas: int = 200
    gap: float = 0.025
    stagger: float = 1.0


WARM_UP = Load(50, gap=0.005, stagger=0.25)  # 10,000 deltas, for Node's compiler
TRIAL = Load(3, deltas=5, gap=0.01, stagger=0.01)


@dataclass(frozen=True)
class Figures:
    cpu_us: float  # for each delta
    redis_cpu_us: float
    median_ms: float
    p99_ms: float
    busy: float  # near 1, the relay lags and reads many deltas at once, which makes each cheaper
    rig_busy: float  # near 1, the delay is the rig's own
    most_open: int  # fewer than asked for, if requests had to queue
    grown_kb: float  # resident memory, by the time that the first stream ended

    def __str__(self):
        redis = f" (+{self.redis_cpu_us:.1f} in Redis)" if self.redis_cpu_us else ""
        return (
            f"{self.cpu_us:.1f} µs a delta{redis}; delay {self.median_ms:.1f} ms, "
            f"p99 {self.p99_ms:.1f} ms; {self.circumstances()}"
        )

    def circumstances(self):
        return f"{self.most_open} at once, relay {self.busy:.0%} busy, rig {self.rig_busy:.0%}"


def measure(rig, relay, load):
    def used():
        return cpu_seconds(relay.process), cpu_seconds(relay.redis), process_time(), perf_counter()

    async def stream(start):
        await asyncio.sleep(start)
        exchange = await rig.tab(relay).ask(load.deltas, load.gap)
        if len(resident) == 1:
            resident.append(relay.process.memory_info().rss)
        return exchange

    async def streams():
        random = Random(0)  # even steps would make the streams' deltas come in bunches
        starts = [random.uniform(0, load.stagger) for _ in range(load.streams)]
        exchanges = await asyncio.gather(*map(stream, starts))
        await asyncio.sleep(0.1)  # what a relay stores after its last byte counts too
        return exchanges

    rig.upstream.most_open = 0
    resident = [relay.process.memory_info().rss]
    gc.disable()  # the rig's pauses would count as the relay's delay
    try:
        before, exchanges, after = used(), rig.run(streams()), used()
    finally:
        gc.enable()
    cpu, redis_cpu, rig_cpu, wall = (end - start for start, end in zip(before, after, strict=True))
    delays = sorted(delay for exchange in exchanges for delay in exchange.delays())
    return Figures(
        cpu_us=cpu / len(delays) * 1e6,
        redis_cpu_us=redis_cpu / len(delays) * 1e6,
        median_ms=median(delays) * 1000,
        p99_ms=delays[len(delays) * 99 // 100] * 1000,
        busy=cpu / wall,
        rig_busy=rig_cpu / wall,
        most_open=rig.upstream.most_open,
        grown_kb=(resident[1] - resident[0]) / 1000,
    )


def capacity(rig, relay, most=MOST_STREAMS, steps=5, deltas=200):
    """The most streams that were open at once within the delay, by bisection, and their figures."""
    held, too_many, best = 0, most, None
    for _ in range(steps):
        streams = (held + too_many) // 2
        # All are open for half of a stream's time, and their starts do not swamp the deltas.
        figures = measure(rig, relay, Load(streams, deltas, stagger=deltas * Load.gap / 2))
        if figures.p99_ms < MOST_DELAY_MS and figures.most_open == streams:
            held, best = streams, figures
        else:
            too_many = streams
    return held, best


def memory_kb(rig, name, load):
    """For each stream. It takes a new process, since an old one reuses what it has freed."""
    with rig.relay(name) as relay:
        measure(rig, relay, TRIAL)
        return measure(rig, relay, load).grown_kb / load.streams


def first_byte_ms(rig, relay, messages, rounds=11):
    """From a request's write to its response's first byte, and to its first text."""

    def turn(tab, deltas, gap):
        exchange = rig.run(tab.ask(deltas, gap))
        tab.keep(exchange)
        return exchange

    def chat_of(length):
        tab = rig.tab(relay)
        while len(tab.messages) < length:
            turn(tab, 50, 0)
        return tab

    # A long chat is slow to make, so its rounds are successive turns around that length.
    is_long = messages > 10 * rounds
    tabs = (
        [chat_of(messages - rounds)] * rounds
        if is_long
        else [chat_of(messages) for _ in range(rounds)]
    )
    exchanges = []
    for tab in tabs:
        sleep(0.05)  # the last turn has been stored
        exchanges.append(turn(tab, 3, Load.gap))
    return (
        median(exchange.first_byte for exchange in exchanges) * 1000,
        median(exchange.first_text() for exchange in exchanges) * 1000,
    )
