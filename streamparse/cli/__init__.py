"""The `streamparse` command: arguments in, text out."""

import sys
from collections.abc import Sequence
from importlib import import_module

from .._model.errors import StreamError
from . import _streams
from ._arguments import build_parser
from ._output import complain, reason

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    _streams.prepare()
    try:
        arguments = build_parser().parse_args(argv)
        module, function = arguments.handler  # imported late, so that each command starts quickly
        status: int = getattr(import_module(module, __name__), function)(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        return 0
    except KeyboardInterrupt:
        return 130
    except (OSError, ImportError, StreamError) as error:
        complain(getattr(error, "filename", None), reason(error))
        return 1
    finally:
        _streams.settle(sys.stdout)
        _streams.settle(sys.stderr)
    return status
