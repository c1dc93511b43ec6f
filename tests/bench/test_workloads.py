from statistics import median

import pytest

import streamparse as sp
from streamparse import bench
from streamparse.bench._awkward import cases
from streamparse.bench._workloads import by_event, by_size, named

from .differences import first_difference


@pytest.mark.parametrize("name", ["streamparse", "anthropic", "httpx-sse + orjson"])
def test_built_in_contestants_give_the_generated_messages(name):
    contestant = bench.built_in()[name]
    for workload in bench.synthetic(seed=1):
        for body, expected in zip(workload.bodies, workload.expected, strict=True):
            assert first_difference(contestant(by_size(body), id), expected) is None


def test_workloads_are_seeded_and_have_real_sizes():
    assert named("search", 3) == named("search", 3) != named("search", 4)
    events = sp.parse(named("tool-input", 3).bodies[0])
    assert median(len(event.fragment) for event in events if isinstance(event, sp.InputDelta)) == 7
    assert median(len(by_event(body)) for body in named("typical").bodies) == 11
    text, call = named("long").expected[0]["content"]
    assert (len(text["text"]), len(call["input"]["content"])) == (40_000, 24_000)


def test_no_awkward_stream_is_another_one_again():
    assert len({case.body for case in cases().values()}) == len(cases())
