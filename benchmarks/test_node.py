"""`Parser.feed` against eventsource-parser and `JSON.parse` on Node."""

import gc
import json
import subprocess
from pathlib import Path
from statistics import median
from timeit import timeit

import msgspec
import pytest

import streamparse as sp
from streamparse.bench._measuring import ratio
from streamparse.bench._workloads import TIMED_CHUNKINGS
from tests.paths import ROOT

from .inputs import IS_COMPILED, LONG, LONG_EVENTS

REPEATS = 10


@pytest.mark.skipif(not (ROOT / "node_modules").is_dir(), reason="needs `npm install`")
@pytest.mark.parametrize("chunking", TIMED_CHUNKINGS)
def test_feed_against_node(chunking, benchmark, figure, tmp_path):
    chunks = TIMED_CHUNKINGS[chunking](LONG)
    (tmp_path / "chunks").write_bytes(msgspec.json.encode(chunks))

    def read():
        parser = sp.Parser()
        for chunk in chunks:
            parser.feed(chunk)
        parser.finish()
        return parser.message

    command = ["node", Path(__file__).with_name("eventsource.js"), tmp_path / "chunks"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as node:
        assert json.loads(node.stdout.readline()) == benchmark(read).to_dict()["content"]
        ours, theirs = [], []
        for _ in range(1 if benchmark.disabled else 15):
            print(REPEATS, file=node.stdin, flush=True)
            theirs.append(float(node.stdout.readline()))
            ours.append(timeit(read, gc.enable, number=REPEATS) / REPEATS)
    spread = ratio(theirs, ours)
    figure("ours, per event", median(ours) / LONG_EVENTS * 1e9, "ns")
    figure(
        "Node",
        spread.median,
        at_least=2 if IS_COMPILED else 1,
        note=f"({spread.lowest:.2f}-{spread.highest:.2f})",
    )
