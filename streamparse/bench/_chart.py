"""A report as an SVG bar chart: how many times as long as the first contestant each one takes."""

from itertools import groupby

from ..ui._svg import bar, label, picture
from ._report import Report

_COLOURS = ("#0072b2", "#d55e00", "#e69f00", "#009e73", "#cc79a7", "#56b4e9")
_LEFT, _PANEL, _BAR, _ROOM_FOR_LABEL = 130, 360, 14, 70


def chart(report: Report) -> str:
    names = list(dict.fromkeys(result.contestant for result in report.results))
    colours = {name: _COLOURS[number % len(_COLOURS)] for number, name in enumerate(names)}
    longest = max((result.ratio.median for result in report.results if result.ratio), default=1)
    shapes = [
        label(10, 22, "Time taken, as a multiple of the first ranked (shorter is better)", "bold")
    ]
    x, top = 10.0, 35
    for name in names:
        room = 40 + 7 * len(name[-60:])
        if x + room > _LEFT + 2 * _PANEL:
            x, top = 10, top + 18
        shapes += [bar(x, top, 12, colours[name]), label(x + 17, top + 10, name[-60:])]
        x += room
    shapes += [
        label(_LEFT, top + 37, "one event per chunk", "bold"),
        label(_LEFT + _PANEL, top + 37, "64 KiB chunks", "bold"),
    ]
    top += 47
    for workload, results in groupby(report.results, key=lambda result: result.workload):
        shapes.append(label(10, top + 11, workload[-17:]))
        for result in results:
            x = _LEFT + _PANEL * (result.chunking == "bulk")
            y = top + _BAR * names.index(result.contestant)
            width = (
                result.ratio.median / longest * (_PANEL - _ROOM_FOR_LABEL) if result.ratio else 0
            )
            figure = (
                f"{result.ratio.median:.{1 + (result.ratio.median < 1)}f}×"
                if result.ratio
                else "not ranked"
            )
            shapes += [
                bar(x, y, width, colours[result.contestant]),
                label(x + width + 4, y + 10, figure),
            ]
        top += _BAR * len(names) + 12
    return picture(_LEFT + 2 * _PANEL, top, shapes)
