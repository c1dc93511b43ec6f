"""Time, latency and memory."""

import gc
import tracemalloc
from collections.abc import Callable, Iterator
from statistics import median
from time import perf_counter

from msgspec import Struct

from ._contestants import Contestant

Job = Callable[[], object]


class Spread(Struct, frozen=True):
    median: float
    lowest: float
    highest: float


def interleaved(
    jobs: dict[str, Job], rounds: int, sample_seconds: float = 0.02
) -> dict[str, list[float]]:
    """Seconds for one run of each job, in each round. Taking turns spreads noise over them all."""
    repeats = {name: max(round(sample_seconds / _seconds(job, 1)), 1) for name, job in jobs.items()}
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for number in range(rounds):
        for name in list(jobs)[:: -1 if number % 2 else 1]:
            times[name].append(_seconds(jobs[name], repeats[name]))
    return times


def ratio(times: list[float], baseline: list[float]) -> Spread:
    """Round by round."""
    ratios = [time / base for time, base in zip(times, baseline, strict=True)]
    return Spread(median(ratios), min(ratios), max(ratios))


def reading(contestant: Contestant, responses: list[list[bytes]]) -> Job:
    def read() -> None:
        for chunks in responses:
            contestant(chunks, _ignore)

    return read


def latencies(contestant: Contestant, responses: list[list[bytes]]) -> list[float]:
    """For each event, the seconds since the contestant was handed its latest chunk. Sorted."""
    handed_at, waits = 0.0, list[float]()

    def stamped(chunks: list[bytes]) -> Iterator[bytes]:
        nonlocal handed_at
        for chunk in chunks:
            handed_at = perf_counter()
            yield chunk

    def note(event: object) -> None:
        waits.append(perf_counter() - handed_at)

    for chunks in responses:
        handed_at = perf_counter()
        contestant(stamped(chunks), note)
    return sorted(waits)


def peak_bytes(job: Job) -> int:
    """As `tracemalloc` sees it, so without what an extension takes from `malloc` itself."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _seconds(job: Job, repeats: int) -> float:
    gc.collect(1)  # so that no job pays for another's garbage
    began = perf_counter()
    for _ in range(repeats):
        job()
    return (perf_counter() - began) / repeats


_ignore = id  # the cheapest call there is
