import json
from statistics import median
from xml.etree import ElementTree

import streamparse as sp
from streamparse import bench
from streamparse.bench._checking import fault, first_difference

from .paths import FIXTURES
from .processes import streamparse

MINE = """
from streamparse.bench import built_in

def forgetful(chunks, on_event):
    message = built_in.parser(chunks, on_event)
    message["content"][0]["text"] = "<lost>"
    return message

def crashing(chunks, on_event):
    raise KeyError("oops")

built_in.parser = built_in()["streamparse"]
"""


def test_wrong_and_crashing_contestants_are_shown_and_not_ranked(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    options = ["--workload", "short-chat", "--rounds", 2, "--json", "--chart", "chart.svg"]
    done = streamparse(
        "bench", "--parser", "mine:forgetful", "--parser", "mine:crashing", *options, cwd=tmp_path
    )
    report = json.loads(done.stdout)
    ours, sdk, *_, forgetful, crashing = [r for r in report["results"] if r["chunking"] == "live"]
    assert (ours["fault"], sdk["fault"], ours["ratio"]["median"]) == (None, None, 1)
    assert None not in [value for key, value in sdk.items() if key != "fault"]
    assert (forgetful["fault"].startswith("content.0.text is '<lost>'"), forgetful["ratio"]) == (
        True,
        None,
    )
    assert ("KeyError" in crashing["fault"], crashing["ratio"]) == (True, None)
    assert {faults["streamparse"] for faults in report["awkward"].values()} == {None}
    assert "raising is right" in report["awkward"]["cut in text"]["anthropic"]
    assert "not ranked" in "".join(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())


def test_on_a_file_it_tells_who_disagrees(tmp_path):
    (tmp_path / "log").write_bytes(
        (FIXTURES / "cases/crlf/01.sse").read_bytes()
        + (FIXTURES / "cases/cut-mid-block/01.sse").read_bytes()
    )
    shown = streamparse("bench", tmp_path / "log", "--rounds", 1).stdout.decode()
    assert "anthropic: on response 2, differs from streamparse" in shown
    assert "not ranked" not in shown


def test_every_built_in_contestant_is_right_on_every_workload():
    for workload in bench.synthetic(seed=1):
        for contestant in bench.built_in().values():
            assert fault(contestant, workload) is None


def test_workloads_are_seeded_and_have_real_fragment_sizes():
    workloads = {workload.name: workload for workload in bench.synthetic(3)}
    assert list(workloads.values()) == bench.synthetic(3) != bench.synthetic(4)
    events = sp.parse(workloads["tool-input"].bodies[0])
    assert median(len(event.fragment) for event in events if isinstance(event, sp.InputDelta)) == 7


def test_null_and_absent_are_equal_but_zero_and_false_are_not():
    assert first_difference({"a": [{"b": None}]}, {"a": [{}], "c": None}) is None
    assert first_difference({"a": [1]}, {"a": [1, 2]}) == "a.1 is None, not 2"
    assert first_difference({"a": 0}, {"a": False}) == "a is 0, not False"
