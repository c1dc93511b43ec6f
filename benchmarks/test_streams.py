"""Whole streams against the Python peers, each reading the same in-memory HTTP response."""

from itertools import product
from multiprocessing import get_context
from statistics import median
from timeit import timeit

import orjson
import pytest

from streamparse import bench
from streamparse.bench._checking import score
from streamparse.bench._contestants import by_hand, response_of, with_streamparse
from streamparse.bench._function import FunctionRunner
from streamparse.bench._measuring import ignore
from streamparse.bench._runner import TIMEOUT
from streamparse.bench._workloads import DIALECTS, TIMED_CHUNKINGS, by_event, by_size, generated
from tests.bench.differences import first_difference
from tests.paths import RECORDINGS

from .inputs import IS_COMPILED, LONG

JSON, ORJSON, SDK, SPLIT = "httpx-sse + json", "httpx-sse + orjson", "anthropic", "split + orjson"


def reading(contestant, responses):
    def read():
        for chunks in responses:
            contestant(chunks, ignore)

    return read


def with_a_bare_split(chunks, on_event):
    """No SSE library and no checks: a floor for Python, and wrong on CRLF or a comment."""

    def payloads(held=b""):
        for chunk in response_of(iter(chunks)).iter_bytes():
            *frames, held = (held + chunk).split(b"\n\n")
            for frame in frames:
                yield frame.partition(b"data: ")[2]

    return by_hand(orjson.loads, payloads(), on_event)


CONTESTANTS = bench.built_in() | {SPLIT: with_a_bare_split}
chunkings = pytest.mark.parametrize("chunking", TIMED_CHUNKINGS)


@pytest.fixture
def against(race):
    def run(bodies, cut, targets, must_agree=True):
        responses = [cut(body) for body in bodies]
        peers = {
            name: (reading(CONTESTANTS[name], responses), goal) for name, goal in targets.items()
        }
        for name, chunks in product(targets if must_agree else (), responses):
            assert (
                first_difference(CONTESTANTS[name](chunks, id), with_streamparse(chunks, id))
                is None
            )
        events = sum(len(by_event(body)) for body in bodies)
        race(reading(CONTESTANTS["streamparse"], responses), peers, events)

    return run


def test_long_stream_live(against):
    against([LONG], by_event, {JSON: 5, ORJSON: 1, SDK: 25, SPLIT: None})


def test_long_stream_bulk(against):
    against([LONG], by_size, {JSON: 7, ORJSON: 1, SDK: 1, SPLIT: None})


@pytest.mark.skipif(not RECORDINGS.is_dir(), reason="needs the recordings")
@chunkings
def test_recordings(against, chunking):
    from tests.real_traffic.cases import MUST_FAIL, STREAMS, bodies

    # The peers are wrong on a few of these, such as a fallback, which saves them no time.
    whole = [body.rstrip() + b"\n\n" for f in STREAMS if f.name != MUST_FAIL for body in bodies(f)]
    targets = {JSON: 2, ORJSON: 2, SPLIT: 1.4 if IS_COMPILED else 1}
    against(whole, TIMED_CHUNKINGS[chunking], targets, must_agree=False)


@chunkings
@pytest.mark.parametrize("workload", bench.synthetic(), ids=lambda workload: workload.name)
def test_workload(against, workload, chunking):
    assert score(FunctionRunner(CONTESTANTS["streamparse"], TIMEOUT), workload).failure is None
    against(workload.bodies, TIMED_CHUNKINGS[chunking], {ORJSON: 1, SPLIT: None})


@chunkings
@pytest.mark.parametrize("dialect", DIALECTS)
def test_dialect(against, dialect, chunking):
    against([DIALECTS[dialect](LONG)], TIMED_CHUNKINGS[chunking], {ORJSON: 2})


@pytest.mark.parametrize("size", [400, 1400])
def test_chunks_that_ignore_events(against, size):
    against([LONG], lambda body: by_size(body, size), {ORJSON: 1})


def reading_a_result(size):
    [body] = generated("pdf", lambda g: [g.fetch(size)]).bodies
    return reading(CONTESTANTS["streamparse"], [by_size(body, 1400)])


def seconds_for_a_first_result(size):
    return timeit(reading_a_result(size), number=1)


def test_a_result_ten_times_as_large(benchmark, race, figure, monkeypatch):
    """glibc reuses freed blocks of up to 32 MB and maps larger ones afresh, so in a loop only the
    large result pays for page faults. The second figure makes both sizes pay."""
    size, rounds = (40_000, 1) if benchmark.disabled else (4_000_000, 5)
    race(reading_a_result(size), {"40 MB over 4 MB": (reading_a_result(10 * size), None)})
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", str(128 * 1024))
    with get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        seconds = pool.map(seconds_for_a_first_result, [size, 10 * size] * rounds, chunksize=1)
    figure(
        "the same, both in fresh memory", median(seconds[1::2]) / median(seconds[::2]), at_most=12
    )
