"""The files of a command, read as one conversation, with their faults told on standard error."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from .._model.events import CallDropped, Notice
from ..recording._items import Item
from ..recording._reading.loader import items
from ..recording._reading.reader import Step
from ._output import complain, reason

_LARGE_FILE = 20_000_000
_NOTICES_TO_TELL = ("paused", "run_failed", "stray_line", "no_response")


def shown_name(name: str) -> str:
    return "standard input" if name == "-" else name


def is_one_of(out: Path, names: list[str]) -> bool:
    return out.exists() and any(Path(name).exists() and out.samefile(name) for name in names)


class Inputs:
    def __init__(self, names: list[str], shows_progress: bool) -> None:
        self.status = 0
        self._names = names
        self._shows_progress = shows_progress and sys.stderr.isatty()

    def steps(self, read: Callable[[Iterable[Item]], Iterator[Step]]) -> Iterator[Step]:
        """What a step has to complain of is told after its events have been printed."""
        for name in self._names:
            try:
                with self._open(name) as file:
                    for step in read(items(file)):
                        yield step
                        self._report(shown_name(name), step)
            except (OSError, ImportError) as error:
                complain(shown_name(name), reason(error))
                self.status = 1

    def _report(self, name: str, step: Step) -> None:
        where = f"{name}: {step.head.custom_id}" if step.head.custom_id else name
        for event in step.events:
            if type(event) is CallDropped:
                call = event.call
                complain(where, f"the call {call.name} ({call.id}) was dropped: {event.reason}")
            elif type(event) is Notice and event.code in _NOTICES_TO_TELL:
                complain(where, event.detail)
        if step.error:
            complain(where, f"{type(step.error).__name__}: {step.placed(str(step.error))}")
            self.status = 1

    @contextmanager
    def _open(self, name: str) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            file: IO[bytes] = (
                sys.stdin.buffer if name == "-" else stack.enter_context(open(name, "rb"))
            )
            if self._shows_progress and (size := os.fstat(file.fileno()).st_size) > _LARGE_FILE:
                from rich.console import Console
                from rich.progress import Progress

                bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
                file = stack.enter_context(bar).wrap_file(file, size, description="Reading")  # type: ignore[arg-type]
            yield file
