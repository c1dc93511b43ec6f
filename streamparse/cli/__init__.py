"""The `streamparse` command: arguments in, text out."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from .._model.errors import StreamError
from ._arguments import build_parser
from ._output import complain, reason

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    module, function = arguments.handler  # imported late, so that each command starts quickly
    try:
        status: int = getattr(import_module(module, __name__), function)(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit
        return 0
    except KeyboardInterrupt:
        return 130
    except (OSError, ImportError, StreamError) as error:
        complain(getattr(error, "filename", None), reason(error))
        return 1
    return status
