"""Fuzz one target with atheris: `python -m tests.fuzz TARGET -max_total_time=300`."""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["streamparse"]):
    from .targets import TARGETS

check, seeds = TARGETS[sys.argv[1]]
with tempfile.TemporaryDirectory() as corpus:
    for number, seed in enumerate(seeds):
        Path(corpus, str(number)).write_bytes(seed)
    words = Path(__file__).with_name("words.dict")
    atheris.Setup([sys.argv[0], corpus, f"-dict={words}", *sys.argv[2:]], check)
    atheris.Fuzz()
