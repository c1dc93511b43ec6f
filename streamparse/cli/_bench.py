"""`streamparse bench`."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from itertools import groupby
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import msgspec
from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Column, Table
from rich.text import Text

from .._model.errors import StreamError
from ..bench import Command, Mark, Report, Result, built_in, compare, from_file
from ..bench._chart import chart
from ..bench._workloads import NAMES, named
from ..ui._text import printable
from ._output import complain, write_json


def bench(arguments: Namespace) -> int:
    workloads = []
    for name in dict.fromkeys(arguments.files):
        try:
            workloads.append(from_file(sys.stdin.buffer if name == "-" else name, name))
        except StreamError as error:
            complain(name, str(error))
            return 1
        if not any(b"message_start" in body for body in workloads[-1].bodies):
            complain(name, "holds no message, so there is nothing to compare")
            return 1
    for name in dict.fromkeys(arguments.workload or (() if workloads else NAMES)):
        if name not in NAMES:
            complain(name, f"no such workload; there are {', '.join(NAMES)}")
            return 1
        workloads.append(named(name, arguments.seed))
    contestants: dict[str, Any] = built_in()
    # The peers are here to be compared with. Their failures are not the user's.
    answerable = dict.fromkeys([next(iter(contestants)), *arguments.parser, *arguments.command])
    sys.path.insert(0, "")  # as `python -m` does, so that a module in this folder is found
    for name in arguments.parser:
        try:
            with _printing_to_stderr():
                contestants[name] = resolve_name(name)
            if not callable(contestants[name]):
                raise TypeError("it is no function")
        except (Exception, SystemExit) as error:
            complain(name, f"cannot be loaded as MODULE:FUNCTION: {error}")
            return 1
    contestants |= {line: Command(line) for line in arguments.command}

    # No thread of rich's may run while contestants are timed.
    with (
        _printing_to_stderr(),
        Progress(
            console=Console(stderr=True),
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            disable=not sys.stderr.isatty(),
        ) as bar,
    ):
        task = bar.add_task("Checking", total=len(workloads) + 1)
        report = compare(
            contestants,
            workloads,
            arguments.rounds,
            lambda _: bar.update(task, description="Timing", advance=1, refresh=True),
            timeout=arguments.timeout,
        )
    if arguments.json:
        write_json(msgspec.json.encode(report) + b"\n")
    else:
        _print_report(report, Console(width=None if sys.stdout.isatty() else 120, highlight=False))
    if arguments.chart:
        Path(arguments.chart).write_text(chart(report), encoding="utf-8")
    failed = {name: found for name in answerable if (found := report.failures(name))}
    for name, failures in failed.items():
        where, why = next(iter(failures.items()))
        more = f", and {len(failures) - 1} more" if len(failures) > 1 else ""
        complain(name, f"failed on {where!r}{more}: {why}")
    return 1 if failed else 0


@contextmanager
def _printing_to_stderr() -> Iterator[None]:
    """What a parser prints is no report, whether from Python, an extension or a child process."""
    stdout = os.dup(1)
    try:
        os.dup2(2, 1)
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)


_FIGURES = ("ns per\nevent", "MB/s", "latency µs\nmedian/p99", "peak\nKB", "time ratio\n(range)")
_STYLES = {"right": "green", "partial": "yellow", "wrong": "red", "unknown": "dim"}


def _print_report(report: Report, console: Console) -> None:
    def say(text: str, style: str = "") -> None:
        console.print(Text(printable(text), style), soft_wrap=True)

    say(", ".join(f"{name} {version}" for name, version in report.machine.items()), "dim")
    say("\nAwkward streams", "bold")
    for name in next(iter(report.awkward.values())):
        streams: dict[str, list[str]] = {}
        for stream, faults in report.awkward.items():
            if fault := faults[name]:
                streams.setdefault(fault, []).append(stream)
        points = len(report.awkward) - sum(map(len, streams.values()))
        say(f"{name}: {points} of {len(report.awkward)} right")
        for fault, names in streams.items():
            more = f" and {len(names) - 3} more" if len(names) > 3 else ""
            say(f"    {'; '.join(names[:3])}{more}: {fault}", "red")

    for workload, group in groupby(report.results, lambda result: result.workload):
        results = list(group)
        each = {result.contestant: result for result in results}
        table = _table("content", "other fields", "liveness")
        for name, result in each.items():
            marks = _marks(result).values()
            verdicts = [Text(mark.verdict, _STYLES[mark.verdict]) for mark in marks]
            table.add_row(Text(printable(name)), *verdicts)
        if all(mark.verdict == "right" for r in results for mark in _marks(r).values()):
            say(f"\n{workload}: content, other fields and liveness are right for all", "bold")
        else:
            say(f"\n{workload}", "bold")
            console.print(table)
        for name, result in each.items():
            for aspect, mark in _marks(result).items():
                if mark.verdict in ("wrong", "partial"):
                    say(f"{name}: {aspect}: {mark.detail}", _STYLES[mark.verdict])
            if result.score.breakdown:
                say(f"{name}: {result.score.breakdown}", "red")
            if result.fault and not result.score.failure:
                say(f"{name}: {result.fault}", "yellow")
        for chunking, rows in groupby(results, lambda result: result.chunking):
            table = _table(*_FIGURES)
            for result in rows:
                table.add_row(Text(printable(result.contestant)), *_figures(result))
            say(f"\n{workload}, {chunking} chunks", "bold")
            console.print(table)


def _marks(result: Result) -> dict[str, Mark]:
    score = result.score
    return {"content": score.content, "fields": score.fields, "liveness": score.liveness}


def _table(*headings: str) -> Table:
    columns = [Column(text, justify="right") for text in headings]
    return Table(Column(overflow="fold"), *columns, box=box.SIMPLE_HEAD, show_edge=False)


def _figures(result: Result) -> list[str]:
    if (ratio := result.ratio) is None:
        return ["not ranked"]
    waits = result.median_latency_us, result.p99_latency_us
    form = ".2f" if ratio.median < 1 else ".1f"
    return [
        f"{result.ns_per_event:,.0f}",
        f"{result.mb_per_second:,.1f}",
        "/".join("-" if wait is None else f"{wait:,.1f}" for wait in waits),
        "-" if result.peak_bytes is None else f"{result.peak_bytes / 1000:,.0f}",
        f"{ratio.median:{form}} ({ratio.lowest:{form}}-{ratio.highest:{form}})",
    ]
