import json
import re
import shlex
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from streamparse import bench
from streamparse.bench._workloads import named
from streamparse.cli._arguments import build_parser
from streamparse.cli._bench import bench as bench_command

from ..paths import FIXTURES, ROOT
from ..processes import streamparse

MINE = """
from streamparse.bench import built_in

print("loading")
right = built_in()["streamparse"]

def forgetful(chunks, on_event):
    print("junk")
    message = right(chunks, on_event)
    message["content"][0]["text"] = "<lost>"
    return message
"""
QUICK = ["--workload", "short-chat", "--rounds", 1]


def test_a_wrong_parser_is_shown_is_not_ranked_and_fails_the_command(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    options = ["--parser", "mine:forgetful", "--command", "exit 7", "--chart", "chart.svg"]
    done = streamparse("bench", *QUICK, *options, "--json", cwd=tmp_path)
    report = json.loads(done.stdout)
    ours, sdk, *_, forgetful, dead = [r for r in report["results"] if r["chunking"] == "live"]
    assert (ours["fault"], sdk["fault"], ours["ratio"]["median"]) == (None, None, 1)
    assert None not in [value for key, value in sdk.items() if key != "fault"]
    assert forgetful["fault"].startswith("content.0.text is '<lost>'")
    assert dead["fault"].startswith("not tried, since earlier it exited with status 7")
    assert (forgetful["ratio"], dead["ratio"]) == (None, None)
    assert "raising is right" in report["awkward"]["cut in text"]["anthropic"]
    assert "not ranked" in "".join(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
    blamed = re.findall(rb"(?m)^streamparse: (.*): failed on", done.stderr)
    assert (done.returncode, blamed) == (1, [b"mine:forgetful", b"exit 7"])


def test_on_a_file_it_tells_who_disagrees_and_peers_do_not_fail_it(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("sys.path", sys.path[:])
    bodies = [FIXTURES / "cases" / name / "01.sse" for name in ("crlf", "cut-mid-block")]
    (tmp_path / "log").write_bytes(b"".join(path.read_bytes() for path in bodies))
    status = bench_command(
        build_parser().parse_args(["bench", str(tmp_path / "log"), "--rounds", "1"])
    )
    shown = capsys.readouterr().out
    assert "streamparse: 48 of 48 right" in shown
    assert "anthropic: on response 2, differs from streamparse" in shown
    assert (status, "not ranked" in shown) == (0, False)


def test_the_typescript_example_passes_every_check_and_is_timed(tmp_path):
    if not (ROOT / "node_modules").is_dir():
        pytest.skip("needs Node.js and `npm install`")
    bundle, source = tmp_path / "contestant.mjs", ROOT / "examples/bench/parser.ts"
    options = ["--bundle", "--platform=node", "--format=esm", f"--outfile={bundle}"]
    subprocess.run([ROOT / "node_modules/.bin/esbuild", source, *options], check=True)
    command = bench.Command(shlex.join(["node", str(bundle)]), warm_up=0)
    report = bench.compare({"example": command}, [named("typical")], rounds=1)
    assert report.failures("example") == {}
    assert [result.ns_per_event > 0 for result in report.results] == [True, True]
