"""`streamparse stats`."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from itertools import islice

import msgspec

from ..recording._reading.reader import Reader
from ..recording._reading.stats import Stats, measure
from ..ui._text import printable
from ._inputs import Inputs
from ._output import write_json

_ROWS_IN_A_TABLE = 200  # a table is laid out whole, so a long log takes many


def stats(arguments: Namespace) -> int:
    inputs = Inputs(arguments.files, shows_progress=not sys.stdout.isatty())
    reader = Reader(timed=True)
    rows = measure(inputs.steps(reader.steps), reader)
    if arguments.json:
        for row in rows:
            write_json(msgspec.json.encode(row) + b"\n")
    else:
        numbered = enumerate(rows, 1)
        while page := list(islice(numbered, _ROWS_IN_A_TABLE)):
            _print_table(page)
    return inputs.status


def _print_table(rows: Iterable[tuple[int, Stats]]) -> None:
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
    for number, row in rows:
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
            row.custom_id or str(number),
            row.stop_reason or "failed",
            *map(_ms, seconds),
            tokens,
        ]
        table.add_row(*[Text(printable(cell)) for cell in [*cells, "\n".join(calls)]])
    Console(width=None if sys.stdout.isatty() else 160).print(table)


def _ms(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds * 1000:,.0f}"
