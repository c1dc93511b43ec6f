import asyncio
import itertools
import json
import os
import shlex
import signal
import sys
import time
from contextlib import closing, suppress

import pytest

import streamparse as sp
from streamparse import bench
from streamparse.bench import _awkward, _command, _suite
from streamparse.bench._checking import content_fault, field_fault, score
from streamparse.bench._command import CommandRunner, _repeats_for_a_sample
from streamparse.bench._contestants import with_streamparse as right
from streamparse.bench._function import FunctionRunner
from streamparse.bench._liveness import Watch
from streamparse.bench._runner import Breakdown
from streamparse.bench._workloads import generated

from .differences import first_difference

WORKLOAD = generated("small", lambda g: [[g.thinking(30), g.text(150), g.call("f"), g.text(90)]])
CASES = _awkward.cases()


def scored(contestant, timeout=10):
    with closing(FunctionRunner(contestant, timeout)) as runner:
        return score(runner, WORKLOAD)


def texts_to(deliver):
    return lambda event: type(event) is sp.TextDelta and deliver(event.text)


def snapshots(chunks, on_event):
    so_far = []
    return right(chunks, texts_to(lambda t: (so_far.append(t), on_event({"all": "".join(so_far)}))))


def at_the_end(chunks, on_event):
    held = []
    message = right(chunks, held.append)
    for event in held:
        on_event(event)
    return message


def one_chunk_behind(chunks, on_event):
    return right((a for a, _ in itertools.pairwise(itertools.chain(chunks, [b""]))), on_event)


def echoing(chunks, on_event):
    return right((on_event(chunk) or on_event(repr(chunk)) or chunk for chunk in chunks), id)


async def right_async(chunks, on_event):
    parser = sp.Parser()
    async for event in sp.aparse(chunks, parser):
        on_event(event)
    return parser.message.to_dict()


async def reading_ahead_in_a_task(chunks, on_event):
    queue = asyncio.Queue()

    async def pump():
        async for chunk in chunks:
            queue.put_nowait(chunk)
        queue.put_nowait(None)

    async def drained():
        while chunk := await queue.get():
            yield chunk

    return (await asyncio.gather(pump(), right_async(drained(), on_event)))[1]


async def buffering_async(chunks, on_event):
    return right([chunk async for chunk in chunks], on_event)


@pytest.mark.parametrize(
    "contestant",
    [
        right,
        snapshots,
        lambda chunks, on_event: right(chunks, texts_to(lambda text: list(map(on_event, text)))),
        right_async,
        lambda chunks, on_event: right_async(chunks, on_event),
        reading_ahead_in_a_task,
        *bench.built_in().values(),
    ],
)
def test_text_may_come_in_many_forms(contestant):
    assert scored(contestant) == bench.Score(*[bench.Mark("right")] * 3)


@pytest.mark.parametrize(
    ("contestant", "words"),
    [
        (lambda chunks, on_event: right(chunks, id), "no event held"),
        (lambda chunks, on_event: right(chunks, lambda _: on_event("event")), "no event held"),
        (echoing, "no event held"),
        (lambda chunks, on_event: right(list(chunks), on_event), "only after"),
        (at_the_end, "only after"),
        (one_chunk_behind, "only after"),
        (buffering_async, "only after"),
    ],
)
def test_text_that_is_late_or_missing_is_not_live(contestant, words):
    found = scored(contestant)
    assert (found.content.verdict, found.liveness.verdict) == ("right", "wrong")
    assert words in found.failure


def spinning(chunks, on_event):
    while True:
        with suppress(Exception):
            time.sleep(0.001)


async def waiting(chunks, on_event):
    await asyncio.Event().wait()


@pytest.mark.parametrize(
    ("contestant", "words"),
    [
        (lambda *_: {}["oops"], "raised KeyError"),
        (lambda *_: None, "returned nothing, where a dict is right"),
        (lambda *_: (yield), "returned generator, where"),
        (lambda *_: next(iter(())), "raised StopIteration (live"),
        (lambda *_: sys.exit(3), "called exit(3)"),
        (lambda *_: {}, "content is missing"),
        (spinning, "gave no answer in 0.1 s"),
        (waiting, "gave no answer in 0.1 s"),
    ],
)
def test_a_broken_function_is_described(contestant, words):
    assert words in scored(contestant, timeout=0.1).content.detail


def altered(**fields):
    return lambda chunks, on_event: right(chunks, on_event) | fields


def test_who_is_ranked_and_who_fails(few_cases):
    def tiring(chunks, on_event):
        return right(chunks, on_event) if on_event is not id else 1 / 0

    contestants = {
        "tiring": tiring,
        "sparse": altered(id=None, usage={}),
        "mistaken": altered(model="other"),
        "silent": lambda chunks, on_event: right(chunks, id),
        "async": right_async,
    }
    report = bench.compare(contestants, [WORKLOAD], rounds=1, profile=False)
    tired, sparse, mistaken, *_ = live = report.results[: len(contestants)]
    assert [r.contestant for r in live if r.ratio] == ["sparse", "mistaken", "async"]
    assert [name for name in contestants if not report.failures(name)] == ["sparse", "async"]
    assert sparse.score.fields.detail.startswith("leaves out id, usage.input_tokens")
    assert mistaken.fault.startswith("model is 'other'")
    assert tired.fault.startswith("while timed, raised ZeroDivisionError")
    assert tired.score.content.verdict == "right"


def test_on_a_file_neither_a_silent_parser_nor_one_that_alone_differs_is_ranked(few_cases):
    def wrong_here(chunks, on_event):
        message = right(chunks, on_event)
        return message | {"content": []} if message["id"] == WORKLOAD.expected[0]["id"] else message

    contestants = {"a": right, "b": right, "silent": lambda c, _: right(c, id), "odd": wrong_here}
    file = bench.Workload("file", WORKLOAD.bodies)
    report = bench.compare(contestants, [file], rounds=1, profile=False)
    assert {result.contestant for result in report.results if result.ratio} == {"a", "b"}
    assert "differs from all the others" in report.failures("odd")["file"]


def lost_points(contestant):
    with closing(FunctionRunner(contestant, 10)) as runner:
        faults = _suite.faults(runner, CASES)
    return {name for name, fault in faults.items() if fault}


def test_cut_streams_must_not_look_whole_and_raising_always_earns_nothing():
    def hiding(chunks, on_event):
        with suppress(sp.StreamError):
            return right(chunks, on_event)
        return {"content": [], "stop_reason": "end_turn"}

    failing = {name for name, case in CASES.items() if case.rule in ("cut", "error")}
    assert lost_points(right) == lost_points(right_async) == set()
    assert lost_points(hiding) == failing | {"spliced generations"}
    assert lost_points(lambda *_: 1 / 0) == set(CASES)


def test_one_that_breaks_down_only_on_cut_streams_is_still_scored_on_workloads():
    def quitting(chunks, on_event):
        with suppress(sp.StreamError):
            return right(chunks, on_event)
        sys.exit(1)

    runner = FunctionRunner(quitting, 10)
    assert _suite.faults(runner, CASES)["cut in text"].startswith("not tried")
    assert score(runner, WORKLOAD).failure is None


def test_null_and_absent_are_equal_except_in_an_input():
    assert first_difference({"a": [{"b": None}]}, {"a": [{}], "c": None}) is None
    assert first_difference({"a": [1]}, {"a": [1, 2]}) == "a.1 is missing, not 2"
    assert first_difference({"a": 0}, {"a": False}) == "a is 0, not False"
    call = {"content": [{"type": "tool_use", "id": "a", "input": {"q": None}}]}
    other = {"content": [{"type": "tool_use", "id": "b", "input": {}, "index": 0}]}
    assert content_fault(other, call) == "content.0.input.q is missing, not None"
    assert field_fault(other, call) == "content.0.id is 'b', not 'a'"


def answering(answer):
    line = shlex.quote(answer if isinstance(answer, str) else json.dumps(answer))
    return f"while read -r request; do printf '%s\\n' {line}; done"


def running(line, timeout=10):
    return closing(CommandRunner(bench.Command(line, warm_up=0), timeout))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("exit 7", "exited with status 7"),
        ("sleep 30; echo", "gave no answer in 0.3 s"),
        (answering("starting up"), "printed 'starting up', which is not JSON"),
        (answering([1]), "Expected `object`"),
        (answering({"log": 1}), """answered '{"log": 1}': it has neither `message` nor"""),
        (answering({"message": 5}), "returned int, where a dict is right"),
        (answering({"error": "oops"}), "raised 'oops'"),
        (answering({"message": {}, "texts": [[999, "a"]]}), "after 999 chunks"),
    ],
)
def test_a_broken_command_is_described(line, words):
    with running(line, 0.3 if "sleep" in line else 10) as runner:
        assert words in score(runner, WORKLOAD).failure


def test_a_child_that_keeps_the_pipes_open_hides_no_exit_and_holds_nothing_up(tmp_path):
    child = "import os, time; os.setsid(); print(os.getpid(), flush=True); time.sleep(9); print(0)"
    leave = f"{shlex.join([sys.executable, '-Sc', child])} 3>&1 >{tmp_path}/pid &"
    with running(
        f"{leave} until [ -s {tmp_path}/pid ]; do sleep 0.01; done; exit 3", 0.5
    ) as runner:
        failure = score(runner, WORKLOAD).failure
    pid, *ended = (tmp_path / "pid").read_text().split()
    assert not ended
    os.kill(int(pid), signal.SIGKILL)
    assert failure.startswith("exited with status 3")


def test_a_command_that_dies_earns_no_point_and_is_given_up():
    with running("exit 1") as runner:
        faults = _suite.faults(runner, CASES)
    assert all(faults.values())
    assert faults["cut in text"].startswith("not tried, since earlier it exited with status 1")


@pytest.mark.parametrize(("handed", "is_live"), [(1, True), (2, False)])
def test_a_command_is_live_by_the_chunks_that_it_had(handed, is_live):
    chunks = [b'data: {"type":"content_block_delta","delta":{"text":"Hi"}}\n\n', b": end\n\n"]
    with running(answering({"message": {}, "texts": [[handed, "Hi"]]})) as runner:
        runner.read(chunks, watch := Watch(chunks))
    assert (watch.fault() is None) == is_live


@pytest.mark.parametrize(("seconds", "words"), [(0, "too few"), (1e-6, "too few"), (99, "within")])
def test_a_time_that_cannot_be_true_is_refused(seconds, words):
    with running(answering({"seconds": seconds})) as runner, pytest.raises(Breakdown, match=words):
        runner.timer([WORKLOAD.bodies])


def test_a_time_far_below_the_wait_is_refused(monkeypatch):
    def timer(repeats):
        clock.append(clock[-1] + 0.3 + repeats * 0.01)
        return 0.01 * share

    clock, share = [0], 1
    monkeypatch.setattr(_command, "perf_counter", lambda: clock[-1])
    assert _repeats_for_a_sample(timer) == 9
    share = 0.01
    with pytest.raises(Breakdown, match=r"reported 0\.024 seconds, but took 2\.7"):
        _repeats_for_a_sample(timer)
