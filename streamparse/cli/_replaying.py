"""`streamparse record` and `streamparse serve`."""

import sys
from argparse import Namespace
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .._model.errors import StreamError
from .._transport.plain_source import PlainSource
from ..recording import DEMO, Fault, Faults, Response
from ..recording._reading import loader
from ..recording._writing.pipe import record_pipe
from ..recording._writing.writer import Writer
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
    from ..recording._replaying.chooser import Mode
    from ..recording._replaying.server import serve
    from ..recording._replaying.striker import Striker

    names: list[str] = arguments.files
    upstream = None
    if arguments.upstream:
        if len(names) != 1 or names == ["-"]:
            complain(None, "--upstream needs one FILE to record into")
            return 2
        upstream = arguments.upstream, Writer(names[0], append=True)
    responses: list[Response] = []
    for name in names or [str(DEMO)]:
        try:
            file = sys.stdin.buffer if name == "-" else name
            responses += loader.responses(loader.items(file, token_counts=True))
        except StreamError as error:
            complain(name, str(error))
            return 1
    seeded = Faults(**{name: getattr(arguments, name) for name in Faults.__struct_fields__})
    try:
        striker = Striker(responses, [*map(_fault, arguments.fault), seeded])
    except ValueError as error:
        complain("--fault", str(error))
        return 2
    mode: Mode = "record" if upstream else arguments.mode
    serve(
        responses,
        host=arguments.host,
        port=arguments.port,
        speed=arguments.speed,
        mode=mode,
        striker=striker,
        upstream=upstream,
        on_ready=lambda url: print(f"Serving {len(responses)} response(s) at {url}", flush=True),
        log=_log,
    )
    return 0


def _fault(text: str) -> Fault:
    parts: list[Any] = [int(part) if part.isdecimal() else part for part in text.split(":", 2)]
    if parts[1:] and not isinstance(parts[1], int):
        raise ValueError(f"{text} is not KIND[:RESPONSE[:EVENT]]")
    return Fault(*parts)


def _log(text: str) -> None:
    with suppress(OSError):  # a closed log must not cost the answer
        complain(None, " ".join(text.split()))


def _passed_through() -> Iterator[bytes]:
    for chunk in PlainSource(sys.stdin.buffer).chunks():
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()
        yield chunk
