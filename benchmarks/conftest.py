"""Each benchmark holds figures against their targets, and all are listed at the end.

With `--benchmark-disable`, the first case of each benchmark runs once, and no target is checked.
"""

import compileall
from functools import partial
from statistics import median
from time import perf_counter

import pytest

import streamparse
from streamparse.bench._measuring import collect_garbage, in_turns, ratio
from streamparse.bench._race import machine

LINES = []


def pytest_collection_modifyitems(config, items):
    if config.getoption("benchmark_disable"):
        first = {}
        for item in items:
            first.setdefault(item.function, item)
        items[:] = first.values()


@pytest.fixture(scope="session", autouse=True)
def bytecode():
    """As pip does when it installs, so that start-up times are those that users see."""
    compileall.compile_dir(streamparse.__path__[0], quiet=1)


@pytest.fixture
def figure(request, benchmark):
    misses = []

    def report(name, value, unit="x", at_least=None, at_most=None, note=""):
        missed = (at_least is not None and value < at_least) or (
            at_most is not None and value > at_most
        )
        target = f"at least {at_least}" if at_least else f"at most {at_most}" if at_most else ""
        measured = f"{request.node.name:<46} {name:<30} {value:>9,.2f} {unit:<4}"
        LINES.append(f"{measured} {target:<13} {'MISSED ' * missed}{note}")
        benchmark.extra_info[name] = value
        misses.extend([name] * missed)

    yield report
    assert benchmark.disabled or not misses, f"missed: {misses}"


def seconds_of(job, repeats):
    collect_garbage()
    began = perf_counter()
    for _ in range(repeats):
        job()
    return (perf_counter() - began) / repeats


@pytest.fixture
def race(benchmark, figure):
    """Time our job and its peers in interleaved rounds. A peer is a job and how many times as
    long it should take."""

    def run(ours, peers, events=0, rounds=11):
        benchmark.pedantic(ours, rounds=5, warmup_rounds=1)
        jobs = {"ours": ours} | {name: job for name, (job, _) in peers.items()}
        times = in_turns(
            {name: partial(seconds_of, job) for name, job in jobs.items()},
            1 if benchmark.disabled else rounds,
            0.05,
        )
        if events:
            figure("ours, per event", median(times["ours"]) / events * 1e9, "ns")
        for name, (_, target) in peers.items():
            spread = ratio(times[name], times["ours"])
            figure(
                name,
                spread.median,
                at_least=target,
                note=f"({spread.lowest:.2f}-{spread.highest:.2f})",
            )
        return {name: median(seconds) for name, seconds in times.items()}

    return run


def pytest_terminal_summary(terminalreporter, config):
    if LINES and not config.getoption("benchmark_disable"):
        terminalreporter.section("figures")
        for line in [str(machine()), *LINES]:
            terminalreporter.line(line)
