"""Time, latency and memory."""

import gc
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import median
from time import perf_counter

from msgspec import Struct

Job = Callable[[], object]
Timer = Callable[[int], float]
"""Does a job so many times, and gives the seconds for one."""


class Spread(Struct, frozen=True):
    """A ratio over the rounds."""

    median: float
    lowest: float
    highest: float


def in_turns(
    timers: dict[str, Timer], rounds: int, sample_seconds: float = 0.02
) -> dict[str, list[float]]:
    """Taking turns spreads noise over them all."""
    repeats = {name: max(round(sample_seconds / timer(1)), 1) for name, timer in timers.items()}
    times: dict[str, list[float]] = {name: [] for name in timers}
    for number in range(rounds):
        for name in list(timers)[:: -1 if number % 2 else 1]:
            times[name].append(timers[name](repeats[name]))
    return times


def ratio(times: list[float], baseline: list[float]) -> Spread:
    """Round by round."""
    ratios = [time / base for time, base in zip(times, baseline, strict=True)]
    return Spread(median(ratios), min(ratios), max(ratios))


class Stopwatch:
    """For each event, the seconds since the contestant was handed its latest chunk."""

    def __init__(self) -> None:
        self.waits: list[float] = []
        self._handed_at = perf_counter()

    def stamped(self, chunks: list[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._handed_at = perf_counter()
            yield chunk

    def note(self, event: object) -> None:
        self.waits.append(perf_counter() - self._handed_at)


def peak_bytes(job: Job) -> int:
    """As `tracemalloc` sees it, so without what an extension takes from `malloc` itself."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@contextmanager
def settled_heap() -> Iterator[None]:
    """A full collection of all that the SDKs import takes as long as several samples, and would
    land on whoever happens to run."""
    gc.collect()
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def collect_garbage() -> None:
    gc.collect(1)  # so that no job pays for another's


ignore = id  # the cheapest call there is
