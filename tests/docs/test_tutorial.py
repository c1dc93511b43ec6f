"""The tutorial's files are saved and its commands run, and they print what the page shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

from ..paths import ROOT
from ..processes import listening, serving

PAGE = (ROOT / "docs/tutorial.md").read_text("utf-8")
FILES = re.findall(r"^```python\n# (\S+)\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
SESSIONS = "".join(re.findall(r"^```console\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE))
STEPS = re.findall(r"^\$ (.*(?:\n    .*)*)\n((?:(?!\$ ).*\n)*)", SESSIONS, re.MULTILINE)


def test_the_tutorial(tmp_path):
    for name, code in FILES:
        (tmp_path / name).write_text(code)
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "ANTHROPIC_API_KEY": "unused",
        # Only our plugin, as in the tutorial's environment.
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_ADDOPTS": "-p pytest_streamparse",
    }

    def output_of(command):
        return subprocess.run(
            command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True
        ).stdout

    def check(command, shown):
        output = output_of(command)
        assert re.search(".*".join(map(re.escape, re.split(r"\.\.\.\n?", shown))), output, re.S), (
            output
        )

    *live_steps, replay = STEPS
    assert len(live_steps) == 4
    with serving("--speed", 0) as api:
        environment["ANTHROPIC_BASE_URL"] = api
        uvicorn = [sys.executable, "-m", "uvicorn", "--factory", "app:make_app", "--port", 0]
        with listening(uvicorn, cwd=tmp_path, env=environment, stderr=subprocess.STDOUT) as chat:
            for command, shown in live_steps:
                check(command.replace("localhost:8000", chat), shown)
    check(*replay)

    assistant = tmp_path / "assistant.py"
    assistant.write_text(assistant.read_text().replace("coast", "seaside"))
    check(replay[0], '- "You help people plan days at the coast."...2 failed')
