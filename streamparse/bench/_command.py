"""Running a contestant in another process. docs/reference/bench-protocol.md says how."""

import json
import math
import os
import signal
import subprocess
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from threading import Thread
from time import perf_counter
from typing import Any, TypeVar

import msgspec
from msgspec import UNSET, Struct

from .._model.errors import excerpt
from ._liveness import Watch
from ._measuring import Timer
from ._runner import Breakdown, Refusal, Responses, Runner, T, hung

_SAMPLE_SECONDS = 0.05
_UNREPORTED_SECONDS = 1.0  # more than a busy machine explains
_LATER_WARM_UPS = 1 / 8
_LONGEST_REPLY = 1 << 29
_IMPOSSIBLE_BYTES_PER_SECOND = 1e11


class Command(Struct, frozen=True):
    """A contestant in any language: a program that answers requests on its standard streams.

    :doc:`/reference/bench-protocol` says what it must do.

    Example::

        compare({"mine": Command("node contestant.mjs")}, synthetic())
    """

    line: str
    """The shell command that starts it."""
    warm_up: float = 2.0
    """Seconds that it runs before it is first timed, for the sake of a just-in-time compiler.
    Before each later workload and chunking it gets an eighth of that."""


class _Checked(Struct):
    message: Any = UNSET
    error: str | None = None
    texts: list[tuple[int, str]] | None = None

    def __post_init__(self) -> None:
        if self.message is UNSET and self.error is None:
            raise ValueError("it has neither `message` nor `error`")


class _Timed(Struct):
    seconds: float


Reply = TypeVar("Reply", _Checked, _Timed)


class CommandRunner(Runner):
    def __init__(self, command: Command, timeout: float) -> None:
        super().__init__(timeout)
        self._command = command
        self._warm_up = command.warm_up
        self._process: subprocess.Popen[bytes] | None = None

    def timer(self, responses: Responses) -> Timer:
        timer, deadline = super().timer(responses), perf_counter() + self._warm_up
        self._warm_up = self._command.warm_up * _LATER_WARM_UPS
        repeats = _repeats_for_a_sample(timer)
        while perf_counter() < deadline:
            timer(repeats)
        return timer

    def close(self) -> None:
        if process := self._process:
            self._process = None
            _kill(process)
            process.wait()
            for pipe in filter(None, [process.stdin, process.stdout]):
                _in_background(pipe.close)  # which waits for a read or write that is under way

    def _read(self, chunks: list[bytes], watch: Watch, limit: float) -> Any:
        reply = self._ask({"op": "check", "chunks": chunks}, _Checked, limit)
        if reply.error is not None:
            return Refusal(f"raised {excerpt(reply.error, 80)}")
        handed = 0
        for taken, text in reply.texts or ():
            if not 0 < taken <= len(chunks):
                raise Breakdown(f"reported text after {taken} chunks, of {len(chunks)}")
            while handed < taken:
                watch.next_chunk()
                handed += 1
            watch.on_event(text)
        for _ in chunks[handed:]:
            watch.next_chunk()
        return reply.message

    def _time(self, responses: Responses, repeats: int, limit: float) -> float:
        request, began = {"op": "time", "responses": responses, "repeats": repeats}, perf_counter()
        seconds = self._ask(request, _Timed, limit).seconds
        if seconds > (waited := perf_counter() - began):
            raise Breakdown(f"reported {seconds:g} seconds, but answered within {waited:.2g}")
        size = repeats * sum(len(chunk) for chunks in responses for chunk in chunks)
        if not seconds > size / _IMPOSSIBLE_BYTES_PER_SECOND:
            raise Breakdown(f"reported {seconds:g} seconds for {repeats} repeats, which is too few")
        return seconds / repeats

    def _ask(self, request: dict[str, Any], kind: type[Reply], limit: float) -> Reply:
        line = self._exchange(msgspec.json.encode(request) + b"\n", limit)
        try:
            return msgspec.convert(json.loads(line), kind)  # `json` lets a lone surrogate through
        except msgspec.ValidationError as error:
            raise Breakdown(f"answered {excerpt(line.strip(), 40)}: {error}") from None
        except (ValueError, RecursionError):
            shown = excerpt(line.strip(), 40)
            raise Breakdown(f"printed {shown}, which is not JSON: log to standard error") from None

    def _exchange(self, request: bytes, limit: float) -> bytes:
        process = self._process = self._process or subprocess.Popen(
            self._command.line,
            shell=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )

        def send() -> None:
            assert process.stdin
            with suppress(OSError):  # its output or its exit status says more
                process.stdin.write(request)
                process.stdin.flush()

        def receive() -> bytes:
            assert process.stdout
            while (line := process.stdout.readline(_LONGEST_REPLY)).isspace():
                pass
            return line

        sending = _in_background(send)
        with suppress(TimeoutError, subprocess.TimeoutExpired):
            if line := _in_background(receive).result(limit):
                sending.result(limit)
                return line
            process.wait(limit)
        if process.poll() is None:
            raise hung(limit)
        raise Breakdown(f"exited with status {process.returncode} before it answered")


def _repeats_for_a_sample(timer: Timer) -> int:
    """The wait for one repeat covers the pipe, so a longer wait has to show in the time."""
    repeats, least = 1, math.inf
    while True:
        began = perf_counter()
        seconds = timer(repeats) * repeats
        if seconds >= _SAMPLE_SECONDS:
            return repeats
        waited = perf_counter() - began
        least = min(least, waited)
        if waited > 2 * least + _UNREPORTED_SECONDS:
            raise Breakdown(f"reported {seconds:.2g} seconds, but took {waited:.2g}")
        repeats *= 3


def _in_background(job: Callable[[], T]) -> Future[T]:
    """No pool, since it would wait for its threads: a child that has left the command's process
    group outlives it, and can keep a pipe blocked for ever."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(job())
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future


def _kill(process: "subprocess.Popen[bytes]") -> None:
    """With the shell's children."""
    with suppress(OSError):
        if os.name == "posix":
            os.killpg(process.pid, signal.SIGKILL)
        else:
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
