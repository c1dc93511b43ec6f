"""Several writers on one file."""

import json
import os
import subprocess
import sys
from contextlib import closing

import pytest

from streamparse import recording
from streamparse.recording._items import End, Head
from streamparse.recording._writing.writer import Writer

from ..paths import ROOT

WORK = """
import os, sys
from streamparse.recording._items import End, Head
from streamparse.recording._writing.writer import Writer

print(flush=True)
sys.stdin.read()
writer, name = Writer(sys.argv[1], append=True), sys.argv[2]
child = os.fork() if hasattr(os, "fork") else None
name += "-child" if child == 0 else ""
for number in range(100):
    id = writer.begin(Head(request={"who": f"{name} {number};"}))
    for _ in range(3):
        writer.chunk(id, f"{name} {number};".encode(), None)
    writer.end(id, End())
if child:
    os.waitpid(child, 0)
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "shared.jsonl"


def finish(writer, id, body):
    writer.chunk(id, body, None)
    writer.end(id, End())


def bodies(path):
    return [(response.body, response.ending) for response in recording.load(path)]


@pytest.mark.parametrize("options", [{"append": True}, {"overwrite": True}, {}])
def test_two_writers_keep_their_responses_apart(path, options):
    with closing(Writer(path, **options)) as one, closing(Writer(path, append=True)) as two:
        a, b, c = one.begin(Head()), two.begin(Head()), one.begin(Head())
        finish(two, b, b"b")
        finish(one, c, b"c")
        finish(one, a, b"a")
    assert (a, b, c) == (1, 2, 3)
    assert bodies(path) == [(b"a", "complete"), (b"b", "complete"), (b"c", "complete")]


def test_processes_and_their_forks_share_a_new_file(path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": ROOT}
    workers = [subprocess.Popen([sys.executable, "-c", WORK, path, n], **pipes) for n in "abc"]
    for worker in workers:
        with worker.stdout:
            worker.stdout.readline()
    for worker in workers:
        worker.stdin.close()
    assert [worker.wait(60) for worker in workers] == [0, 0, 0]
    lines = [json.loads(line) for line in path.read_bytes().splitlines()]
    total = 600 if hasattr(os, "fork") else 300
    assert [line["version"] for line in lines if "format" in line] == [1]
    assert [line["id"] for line in lines if "status" in line] == list(range(1, total + 1))
    found = {each.request["who"]: each.body.decode() for each in recording.load(path)}
    assert (len(found), found) == (total, {who: who * 3 for who in found})


def test_a_writer_goes_on_after_another_is_killed_in_mid_line(path):
    with closing(Writer(path, append=True)) as writer:
        id = writer.begin(Head())
        with path.open("ab") as killed:
            killed.write(b'{"id":2,"status":200}\n{"id":2,"text":"b"}\n{"id":2,"te')
        finish(writer, id, b"a")
        finish(writer, writer.begin(Head()), b"c")
    assert bodies(path) == [(b"a", "complete"), (b"b", "unknown"), (b"c", "complete")]


def test_a_response_whose_start_was_overwritten_is_left_out(path):
    with closing(Writer(path, append=True)) as old:
        lost = old.begin(Head(url="old"))
        with closing(Writer(path, overwrite=True)) as new:
            id = new.begin(Head())
            new.chunk(id, b"b" * 500, None)
            finish(old, lost, b"a")
            new.end(id, End())
        finish(old, old.begin(Head()), b"c")
    assert bodies(path) == [(b"b" * 500, "complete"), (b"c", "complete")]


def test_a_finaliser_may_end_a_response_during_a_write(path):
    with closing(Writer(path)) as one, closing(Writer(path, append=True)) as two:
        id = two.begin(Head())
        with one._turn():  # noqa: SLF001 (where the collector would strike)
            finish(two, id, b"a")
    assert bodies(path) == [(b"a", "complete")]


def test_a_file_that_became_something_else_is_left_alone(path):
    with closing(Writer(path)) as writer:
        path.write_bytes(b"notes")
        with pytest.raises(OSError, match="was overwritten"):
            writer.begin(Head())
    assert path.read_bytes() == b"notes"
