import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from streamparse.recording import DEMO

from .. import wire as w
from ..paths import FIXTURES, ROOT
from ..processes import COMMAND, json_lines, streamparse

CASES = FIXTURES / "cases"
DEFERRED = sorted((CASES / "deferred-server-call").glob("*.sse"))
HOSTILE = "\x1b]0;title\x07\x9b31m[bold]x[/bold]"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def on_a_terminal(*arguments, stdout=None):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm-256color", "COLUMNS": "100", "LINES": "30"}
    command = [*COMMAND, *map(str, arguments)]
    with subprocess.Popen(command, stdout=stdout or theirs, stderr=theirs, env=environment):
        os.close(theirs)
        screen = b""
        with suppress(OSError):
            while data := os.read(ours, 65536):
                screen += data
    os.close(ours)
    return screen.decode()


def test_files_are_one_conversation():
    done = streamparse("events", DEFERRED[0], "-", stdin=DEFERRED[1].read_bytes())
    [finished] = [event for event in json_lines(done.stdout) if event["type"] == "call_finished"]
    assert (finished["call"]["name"], done.returncode, done.stderr) == ("web_search", 0, b"")


def test_messages():
    expected = [w.read(path.read_bytes()).message.to_dict() for path in DEFERRED]
    assert json_lines(streamparse("messages", *DEFERRED).stdout) == expected


def test_fields():
    events = json_lines(streamparse("events", "--fields", DEMO).stdout)
    assert "trip.md" in [event["value"] for event in events if event["type"] == "field_done"]


def test_events_are_printed_as_they_arrive():
    with subprocess.Popen([*COMMAND, "events", "-"], **PIPES) as process:
        for event in (w.PING, w.start()):
            process.stdin.write(w.frame(event))
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["type"].startswith(event["type"])


def test_a_failed_stream_prints_what_came_and_then_the_cause():
    path = CASES / "cut-mid-block/01.sse"
    done = streamparse("messages", path)
    [partial] = json_lines(done.stdout)
    assert (partial["content"][0]["text"], partial["stop_reason"], done.returncode) == (
        "Hel",
        None,
        1,
    )
    assert done.stderr.decode().startswith(f"streamparse: {path}: TruncatedError")


def test_a_dropped_call_is_mentioned():
    done = streamparse("messages", CASES / "input-invalid/01.sse")
    assert (b"lookup (t1) was dropped: invalid" in done.stderr, done.returncode) == (True, 0)


def test_batch_lines_keep_their_custom_id():
    message = w.read(w.reply(reason="pause_turn")).message.to_dict()
    results = {"a": {"type": "succeeded", "message": message}, "b": {"type": "canceled"}}
    data = "\n".join(json.dumps({"custom_id": id, "result": r}) for id, r in results.items())
    done = streamparse("messages", "-", stdin=data.encode())
    assert (json_lines(done.stdout), done.returncode) == ([{"custom_id": "a", **message}], 1)
    assert b"a: the turn is paused" in done.stderr
    assert b"b: APIError: canceled" in done.stderr


@pytest.mark.parametrize("command", ["events", "view", "stats", "check", "serve", "bench"])
@pytest.mark.parametrize(("path", "words"), [(CASES, b"is a folder"), ("nowhere", b"No such file")])
def test_paths_that_are_no_files(command, path, words):
    done = streamparse(command, path)
    assert (done.returncode, words in done.stderr) == (1, True)


@pytest.mark.parametrize("command", ["events", "messages", "view", "stats"])
def test_a_closed_pipe_is_no_error(command, tmp_path):
    (tmp_path / "long").write_bytes(w.reply(w.text(0, "x" * 999)) * 3000)
    with subprocess.Popen([*COMMAND, command, tmp_path / "long"], **PIPES) as process:
        process.stdout.read(1)
        process.stdout.close()
        assert process.stderr.read() == b""


def test_the_demo_shows_the_pairing_in_plain_text():
    shown = streamparse("demo").stdout.decode()
    assert "called in response 1, answered in response 2" in shown
    assert "at 09:42[1]" in shown
    assert "\x1b" not in shown


def test_a_nested_call_stands_under_its_parent():
    calls = [w.server_call(0, "c1", name="code"), w.server_call(1, "s1", caller=w.from_code("c1"))]
    lines = streamparse("view", "-", stdin=w.reply(*calls)).stdout.decode().splitlines()
    assert lines[1:3] == [
        "* code (server, c1): waiting",
        "    * web_search (server, s1, from c1): waiting",
    ]


@pytest.mark.parametrize("command", [["view", "--speed", 50], ["events"], ["stats"]])
def test_control_characters_and_markup_stay_text(command, tmp_path):
    call = w.server_call(1, HOSTILE, json.dumps({HOSTILE: HOSTILE}), name=HOSTILE)
    error = {"type": "error", "error": {"message": HOSTILE}}
    body = w.sse(
        w.start(model=HOSTILE), w.text(0, HOSTILE), call, w.result(2, HOSTILE, HOSTILE), error
    )
    (tmp_path / "s").write_bytes(body)
    screen = on_a_terminal(*command, tmp_path / "s")
    assert "[bold]x[/bold]" in screen
    assert not [code for code in ("\x1b]", "\x07", "\x9b") if code in screen]


def test_a_large_file_shows_progress_on_a_terminal(tmp_path):
    (tmp_path / "large").write_bytes(w.reply(w.text(0, "x" * 100_000)) * 250)
    assert "Reading" in on_a_terminal("messages", tmp_path / "large", stdout=subprocess.DEVNULL)


def test_stats():
    assert "open: srvtoolu_demo" in streamparse("stats", DEMO).stdout.decode()
    rows = json_lines(streamparse("stats", "--json", *DEFERRED).stdout)
    assert [(row["first_byte"], row["open_calls"]) for row in rows] == [
        (None, ["s1", "t1"]),
        (None, ["t1"]),
    ]


def test_check():
    request = json.dumps(
        {"tools": [{"type": "web_fetch_20260209", "allowed_domains": ["a.example/b"]}]}
    )
    done = streamparse("check", "-", stdin=request.encode("utf-8-sig"))
    assert (done.returncode, done.stdout.startswith(b"warning: tools.0.allowed_domains.0")) == (
        0,
        True,
    )
    assert streamparse("check", "-", "--zdr", stdin=request.encode()).returncode == 1
    assert b"not a request" in streamparse("check", "-", stdin=b"[]").stderr


def test_record_passes_everything_through_even_what_it_cannot_read(tmp_path):
    data = b"[oops" + b"x" * 200_000
    done = streamparse("record", tmp_path / "out", stdin=data)
    assert (done.stdout, done.returncode) == (data, 1)


def test_a_folder_is_summarised_on_dask(tmp_path):
    for name, data in {"a": DEMO.read_bytes(), "b": b"\xff\xfebad", "c": w.reply()}.items():
        (tmp_path / name).write_bytes(data)
    example = [sys.executable, ROOT / "examples/summarise_archive.py", tmp_path]
    a, b, c = subprocess.check_output(example, text=True).splitlines()
    assert "'responses': 2, 'output_tokens': 189, 'calls': 2, 'error': None" in a
    assert "UTF-16" in b
    assert "'responses': 1" in c
