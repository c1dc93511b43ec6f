"""A whole comparison: check first, then time those that are right."""

import os
import platform
import re
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path
from statistics import median

from msgspec import Struct

from .._assembly import response
from . import _checking, _measuring
from ._contestants import Contestant
from ._measuring import Spread
from ._workloads import TIMED_CHUNKINGS, Workload, awkward, by_event

_PACKAGES = ("streamparse-sse", "msgspec", "anthropic", "httpx", "httpx-sse", "orjson")


class Result(Struct, kw_only=True):
    workload: str
    chunking: str
    contestant: str
    fault: str | None = None
    """Why it is wrong, or on a user's file, how it disagrees."""
    ns_per_event: float | None = None
    mb_per_second: float | None = None
    median_latency_us: float | None = None
    p99_latency_us: float | None = None
    peak_bytes: int | None = None
    ratio: Spread | None = None
    """Its time over that of the first contestant that was timed."""


class Report(Struct):
    machine: dict[str, str]
    rounds: int
    awkward: dict[str, dict[str, str | None]]
    """For each awkward stream, what each contestant gets wrong."""
    results: list[Result]


def compare(
    contestants: dict[str, Contestant],
    workloads: list[Workload],
    rounds: int = 5,
    on_progress: Callable[[str], None] = lambda workload: None,
) -> Report:
    streams = awkward()
    checked = {
        s.name: {name: _checking.fault(c, s) for name, c in contestants.items()} for s in streams
    }
    for name in contestants:
        # Raising on a cut stream is to the credit only of one that reads some whole stream.
        if all(checked[s.name][name] for s in streams if s.expected != [None]):
            for faults in checked.values():
                faults[name] = faults[name] or "raises on whole streams too"
    results: list[Result] = []
    for workload in workloads:
        on_progress(workload.name)
        results += _race(contestants, workload, rounds)
    return Report(machine(), rounds, checked, results)


def machine() -> dict[str, str]:
    cpu_info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpu_info.read_text()) if cpu_info.exists() else None
    cpu = model[1] if model else platform.processor()
    about = {
        "system": f"{platform.system()} {platform.machine()}, {cpu}, {os.cpu_count()} cores",
        "python": f"{platform.python_implementation()} {platform.python_version()}",
        "build": "pure Python" if response.__file__.endswith(".py") else "compiled",
    }
    return about | {name: metadata.version(name) for name in _PACKAGES}


def _race(contestants: dict[str, Contestant], workload: Workload, rounds: int) -> Iterator[Result]:
    faults: dict[str, str | None] = {}
    if workload.expected is None:
        bodies, timed = [], contestants
        for number, body in enumerate(workload.bodies, 1):
            differences, readers = _checking.disagreement(contestants, body)
            faults = {
                name: f"on response {number}, {why}" for name, why in differences.items()
            } | faults
            if 2 * len(readers) > len(contestants):  # one that most refuse is no test of speed
                bodies.append(body)
                timed = {name: c for name, c in timed.items() if name in readers}
        workload, timed = Workload(workload.name, bodies), timed if bodies else {}
    else:
        faults = {name: _checking.fault(c, workload) for name, c in contestants.items()}
        timed = {name: c for name, c in contestants.items() if not faults[name]}
    events = sum(len(by_event(body)) for body in workload.bodies)
    size = sum(map(len, workload.bodies))
    for chunking, cut in TIMED_CHUNKINGS.items():
        responses = [cut(body) for body in workload.bodies]
        jobs = {name: _measuring.reading(c, responses) for name, c in timed.items()}
        times = _measuring.interleaved(jobs, rounds)
        for name in contestants:
            result = Result(
                workload=workload.name, chunking=chunking, contestant=name, fault=faults.get(name)
            )
            if name in timed:
                seconds = median(times[name])
                result.ns_per_event, result.mb_per_second = (
                    seconds / events * 1e9,
                    size / seconds / 1e6,
                )
                result.ratio = _measuring.ratio(times[name], times[next(iter(timed))])
                result.peak_bytes = _measuring.peak_bytes(jobs[name])
                if waits := _measuring.latencies(timed[name], responses):
                    result.median_latency_us = median(waits) * 1e6
                    result.p99_latency_us = waits[len(waits) * 99 // 100] * 1e6
            elif result.fault is None:
                result.fault = "raises on this file"
            yield result
