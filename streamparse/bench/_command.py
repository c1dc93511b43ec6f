"""Running a contestant in another process. docs/bench.md has the protocol."""

import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import perf_counter
from typing import Any, TypeVar

import msgspec
from msgspec import UNSET, Struct

from .._model.errors import excerpt
from ._liveness import Watch
from ._measuring import Timer
from ._runner import Breakdown, Refusal, Responses, Runner, hung

_SAMPLE_SECONDS = 0.05
_LATER_WARM_UPS = 1 / 8
_LONGEST_REPLY = 1 << 29
_IMPOSSIBLE_BYTES_PER_SECOND = 1e11


class Command(Struct, frozen=True):
    """A contestant in any language: a program that answers requests on its standard streams."""

    line: str
    """The shell command that starts it."""
    warm_up: float = 2.0
    """Seconds that it runs before it is first timed, for the sake of a just-in-time compiler.
    Before each later workload and chunking it gets an eighth of that."""


class _Checked(Struct):
    message: Any = UNSET
    error: str | None = None
    texts: list[tuple[int, str]] | None = None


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
        timer, repeats = super().timer(responses), 1
        deadline = perf_counter() + self._warm_up
        self._warm_up = self._command.warm_up * _LATER_WARM_UPS
        while timer(repeats) * repeats < _SAMPLE_SECONDS:  # one that ignores `repeats` is found out
            repeats *= 3
        while perf_counter() < deadline:
            timer(repeats)
        return timer

    def close(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(OSError), process:  # which closes the pipes, and waits
                _kill(process)

    def _read(self, chunks: list[bytes], watch: Watch, limit: float) -> Any:
        reply = self._ask({"op": "check", "chunks": chunks}, _Checked, limit)
        if reply.error is not None:
            return Refusal(f"raised {excerpt(reply.error, 80)}")
        if reply.message is UNSET:
            raise Breakdown("answered a check with neither `message` nor `error`")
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
            if not line:
                raise Breakdown(f"exited with status {process.wait()} before it answered")
            return line

        with ThreadPoolExecutor(2) as threads:  # either pipe may block
            sending = threads.submit(send)
            try:
                line = threads.submit(receive).result(limit)
                sending.result(limit)
                return line
            except BaseException as error:
                _kill(process)
                raise hung(limit) if isinstance(error, TimeoutError) else error from None


def _kill(process: "subprocess.Popen[bytes]") -> None:
    """With the shell's children."""
    with suppress(OSError):
        if os.name == "posix":
            os.killpg(process.pid, signal.SIGKILL)
        else:
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
