"""`streamparse stats`."""

import sys
from argparse import Namespace
from itertools import islice
from pathlib import Path

import msgspec

from ..recording._reading.reader import Reader
from ..recording._reading.stats import Stats, measure
from ..recording._reading.timeline import Timeline
from ..ui._text import printable
from ._chart import chart
from ._inputs import Inputs, is_one_of
from ._output import complain, write_json

_SHORTEST_TIMELINE = 1e-6
_ROWS_IN_A_TABLE = 200  # a table is laid out whole, so a long log takes many


def stats(arguments: Namespace) -> int:
    inputs = Inputs(arguments.files, shows_progress=not sys.stdout.isatty())
    reader, timeline = Reader(timed=True), Timeline()
    steps = inputs.steps(reader.steps)
    rows = measure(timeline.watch(steps) if arguments.chart else steps, reader)
    if arguments.chart:  # first, so that it is drawn even if the table's reader leaves early
        rows = iter(list(rows))
        inputs.status |= _draw(timeline, Path(arguments.chart), arguments.files)
    if arguments.json:
        for row in rows:
            write_json(msgspec.json.encode(row) + b"\n")
    else:
        while page := list(islice(rows, _ROWS_IN_A_TABLE)):
            _print_table(page)
    return inputs.status


def _draw(timeline: Timeline, out: Path, names: list[str]) -> int:
    if is_one_of(out, names):
        why = "this is one of the files to read"
    elif timeline.end < _SHORTEST_TIMELINE or not timeline.lanes:
        why = "the input has no times, which a recording made with `record` would have"
    else:
        out.write_text(chart(timeline), encoding="utf-8")
        return 0
    complain(str(out), f"no chart was drawn: {why}")
    return 1


def _print_table(rows: list[Stats]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    times = ["first\nbyte", "first\nthinking", "first\ntext", "median\ngap", "longest\ngap"]
    figures = [Column(name, justify="right", no_wrap=True) for name in [*times, "tokens\nin/out"]]
    words = [Column(name, overflow="fold") for name in ("#", "stop", "calls")]
    table = Table(
        *words[:2],
        *figures,
        words[2],
        box=box.SIMPLE_HEAD,
        caption="times in ms",
        pad_edge=False,
        collapse_padding=True,
    )
    for row in rows:
        seconds = [
            row.first_byte,
            row.first_thinking,
            row.first_text,
            row.median_gap,
            row.longest_gap,
        ]
        tokens = "/".join(str(row.usage.get(f"{way}_tokens", "-")) for way in ("input", "output"))
        calls = [f"{call.name} {_ms(call.seconds)}" for call in row.finished_calls]
        calls += [f"open: {', '.join(row.open_calls)}"] if row.open_calls else []
        cells = [
            " ".join(filter(None, [str(row.number or "-"), row.custom_id])),
            "failed" if row.error else row.stop_reason or "-",
            *map(_ms, seconds),
            tokens,
        ]
        table.add_row(*[Text(printable(cell)) for cell in [*cells, "\n".join(calls)]])
    Console(width=None if sys.stdout.isatty() else 160).print(table)
    for row in rows:
        if row.error:
            what = f"response {row.number}" if row.number else "the file"
            request = f" (request id {row.request_id})" if row.request_id else ""
            print(printable(f"{what} failed{request}: {' '.join(row.error.split())}"))


def _ms(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds * 1000:,.0f}"
