"""`streamparse record` and `streamparse serve`."""

import sys
from argparse import Namespace
from collections import deque
from collections.abc import Iterator

from .._model.errors import StreamError
from .._transport.plain_source import PlainSource
from ..recording import DEMO, Faults, Response, load
from ..recording._writing.recorder import record_pipe
from ._output import complain


def record(arguments: Namespace) -> int:
    chunks = _passed_through()
    try:
        record_pipe(
            chunks,
            arguments.out,
            arguments.overwrite,
            is_live=not sys.stdin.seekable() or sys.stdin.isatty(),
        )
    except FileExistsError:
        complain(arguments.out, "the file exists; pass --overwrite to replace it")
        return 1
    except BrokenPipeError:
        raise
    except (StreamError, OSError):
        deque(chunks, maxlen=0)  # whoever reads the pipe still gets all of it
        raise
    return 0


def serve(arguments: Namespace) -> int:
    from ..recording._replaying.server import serve

    responses: list[Response] = []
    for name in arguments.files or [str(DEMO)]:
        try:
            responses += load(sys.stdin.buffer if name == "-" else name)
        except StreamError as error:
            complain(name, str(error))
            return 1
    faults = Faults(**{name: getattr(arguments, name) for name in Faults.__struct_fields__})
    serve(
        responses,
        host=arguments.host,
        port=arguments.port,
        speed=arguments.speed,
        in_order=arguments.in_order,
        faults=None if faults == Faults() else faults,
        on_ready=lambda url: print(f"Serving {len(responses)} response(s) at {url}", flush=True),
    )
    return 0


def _passed_through() -> Iterator[bytes]:
    for chunk in PlainSource(sys.stdin.buffer).chunks():
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()
        yield chunk
