"""A whole comparison: check first, then time those that are right."""

import math
import os
import platform
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from importlib import metadata
from pathlib import Path
from statistics import median

from msgspec.structs import replace

from .._assembly import response
from . import _awkward, _checking, _measuring, _suite
from ._agreement import Agreement
from ._command import Command, CommandRunner
from ._contestants import AsyncContestant, Contestant
from ._function import FunctionRunner
from ._report import Report, Result, Score
from ._runner import TIMEOUT, Breakdown, Responses, Runner
from ._workloads import TIMED_CHUNKINGS, Workload, by_event

_PACKAGES = ("streamparse-sse", "msgspec", "anthropic", "httpx", "httpx-sse", "orjson")


def compare(
    contestants: Mapping[str, Contestant | AsyncContestant | Command],
    workloads: Iterable[Workload],
    rounds: int = 5,
    on_progress: Callable[[str], None] = lambda workload: None,
    *,
    timeout: float = TIMEOUT,
    profile: bool = True,
) -> Report:
    """Check the contestants on the awkward streams, then check and time them on each workload.

    From async code or a notebook, call this in a thread. :doc:`/reference/bench-scoring` has the
    rules.

    Args:
        contestants: The parsers, by name. Times are given as ratios to the first that is ranked.
            `built_in` gives streamparse and its peers.
        workloads: What they read, from `synthetic` or `from_file`.
        rounds: How many times each is timed, in turn with the others.
        on_progress: Called with each workload's name as it begins.
        timeout: The seconds after which a contestant counts as hung. It gets as many again for
            each megabyte or hundred responses.
        profile: Whether to measure latency and memory too, which doubles the time.

    Example::

        report = compare({**built_in(), "mine": my_parser}, synthetic())
        assert not report.failures("mine")
    """
    with ExitStack() as stack:
        runners = {
            name: stack.enter_context(closing(_runner(contestant, timeout)))
            for name, contestant in contestants.items()
        }
        cases = _awkward.cases()
        faults = {name: _suite.faults(runner, cases) for name, runner in runners.items()}
        stack.enter_context(_measuring.settled_heap())
        results: list[Result] = []
        for workload in workloads:
            on_progress(workload.name)
            results += _race(runners, workload, rounds, profile)
    awkward = {case: {name: faults[name][case] for name in runners} for case in cases}
    return Report(machine(), rounds, awkward, results)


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


def _runner(contestant: Contestant | AsyncContestant | Command, timeout: float) -> Runner:
    if isinstance(contestant, Command):
        return CommandRunner(contestant, timeout)
    return FunctionRunner(contestant, timeout)


def _race(
    runners: dict[str, Runner], workload: Workload, rounds: int, profile: bool
) -> list[Result]:
    remarks: dict[str, str] = {}
    if workload.expected is None:
        found = Agreement(runners, workload)
        scores, bodies, readers = found.scores, found.bodies, found.readers
        remarks = {name: "raises on this file" for name in runners if name not in readers}
        if not bodies:
            remarks = dict.fromkeys(runners, "most contestants raise on all of this file")
        remarks |= found.remarks
    else:
        scores = {name: _checking.score(runner, workload) for name, runner in runners.items()}
        pairs = zip(workload.bodies, workload.expected, strict=True)
        bodies, readers = [body for body, message in pairs if message], set(runners)
    ranked = {n: r for n, r in runners.items() if bodies and n in readers and _is_ranked(scores[n])}

    results: list[Result] = []
    for chunking, cut in TIMED_CHUNKINGS.items():
        heat = _Heat(ranked, [cut(body) for body in bodies], rounds, profile)
        for name, why in heat.breakdowns.items():
            scores[name] = replace(scores[name], breakdown=f"while timed, {why}")
            del ranked[name]
        for name, score in scores.items():
            result = Result(workload=workload.name, chunking=chunking, contestant=name, score=score)
            results.append(heat.filled(result) if name in ranked else result)
    for result in results:
        result.score = scores[result.contestant]
        result.fault = result.score.failure or remarks.get(result.contestant)
    return results


def _is_ranked(score: Score) -> bool:
    return score.content.verdict != "wrong" and score.liveness.verdict == "right"


class _Heat:
    """The figures for one workload, cut one way."""

    def __init__(
        self, runners: dict[str, Runner], responses: Responses, rounds: int, profile: bool
    ) -> None:
        self.breakdowns: dict[str, Breakdown] = {}
        self._responses = responses
        self._profiles: dict[str, tuple[list[float], int | None]] = {}
        timers = {}
        for name, runner in runners.items():
            try:
                timers[name] = self._forgiving(name, runner.timer(responses))
                self._profiles[name] = runner.profile(responses) if profile else ([], None)
            except Breakdown as breakdown:
                self.breakdowns[name] = breakdown
        times = _measuring.in_turns(timers, rounds)
        self._times = {name: each for name, each in times.items() if name not in self.breakdowns}

    def filled(self, result: Result) -> Result:
        times, bodies = self._times[result.contestant], list(map(b"".join, self._responses))
        result.ns_per_event = median(times) / sum(len(by_event(body)) for body in bodies) * 1e9
        result.mb_per_second = sum(map(len, bodies)) / median(times) / 1e6
        result.ratio = _measuring.ratio(times, next(iter(self._times.values())))
        waits, result.peak_bytes = self._profiles[result.contestant]
        if waits:
            result.median_latency_us = median(waits) * 1e6
            result.p99_latency_us = waits[len(waits) * 99 // 100] * 1e6
        return result

    def _forgiving(self, name: str, timer: _measuring.Timer) -> _measuring.Timer:
        """One contestant's breakdown does not end the others' rounds."""

        def timed(repeats: int) -> float:
            try:
                return math.inf if name in self.breakdowns else timer(repeats)
            except Breakdown as breakdown:
                self.breakdowns[name] = breakdown
                return math.inf

        return timed
