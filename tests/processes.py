"""Running the command line and the examples as a user does."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager

import pytest

from .paths import ROOT

COMMAND = [sys.executable, "-m", "streamparse"]


def streamparse(*arguments, stdin=b"", cwd=None):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], input=stdin, capture_output=True, cwd=cwd
    )
    assert b"Traceback" not in done.stderr
    return done


def json_lines(output):
    return [json.loads(line) for line in output.splitlines()]


@contextmanager
def listening(command, **options):
    """Start a server that prints its URL, and give that URL."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, **options) as process:
        try:
            urls = (re.search(r"http://\S+", line.decode()) for line in process.stdout)
            yield next(filter(None, urls))[0]
        finally:
            process.kill()


def serving(*arguments):
    return listening([*COMMAND, "serve", "--port", 0, *arguments])


def node(script, *arguments, stdin=b""):
    if not (ROOT / "node_modules").is_dir():
        pytest.skip("needs Node.js and `npm install`")
    command = ["node", str(ROOT / script), *map(str, arguments)]
    return json.loads(
        subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True).stdout
    )


def read_ui_messages(turns, package="ai"):
    """What the AI SDK makes of each turn, given as the HTTP bodies that carry it.

    A dict among them is a decision, for `addToolApprovalResponse`.
    """
    given = json.dumps(turns, default=bytes.decode).encode()
    return node("tests/node/read_ui_messages.js", package, stdin=given)
