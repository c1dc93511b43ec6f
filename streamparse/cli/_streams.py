"""Standard streams that are closed, or that break."""

import io
import os
import sys
from typing import TextIO


def prepare() -> None:
    """Python leaves a closed stream as None, and the next file opened would take its number."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            # Output is discarded. Input cannot be read, so it does not pass for an empty file.
            number = os.open(os.devnull, os.O_WRONLY)
            setattr(sys, name, os.fdopen(number, mode, errors="backslashreplace", closefd=False))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def settle(stream: TextIO) -> None:
    """Python flushes at exit, and would report there what cannot be written."""
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
