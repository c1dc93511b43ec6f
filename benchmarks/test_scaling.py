"""Ten times the input takes about ten times the time and the memory."""

import gc
import os
import tracemalloc
from contextlib import redirect_stdout

import pytest

import streamparse as sp
from streamparse.bench._measuring import peak_bytes
from streamparse.cli import main
from tests import wire as w
from tests.package import test_linear

from .inputs import long_stream

CITE = w.delta(0, "citations_delta", citation={"cited_text": "x"})
SHAPES = {
    "bytes": lambda n: [long_stream(scale=n)],
    "blocks": lambda n: [w.reply(*[w.text(i, "a") for i in range(1000 * n)])],
    "citations": lambda n: [w.reply(w.text(0)[0], [CITE] * 1000 * n, w.stop(0))],
    "open calls": lambda n: [
        w.reply(w.server_call(0, f"s{i}"), reason="pause_turn") for i in range(500 * n)
    ],
    "parallel calls": lambda n: [
        w.reply(*[w.call(i, f"t{i}") for i in range(500 * n)], reason="tool_use")
    ],
    "responses": lambda n: [w.reply(w.call(0, f"t{i}"), reason="tool_use") for i in range(500 * n)],
}


@pytest.fixture(autouse=True)
def without_pytests_heap():
    """Else a full collection, which only a large input sets off, walks all of it."""
    gc.freeze()
    yield
    gc.unfreeze()


def play(bodies, parser):
    for body in bodies:
        for event in sp.parse(body, parser):
            if type(event) is sp.CallReady and event.call.kind == "client":
                parser.add_result(event.call.id, "ok")


@pytest.mark.parametrize(
    "make", [sp.Parser, lambda: sp.Conversation({})], ids=["Parser", "Conversation"]
)
@pytest.mark.parametrize("shape", SHAPES)
def test_ten_times(shape, make, race, figure):
    small, large = [lambda bodies=SHAPES[shape](n): play(bodies, make()) for n in (1, 10)]  # noqa: B008
    times = race(small, {"time": (large, None)}, rounds=3)
    figure("time, against linear", times["time"] / times["ours"] / 10, at_most=1.6)
    figure("memory, against linear", peak_bytes(large) / peak_bytes(small) / 10, at_most=1.6)


@pytest.mark.parametrize("command", ["events --fields", "view"])
@pytest.mark.parametrize("how", ["one delta", "fragments"])
@pytest.mark.parametrize("shape", test_linear.SHAPES)
def test_tool_input(shape, how, command, race, figure, tmp_path):
    def job(name, text):
        (tmp_path / name).write_bytes(test_linear.arriving(text, how))

        def run():
            with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
                main([*command.split(), str(tmp_path / name)])

        return run

    small, large = [job(str(n), test_linear.SHAPES[shape](n)) for n in (10_000, 100_000)]
    flat = job("flat", test_linear.under("a", 100_000))
    times = race(small, {"time": (large, None), "flat": (flat, None)}, rounds=3)
    peak = peak_bytes(large)
    figure("time, against linear", times["time"] / times["ours"] / 10, at_most=1.6)
    figure("memory, against linear", peak / peak_bytes(small) / 10, at_most=1.6)
    figure("time, against flat", times["time"] / times["flat"], at_most=2)
    # Two characters make a list, which is larger than a number whoever parses it.
    figure("memory, against flat", peak / peak_bytes(flat), at_most=4)


def test_one_parser_over_100_000_responses(benchmark, figure):
    body, parser = w.reply(w.text(0, "Hi"), w.call(1, "t#"), reason="tool_use"), sp.Parser()

    def held_after(count):
        play((body.replace(b"#", b"%d" % n) for n in range(count)), parser)
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    before, after = (
        held_after(1000),
        benchmark.pedantic(held_after, [10 if benchmark.disabled else 100_000]),
    )
    tracemalloc.stop()
    figure("growth", (after - before) / 1000, "KB", at_most=100)
