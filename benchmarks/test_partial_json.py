"""`PartialJSON` against other incremental parsers, in fragments of about 7 characters."""

import json

import jiter
import jsonriver
import streaming_json_parser
import streaming_json_parser_native  # noqa: F401 (so that its absence is an error)

import streamparse as sp
from streamparse.bench._generator import FRAGMENT_SIZES, Generator

from .inputs import IS_COMPILED

G = Generator("partial JSON")


def ours(fragments):
    parser = sp.PartialJSON()
    for fragment in fragments:
        parser.feed(fragment)
    parser.finish()
    return parser.value


def ours_with_snapshots(fragments):
    parser = sp.PartialJSON()
    for fragment in fragments:
        parser.feed(fragment)
        value = parser.value
    return value


def with_jsonriver(fragments):
    async def stream():
        for fragment in fragments:
            yield fragment

    async def last():
        async for value in jsonriver.parse(stream()):  # noqa: B007
            pass
        return value

    try:
        last().send(None)  # nothing waits, so it is spared an event loop
    except StopIteration as done:
        return done.value


def with_native(fragments):
    parser = streaming_json_parser.StreamingJsonParser()
    for fragment in fragments:
        value = parser.feed(fragment).value
    return value


def with_jiter(fragments):
    text = b""
    for fragment in fragments:
        text += fragment.encode()
        value = jiter.from_json(text, partial_mode="trailing-strings")
    return value


def jobs(value):
    """A maker of jobs for this value, and how many fragments it has."""
    fragments = G.pieces(json.dumps(value, ensure_ascii=False), FRAGMENT_SIZES)

    def job(read):
        assert read(fragments) == value
        return lambda: read(fragments)

    return job, len(fragments)


def file_of(size):
    return {"path": "a.py", "content": G.code(size)}


def test_a_32_kb_file(race):
    job, count = jobs(file_of(32_000))
    peers = {"jsonriver": (job(with_jsonriver), 12), "streaming-json-parser": (job(with_native), 3)}
    race(job(ours), peers | {"ours, with snapshots": (job(ours_with_snapshots), None)}, count)


def test_400_small_objects(race):
    job, count = jobs(
        {"rows": [{"id": n, "name": G.prose(14), "done": n % 2 == 0} for n in range(400)]}
    )
    peers = {
        "jsonriver": (job(with_jsonriver), 6),
        "streaming-json-parser": (job(with_native), 1 if IS_COMPILED else None),
    }
    race(job(ours), peers | {"ours, with snapshots": (job(ours_with_snapshots), None)}, count)


def test_the_cost_of_a_fragment_does_not_grow(race, figure):
    (small, few), (large, many) = jobs(file_of(32_000)), jobs(file_of(2_000_000))
    times = race(small(ours), {"2 MB": (large(ours), None)})
    figure(
        "per fragment, 2 MB over 32 KB", times["2 MB"] / many / (times["ours"] / few), at_most=1.3
    )


def test_a_50_byte_input(race):
    job, count = jobs({"location": "San Francisco, CA", "units": "metric"})
    race(job(ours), {"jiter": (job(with_jiter), None)}, count)
