"""The generated part of the page."""

from itertools import product

from .rows import WORKLOADS, shown

_WORST_FIRST = ["wrong", "unknown", "partial", "right"]
_UNUSED = ("httpx", "httpx-sse", "orjson")


def tables(rows, report, setting):
    about = {k: v for k, v in (report.machine | setting).items() if k not in _UNUSED}
    heats = list(product(WORKLOADS, ("live", "bulk")))
    marks = [
        [row.name, f"{row.points} of {len(report.awkward)}"]
        + [_worst(row, aspect) for aspect in ("content", "liveness", "fields")]
        for row in rows
    ]
    times = [[row.name, *(_time(row, rows[0], heat) for heat in heats)] for row in rows]
    lost = [
        [row.name, case, f"`` {faults[row.name]} ``"]
        for row in rows
        for case, faults in report.awkward.items()
        if faults[row.name]
    ]
    parts = [
        "## Correctness",
        _table(["Library", "Awkward streams", "Content", "Liveness", "Other fields"], marks),
        "## Time for one response",
        _table(["Library", *(f"`{name}`, {chunking}" for name, chunking in heats)], times, "--:"),
        f"The median of {report.rounds} interleaved rounds, and its multiple of the first row. "
        + "; ".join(f"{name}: {value}" for name, value in about.items())
        + ".",
        "## Points lost",
        _table(["Library", "Stream", "What happened"], lost),
    ]
    return "\n\n".join(parts) + "\n"


def _worst(row, aspect):
    marks = [getattr(score, aspect) for score in row.scores]
    mark = min(marks, key=lambda mark: _WORST_FIRST.index(mark.verdict))
    return mark.detail or mark.verdict


def _time(row, first, heat):
    time, base = row.milliseconds.get(heat), first.milliseconds.get(heat)
    return f"{shown(time)} ({time / base:.1f}×)" if time and base else shown(time)


def _table(headings, rows, alignment="---"):
    lines = [headings, ["---"] + [alignment] * (len(headings) - 1), *rows]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines
    )
