"""The scoreboard's chart: points, then times."""

from streamparse.ui._svg import bar, label, picture

from .rows import WORKLOADS, shown

_OURS, _THEIRS = "#0072b2", "#9aa5ad"
_LEFT, _TOP, _PANEL, _LONGEST_BAR, _LINE = 205, 58, 235, 155, 26


def chart(rows, cases):
    points = [(row.points, f"{row.points} of {cases}") for row in rows]
    panels = [("Awkward streams", "points: longer is better", points)]
    for workload, title in WORKLOADS.items():
        times = [row.milliseconds.get((workload, "live")) for row in rows]
        panels.append((title, "time, live: shorter is better", [(t or 0, shown(t)) for t in times]))
    shapes = [label(10, _TOP + _LINE * n + 13, row.name) for n, row in enumerate(rows)]
    for number, (title, unit, bars) in enumerate(panels):
        x, most = _LEFT + _PANEL * number, max(value for value, _ in bars) or 1
        shapes += [label(x, 24, title, "bold"), label(x, 42, unit)]
        for n, (row, (value, text)) in enumerate(zip(rows, bars, strict=True)):
            y, width = _TOP + _LINE * n, value / most * _LONGEST_BAR
            colour = _OURS if row.name.startswith("streamparse") else _THEIRS
            shapes += [bar(x, y, width, colour, 18), label(x + width + 5, y + 13, text)]
    return picture(_LEFT + _PANEL * len(panels), _TOP + _LINE * len(rows) + 8, shapes)
