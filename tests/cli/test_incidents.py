"""Finding a failure in a recording, and passing it on."""

import os
import subprocess
from contextlib import closing
from xml.etree import ElementTree

import pytest

import streamparse as sp
from streamparse import recording
from streamparse.cli import main
from streamparse.recording import DEMO
from streamparse.recording._items import Chunks, End, Head, Prompt
from streamparse.recording._reading.loader import items
from streamparse.recording._reading.reader import Reader
from streamparse.recording._reading.timeline import Timeline
from streamparse.recording._writing.writer import Writer

from .. import wire as w
from ..paths import FIXTURES
from ..processes import COMMAND

HOSTILE = "<script>\x1b]0;\x07\uffff&"


@pytest.fixture
def incident(tmp_path):
    """A call whose input stalls, and then a response that fails."""
    bodies = [
        w.reply(w.call(0, "t1", "{", "}", name=HOSTILE), reason="tool_use"),
        w.sse(w.start("msg_2"), w.text(0, "Hello"), w.OVERLOADED),
    ]
    with closing(Writer(path := tmp_path / "incident.jsonl")) as writer:
        for number, body in enumerate(bodies, 1):
            frames, at = w.by_event(body), 10.0 * number
            times = [at + 0.5 + 0.1 * n + 3 * (n > 2) for n in range(len(frames))]
            head = Head(headers={"request-id": f"req_{number}"}, sent_at=at)
            prompt = Prompt(f"question {number}\n{HOSTILE}", at)
            writer.write([prompt, head, Chunks(frames, times), End(at=times[-1])])
    return path


@pytest.fixture
def run(capsys):
    return lambda *arguments: (main(list(map(str, arguments))), *capsys.readouterr())


def test_an_error_names_its_response(incident, run):
    with pytest.raises(sp.APIError, match=r"Overloaded \(response 4, request id req_2\)$"):
        list(recording.events(DEMO, incident))
    status, out, err = run("stats", incident)
    assert (status, "(response 2, request id req_2)" in err) == (1, True)
    assert "response 2 failed (request id req_2): overloaded_error: Overloaded" in out


def test_view_shows_the_prompts(incident, run):
    assert run("view", incident)[1].startswith("> question 1\n> <script>\\x1b")


def test_a_stall_is_a_wait(incident):
    list((timeline := Timeline()).watch(Reader(timed=True).steps(items(incident))))
    first, call, second = timeline.lanes
    spans = [(span.activity, round(span.start, 1), round(span.end, 1)) for span in first.spans]
    assert spans == [("wait", 0, 4.2), ("input", 0.7, 0.7), ("input", 3.8, 3.9)]
    assert (call.outcome, call.spans[0].end, second.has_failed) == ("no result", timeline.end, True)


def test_the_chart_holds_text_as_text(incident, run, tmp_path):
    run("stats", incident, DEMO, "--chart", tmp_path / "out.svg")
    text = "".join(ElementTree.parse(tmp_path / "out.svg").getroot().itertext())
    assert all(part in text for part in ("<script>", "response 4", "req_2", "web_search"))


def test_no_chart_without_times_or_over_an_input(incident, run, tmp_path):
    untimed = FIXTURES / "cases/deferred-server-call/01.sse"
    status, _, err = run("stats", untimed, "--chart", tmp_path / "out.svg")
    assert (status, "no times" in err, (tmp_path / "out.svg").exists()) == (1, True, False)
    assert "no chart" in run("stats", incident, "--chart", incident)[2]


def test_extract_numbers_through_the_files(incident, run, tmp_path):
    assert run("extract", DEMO, incident, "-o", out := tmp_path / "out", "-r", "1, 4-")[0] == 0
    first, _, _, last = [*recording.load(DEMO), *recording.load(incident)]
    assert list(recording.load(out)) == [first, last]
    assert ("question 1" in out.read_text(), "question 2" in out.read_text()) == (False, True)


def test_an_anonymised_extract_fails_alike(incident, run):
    status, out, _ = run("extract", incident, "--anonymize", "-o", "-")
    assert (status, "question" in out, "Hello" in out) == (0, False, False)
    with pytest.raises(sp.APIError, match=r"overloaded_error.*response 2"):
        list(recording.events(out.encode()))


def test_extract_writes_nothing_when_it_refuses(incident, run, tmp_path):
    before, out = incident.read_bytes(), tmp_path / "out"
    assert "no response 3" in run("extract", incident, "-o", out, "-r", "2-3")[2]
    assert "No such file" in run("extract", incident, "nowhere", "-o", out)[2]
    assert "--overwrite" in run("extract", DEMO, "-o", incident)[2]
    assert "files to read" in run("extract", incident, "-o", incident, "--overwrite")[2]
    for numbers in "0", "3-2", "x", "":
        with pytest.raises(SystemExit):
            run("extract", incident, "-o", out, "-r", numbers)
    assert (out.exists(), incident.read_bytes()) == (False, before)


def test_extract_keeps_what_came_before_damage(incident, run, tmp_path):
    incident.write_bytes(incident.read_bytes() + b"oops\n")
    assert run("extract", incident, "-o", tmp_path / "out")[0] == 1
    assert len(list(recording.load(tmp_path / "out"))) == 2


@pytest.mark.parametrize(
    ("closed", "arguments", "status"),
    [
        ("<&-", ["events", "-"], 1),
        ("<&-", ["record", "out"], 1),
        (">&-", ["view", DEMO], 0),
        ("<&- >&- 2>&-", ["stats", "nowhere"], 1),
    ],
)
def test_closed_standard_streams(closed, arguments, status, tmp_path):
    command = ["sh", "-c", f'exec "$@" {closed}', "sh", *COMMAND, *arguments]
    done = subprocess.run(command, capture_output=True, cwd=tmp_path)
    assert (done.returncode, b"Traceback" in done.stderr) == (status, False)
    assert (b"closed" in done.stderr) == (closed == "<&-")


def test_a_broken_standard_error_costs_no_output(incident):
    reading, writing = os.pipe()
    os.close(reading)
    command = [*COMMAND, "messages", incident, DEMO]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=writing)
    os.close(writing)
    assert (done.returncode, len(done.stdout.splitlines())) == (1, 4)
