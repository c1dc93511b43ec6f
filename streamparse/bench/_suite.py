"""Giving a point for each awkward stream."""

from functools import partial
from typing import Any

from ._awkward import PLAIN, Case
from ._checking import content_fault, field_fault, no_message
from ._liveness import Watch
from ._runner import Refusal, Runner
from ._workloads import CHECKED_CHUNKINGS, Chunking, by_size

_CHUNKINGS: dict[str, Chunking] = {**CHECKED_CHUNKINGS, "one-byte": partial(by_size, size=1)}


def faults(runner: Runner, cases: dict[str, Case]) -> dict[str, str | None]:
    """For each case, why it earns no point."""
    plain = runner.read([cases[PLAIN].body], Watch([]))
    found = {name: _fault(runner, case, plain) for name, case in cases.items()}
    if not no_message(plain):
        runner.forgive()  # one that hangs on cut streams may still read the workloads
    return found


def _fault(runner: Runner, case: Case, plain: Any) -> str | None:
    for chunking, cut in _CHUNKINGS.items():
        if why := _misfit(runner.read(cut(case.body), Watch([])), case, plain):
            return f"{why} ({chunking} chunks)"
    return None


def _misfit(got: Any, case: Case, plain: Any) -> str | None:
    """Raising is to the credit only of one that reads the plain stream."""
    if case.rule in ("content", "fields"):
        assert case.message
        why = content_fault(got, case.message)
        return why or (field_fault(got, case.message) if case.rule == "fields" else None)
    if isinstance(got, Refusal):
        return (
            "raised, but gave no message for a whole stream either" if no_message(plain) else None
        )
    if why := no_message(got):
        return why
    if case.message:
        return content_fault(got, case.message)
    if case.rule == "error":
        return "returned a message, where raising is right: the stream ended in an error event"
    sign = "gave it a stop reason" if got.get("stop_reason") else "gave no stop reason"
    return f"returned a cut message and {sign}, where raising is right"
