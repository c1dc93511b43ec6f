"""A timeline as an SVG picture."""

import math
from collections.abc import Iterator
from textwrap import wrap

from ..recording._reading.timeline import Activity, Lane, Timeline
from ..ui._svg import bar, label, picture

_LOOKS: dict[Activity, tuple[str, str]] = {
    "wait": ("waiting", "#cfd4da"),
    "thinking": ("thinking", "#cc79a7"),
    "text": ("text", "#0072b2"),
    "input": ("writing a call", "#e69f00"),
    "call": ("call running", "#009e73"),
    "unanswered": ("call with no result", "#c5e8dd"),
}
_FAILURE = "#d01c1c"
_LEFT, _PLOT, _RIGHT, _TOP, _ROW, _BAR = 180, 620, 200, 84, 22, 14
_NAME_LENGTH, _LINE_LENGTH = 22, 120


def chart(timeline: Timeline) -> str:
    scale, top, lanes = _PLOT / timeline.end, _TOP, list[str]()
    for lane in timeline.lanes:
        lanes += _lane(lane, top, scale)
        top += _ROW
        if lane.has_failed and not lane.is_call:
            for line in wrap(lane.outcome, _LINE_LENGTH, max_lines=4):
                lanes.append(f'<g fill="{_FAILURE}">{label(_LEFT, top + 9, line)}</g>')
                top += _ROW - 4
    title = f"{_duration(timeline.end)} in all"
    if timeline.untimed:
        title += f"; {timeline.untimed} response(s) with no times are left out"
    shapes = [label(10, 22, title, "bold"), *_legend(), *_axis(timeline.end, scale, top), *lanes]
    return picture(_LEFT + _PLOT + _RIGHT, top + 10, shapes)


def _legend() -> Iterator[str]:
    x = 10.0
    for name, colour in (*_LOOKS.values(), ("failure", _FAILURE)):
        yield from (bar(x, 35, 12, colour), label(x + 17, 45, name))
        x += 40 + 6.5 * len(name)


def _axis(end: float, scale: float, bottom: int) -> Iterator[str]:
    unit = 10 ** math.floor(math.log10(end / 10))
    step = next(unit * times for times in (1, 2, 5, 10, 20) if unit * times * 10 >= end)
    for tick in range(int(end / step) + 1):
        x = _LEFT + tick * step * scale
        yield bar(x, _TOP - 20, 1, "#e6e6e6", bottom - _TOP + 20)
        yield label(x + 4, _TOP - 10, f"{tick * step:g} s")


def _lane(lane: Lane, y: int, scale: float) -> Iterator[str]:
    name, whole = _clipped(lane.name), lane.spans[0]
    yield label(24, y + 11, name) if lane.is_call else label(10, y + 11, name, "bold")
    for span in lane.spans:
        (activity, colour), seconds = _LOOKS[span.activity], span.end - span.start
        hint = f"{lane.name}: {activity if span is not whole else 'in all'}, {_duration(seconds)}"
        yield bar(_LEFT + span.start * scale, y, max(seconds * scale, 2), colour, _BAR, hint)
    x = _LEFT + whole.end * scale
    if lane.has_failed:
        yield bar(x, y - 2, 4, _FAILURE, _BAR + 4, lane.outcome)
    outcome = "failed" if lane.has_failed and not lane.is_call else _clipped(lane.outcome)
    yield label(x + 8, y + 11, f"{_duration(whole.end - whole.start)} {outcome}".strip())


def _clipped(text: str) -> str:
    return text if len(text) <= _NAME_LENGTH else f"{text[: _NAME_LENGTH - 1]}…"


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:,.1f} s"
