"""Reading each file format, and the command line."""

import gzip
import json
import subprocess
import sys
from time import perf_counter

import pytest
import yaml

import streamparse as sp
from streamparse import recording
from streamparse.bench._workloads import by_event, synthetic
from streamparse.recording._writing.pipe import record_pipe
from tests import bedrock
from tests.processes import COMMAND

from .inputs import drain, long_stream

BODY = long_stream(seed=1, scale=4)
DATA = [event.data for event in sp.SSEDecoder().feed(BODY)]
REQUEST = {"method": "POST", "url": "https://api.example/v1/messages"}
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def reading(data):
    assert list(recording.events(data))[-1] == list(sp.parse(BODY))[-1]
    return lambda: drain(recording.events(data))


def test_a_recording_against_raw_sse(race, tmp_path):
    record_pipe(by_event(BODY), tmp_path / "recording", overwrite=False)
    race(reading(tmp_path / "recording"), {"raw SSE": (reading(BODY), 0.5)}, len(DATA))


def test_other_formats(race):
    har = {"request": REQUEST, "response": {"status": 200, "content": {"text": BODY.decode()}}}
    taped = {
        "request": REQUEST,
        "response": {"status": {"code": 200}, "body": {"string": BODY.decode()}},
    }
    files = {
        "gzip": gzip.compress(BODY),
        "event lines": "\n".join(DATA).encode(),
        "JSON array": f"[{','.join(DATA)}]".encode(),
        "Claude Code": "".join(
            f'{{"type":"stream_event","event":{d},"session_id":"s"}}\n' for d in DATA
        ).encode(),
        "Bedrock": bedrock.frames(map(json.loads, DATA)),
        "HAR": json.dumps({"log": {"entries": [har]}}, indent=1).encode(),
        "cassette": yaml.dump({"interactions": [taped]}, Dumper=yaml.CSafeDumper).encode(),
    }
    race(
        reading(BODY),
        {name: (reading(data), None) for name, data in files.items()},
        len(DATA),
        rounds=5,
    )


@pytest.mark.parametrize(
    "command", ["messages", "events", "events --fields", "events --format ai-sdk", "stats", "view"]
)
def test_command_line(command, benchmark, figure, tmp_path):
    def seconds(data):
        (tmp_path / "file").write_bytes(data)
        began = perf_counter()
        subprocess.run(
            [*COMMAND, *command.split(), tmp_path / "file"], stdout=subprocess.DEVNULL, check=True
        )
        return perf_counter() - began

    small, large = synthetic()[0].bodies[0], BODY * (1 if benchmark.disabled else 20)
    figure(
        "a short response",
        min(seconds(small) for _ in range(1 if benchmark.disabled else 5)) * 1000,
        "ms",
    )
    figure("a large file", len(large) / benchmark.pedantic(seconds, [large]) / 1e6, "MB/s")


@pytest.mark.parametrize("format", ["sse", "event lines"])
def test_a_1_gb_log(format, benchmark, figure, tmp_path):
    turn = b"".join(body for workload in synthetic()[:5] for body in workload.bodies)
    if format == "event lines":
        turn = b"".join(event.data.encode() + b"\n" for event in sp.SSEDecoder().feed(turn))
    with (tmp_path / "log").open("wb") as log:
        for number in range(1 if benchmark.disabled else 10**9 // len(turn)):
            log.write(turn.replace(b"toolu_", b"toolu_%d" % number))
    command = [sys.executable, "-c", PEAK_MEMORY, *COMMAND, "messages", tmp_path / "log"]
    figure(
        "peak memory",
        float(benchmark.pedantic(subprocess.check_output, [command])),
        "MB",
        at_most=100,
    )
    (tmp_path / "log").unlink()
