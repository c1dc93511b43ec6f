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

MINE = """
import os
from streamparse.bench import built_in

print("loading")
right = built_in()["streamparse"]

def forgetful(chunks, on_event):
    print("junk")
    os.write(1, b"junk from an extension")
    message = right(chunks, on_event)
    message["content"][0]["text"] = "<lost>"
    return message
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capfd, few_cases):
    def run(*arguments):
        status = bench_command(build_parser().parse_args(["bench", "--rounds", "1", *arguments]))
        return status, *capfd.readouterr()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", sys.path[:])
    return run


def test_a_wrong_parser_is_shown_is_not_ranked_and_fails_the_command(tmp_path, run):
    (tmp_path / "mine.py").write_text(MINE)
    options = ["--parser", "mine:forgetful", "--command", "exit 7", "--chart", "chart.svg"]
    status, out, err = run(*["--workload", "short-chat"] * 2, *options, "--json")
    report = json.loads(out)
    assert len(report["results"]) == 12
    ours, sdk, *_, forgetful, dead = [r for r in report["results"] if r["chunking"] == "live"]
    assert (ours["fault"], sdk["fault"], ours["ratio"]["median"]) == (None, None, 1)
    assert None not in [value for key, value in sdk.items() if key != "fault"]
    assert forgetful["fault"].startswith("content.0.text is '<lost>'")
    assert dead["fault"].startswith("not tried, since earlier it exited with status 7")
    assert (forgetful["ratio"], dead["ratio"]) == (None, None)
    assert "raising is right" in report["awkward"]["cut in text"]["anthropic"]
    assert "not ranked" in "".join(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
    blamed = re.findall(r"streamparse: (.*): failed on", err)
    assert (status, blamed) == (1, ["mine:forgetful", "exit 7"])


def test_on_a_file_it_tells_who_disagrees_and_peers_do_not_fail_it(tmp_path, run):
    bodies = [FIXTURES / "cases" / name / "01.sse" for name in ("crlf", "cut-mid-block")]
    (tmp_path / "log").write_bytes(b"".join(path.read_bytes() for path in bodies))
    status, shown, _ = run("log")
    assert "streamparse: 2 of 2 right" in shown
    assert "anthropic: on response 2, differs from streamparse" in shown
    assert (status, "not ranked" in shown) == (0, False)


@pytest.mark.parametrize("content", ["", "hello\n"])
def test_a_file_with_no_message_fails_the_command(tmp_path, run, content):
    (tmp_path / "log").write_text(content)
    status, out, err = run("log")
    assert (status, out) == (1, "")
    assert "log: holds no message" in err


def test_the_typescript_example_passes_every_check_and_is_timed(tmp_path):
    if not (ROOT / "node_modules").is_dir():
        pytest.skip("needs Node.js and `npm install`")
    bundle, source = tmp_path / "contestant.mjs", ROOT / "examples/bench/parser.ts"
    options = ["--bundle", "--platform=node", "--format=esm", f"--outfile={bundle}"]
    subprocess.run([ROOT / "node_modules/.bin/esbuild", source, *options], check=True)
    bundle.write_text(
        bundle.read_text().replace("serve(parse);", 'console.log("up");serve(parse);')
    )
    assert 'console.log("up")' in bundle.read_text()
    command = bench.Command(shlex.join(["node", str(bundle)]), warm_up=0)
    report = bench.compare({"example": command}, [named("typical")], rounds=1)
    assert report.failures("example") == {}
    assert [result.ns_per_event > 0 for result in report.results] == [True, True]
