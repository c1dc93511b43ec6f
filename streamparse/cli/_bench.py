"""`streamparse bench`."""

import sys
from argparse import Namespace
from itertools import groupby
from pathlib import Path
from pkgutil import resolve_name

import msgspec
from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Column, Table
from rich.text import Text

from .._model.errors import StreamError
from ..bench import Report, Result, built_in, compare, from_file, synthetic
from ..bench._chart import chart
from ..ui._text import printable
from ._output import complain, write_json


def bench(arguments: Namespace) -> int:
    workloads = []
    for name in arguments.files:
        try:
            workloads.append(from_file(sys.stdin.buffer if name == "-" else name, name))
        except StreamError as error:
            complain(name, str(error))
            return 1
    if arguments.workload or not workloads:
        known = {workload.name: workload for workload in synthetic(arguments.seed)}
        if unknown := set(arguments.workload or ()) - known.keys():
            complain(min(unknown), f"no such workload; there are {', '.join(known)}")
            return 1
        workloads += [known[name] for name in arguments.workload or known]
    contestants = built_in()
    sys.path.insert(0, "")  # as `python -m` does, so that a module in this folder is found
    for name in arguments.parser:
        try:
            contestants[name] = resolve_name(name)
            if not callable(contestants[name]):
                raise TypeError("it is no function")
        except Exception as error:
            complain(name, f"cannot be loaded as MODULE:FUNCTION: {error}")
            return 1

    # No thread of rich's may run while contestants are timed.
    with Progress(
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
        disable=not sys.stderr.isatty(),
    ) as bar:
        task = bar.add_task("Checking", total=len(workloads) + 1)
        report = compare(
            contestants,
            workloads,
            arguments.rounds,
            lambda _: bar.update(task, description="Timing", advance=1, refresh=True),
        )
    if arguments.json:
        write_json(msgspec.json.encode(report) + b"\n")
    else:
        _print_report(report, Console(width=None if sys.stdout.isatty() else 120, highlight=False))
    if arguments.chart:
        Path(arguments.chart).write_text(chart(report), encoding="utf-8")
    return 0


def _print_report(report: Report, console: Console) -> None:
    def say(text: str, style: str = "") -> None:
        console.print(Text(printable(text), style))

    say(", ".join(f"{name} {version}" for name, version in report.machine.items()), "dim")
    say("\nAwkward streams", "bold")
    for name in next(iter(report.awkward.values())):
        faults = {stream: found[name] for stream, found in report.awkward.items() if found[name]}
        say(f"{name}: {len(report.awkward) - len(faults)} of {len(report.awkward)} right")
        for stream, fault in faults.items():
            say(f"    {stream}: {fault}", "red")
    headings = (
        "ns per\nevent",
        "MB/s",
        "latency µs\nmedian/p99",
        "peak\nKB",
        "time ratio\n(range)",
    )
    for (workload, chunking), group in groupby(report.results, lambda r: (r.workload, r.chunking)):
        results = list(group)
        table = Table(
            "",
            *[Column(text, justify="right") for text in headings],
            box=box.SIMPLE_HEAD,
            show_edge=False,
        )
        for result in results:
            table.add_row(Text(printable(result.contestant)), *_figures(result))
        say(f"\n{workload}, {chunking} chunks", "bold")
        console.print(table)
        for result in results:
            if result.fault:
                say(f"{result.contestant}: {result.fault}", "red")


def _figures(result: Result) -> list[str]:
    if (ratio := result.ratio) is None:
        return ["not ranked"]
    waits = result.median_latency_us, result.p99_latency_us
    return [
        f"{result.ns_per_event:,.0f}",
        f"{result.mb_per_second:,.1f}",
        "/".join("-" if wait is None else f"{wait:,.1f}" for wait in waits),
        f"{(result.peak_bytes or 0) / 1000:,.0f}",
        f"{ratio.median:.1f} ({ratio.lowest:.1f}-{ratio.highest:.1f})",
    ]
