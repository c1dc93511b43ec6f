"""A report as an SVG bar chart: how many times as long as the first contestant each one takes."""

from html import escape
from itertools import groupby

from ..ui._text import printable
from ._race import Report

_COLOURS = ("#0072b2", "#d55e00", "#e69f00", "#009e73", "#cc79a7", "#56b4e9")
_LEFT, _PANEL, _BAR, _ROOM_FOR_LABEL = 130, 360, 14, 70


def chart(report: Report) -> str:
    names = list(dict.fromkeys(result.contestant for result in report.results))
    colours = {name: _COLOURS[number % len(_COLOURS)] for number, name in enumerate(names)}
    longest = max((result.ratio.median for result in report.results if result.ratio), default=1)
    shapes = [
        _text(10, 22, "Time taken, as a multiple of the first ranked (shorter is better)", "bold")
    ]
    x = 10.0
    for name in names:
        shapes += [_bar(x, 35, 12, colours[name]), _text(x + 17, 45, name)]
        x += 40 + 7 * len(name)
    shapes += [
        _text(_LEFT, 72, "one event per chunk", "bold"),
        _text(_LEFT + _PANEL, 72, "64 KiB chunks", "bold"),
    ]
    top = 82
    for workload, results in groupby(report.results, key=lambda result: result.workload):
        shapes.append(_text(10, top + 11, workload[-17:]))
        for result in results:
            x = _LEFT + _PANEL * (result.chunking == "bulk")
            y = top + _BAR * names.index(result.contestant)
            width = (
                result.ratio.median / longest * (_PANEL - _ROOM_FOR_LABEL) if result.ratio else 0
            )
            label = f"{result.ratio.median:.1f}×" if result.ratio else "not ranked"
            shapes += [
                _bar(x, y, width, colours[result.contestant]),
                _text(x + width + 4, y + 10, label),
            ]
        top += _BAR * len(names) + 12
    size = f'width="{_LEFT + 2 * _PANEL}" height="{top}"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([opening, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])


def _bar(x: float, y: float, width: float, colour: str) -> str:
    return (
        f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="{_BAR - 2}" fill="{colour}"/>'
    )


def _text(x: float, y: float, text: str, weight: str = "normal") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" font-weight="{weight}">{escape(printable(text))}</text>'
