"""Judging contestants on a user's file, whose right messages nobody knows."""

from typing import Any

from msgspec.structs import replace

from ._checking import content_fault, field_fault, no_message, score
from ._liveness import Watch
from ._report import Mark, Score
from ._runner import Breakdown, Refusal, Runner
from ._workloads import CHECKED_CHUNKINGS, Workload, named

_UNKNOWN = Mark("unknown", "a file has no known answer")


class Agreement:
    """Who disagrees with whom, and what can be timed. The `typical` workload gives the marks
    that a file cannot, so that a parser which does no work is not ranked here either."""

    def __init__(self, runners: dict[str, Runner], workload: Workload) -> None:
        known = named("typical")
        self.scores = {name: _carried_over(score(r, known)) for name, r in runners.items()}
        self.remarks: dict[str, str] = {}
        self.bodies: list[bytes] = []
        self.readers = set(runners)
        for number, body in enumerate(workload.bodies, 1):
            outcomes = {name: _outcomes(runner, body) for name, runner in runners.items()}
            self._compare(outcomes, f"on response {number}, ")
            readers = {name for name, got in outcomes.items() if not any(map(no_message, got))}
            if 2 * len(readers) > len(runners):  # one that most refuse is no test of speed
                self.bodies.append(body)
                self.readers &= readers

    def _compare(self, outcomes: dict[str, list[Any]], where: str) -> None:
        for name, ours in outcomes.items():
            others = {
                other: theirs[0]
                for other, theirs in outcomes.items()
                if other != name and isinstance(theirs[0], dict | Refusal)
            }
            for other, theirs in others.items():
                if why := _disagreement(ours, theirs, with_fields=True):
                    self.remarks.setdefault(name, f"{where}differs from {other}: {why}")
            why = next((str(got) for got in ours if isinstance(got, Breakdown)), None)
            # The first contestant is the reference, which may well be right alone.
            if not why and len(others) > 1 and name != next(iter(outcomes)):
                first, *rest = others.values()
                is_agreed = isinstance(first, dict) and not _disagreement(rest, first)
                if is_agreed and (why := _disagreement(ours, first)):
                    why = f"differs from all the others: {why}"
            if why and self.scores[name].content.verdict != "wrong":
                self.scores[name] = replace(self.scores[name], content=Mark("wrong", where + why))


def _outcomes(runner: Runner, body: bytes) -> list[Any]:
    cuts = [cut(body) for cut in CHECKED_CHUNKINGS.values()]
    return [runner.read(chunks, Watch([])) for chunks in cuts]


def _disagreement(outcomes: list[Any], theirs: Any, with_fields: bool = False) -> str | None:
    for got in outcomes:
        if isinstance(theirs, Refusal):
            if not isinstance(got, Refusal):
                return no_message(got) or "returned a message, where that one raised"
        elif why := content_fault(got, theirs) or (with_fields and field_fault(got, theirs)):
            return why
    return None


def _carried_over(known: Score) -> Score:
    def carried(mark: Mark) -> Mark:
        if mark.verdict == "right":
            return _UNKNOWN
        return Mark(mark.verdict, f"on the typical workload, {mark.detail}")

    is_live = known.liveness.verdict == "right"
    liveness = known.liveness if is_live else carried(known.liveness)
    return Score(carried(known.content), carried(known.fields), liveness)
