"""The guarantees in `guarantees.py` hold however Stops, failures, decisions and runs interleave.

For more seeds, give a range: `STREAMPARSE_SEEDS=0:2000 pytest tests/turns/test_guarantees.py`.
"""

import os
import sys
from threading import Thread

import pytest

from .random_runs import LONGEST_BACKOFF, Scenario

SEEDS = range(*map(int, os.environ.get("STREAMPARSE_SEEDS", "0:60").split(":")))
NEVER = LONGEST_BACKOFF - 10


@pytest.fixture(autouse=True)
def frequent_thread_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(0.00005)
    yield
    sys.setswitchinterval(usual)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("backend", ["sync", "asyncio", "trio"])
def test_the_guarantees_hold(server, backend, seed):
    scenario = Scenario(server, backend, seed)
    player = Thread(target=scenario.play, daemon=True)
    player.start()
    player.join(NEVER)
    has_hung, faults = player.is_alive(), scenario.faults.copy()
    for run in scenario.runs:
        print(run.plan, [event.type for event in run.record.events], sep="\n  ")
    scenario.end_stalls()
    if faults:
        raise faults[0]
    assert not has_hung, "guarantee 2: the run is still waiting for something that has stalled"
