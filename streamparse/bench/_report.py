"""What a comparison found."""

from typing import Literal

from msgspec import Struct

from ._measuring import Spread


class Mark(Struct, frozen=True):
    """How a contestant did in one respect."""

    verdict: Literal["right", "partial", "wrong", "unknown"]
    """`partial` is for fields that were left out. Only `wrong` is a failure."""
    detail: str | None = None
    """What was wrong or left out, or why there is no verdict."""


RIGHT = Mark("right")


class Score(Struct, frozen=True):
    """A contestant's marks on one workload."""

    content: Mark
    """The blocks in order, with their text, thinking, names, inputs, results and citations."""
    fields: Mark
    """The rest of the message, such as ids, model, stop reason, usage and signatures."""
    liveness: Mark
    """Whether each piece of text was delivered before the next chunk was read."""
    breakdown: str | None = None
    """What went wrong while it was timed, after it had earned these marks."""

    @property
    def failure(self) -> str | None:
        """The detail of the first mark that is wrong, or else the breakdown."""
        marks = self.content, self.liveness, self.fields
        return next((mark.detail for mark in marks if mark.verdict == "wrong"), self.breakdown)


class Result(Struct, kw_only=True):
    """One contestant on one workload, cut one way. One that is not ranked has no figures."""

    workload: str
    """The workload's name."""
    chunking: str
    """`live` is one event per chunk, and `bulk` is 64 KiB chunks."""
    contestant: str
    """The contestant's name."""
    score: Score
    """Its marks, which cover every chunking."""
    fault: str | None = None
    """Why it is wrong, or on a user's file, how it disagrees."""
    ns_per_event: float | None = None
    """The median round's time, over the number of events on the wire."""
    mb_per_second: float | None = None
    """The workload's size, over the median round's time."""
    median_latency_us: float | None = None
    """From handing over a chunk to an event of it. Not measured for a `Command`."""
    p99_latency_us: float | None = None
    """The same, at the 99th percentile."""
    peak_bytes: int | None = None
    """As `tracemalloc` sees it. Not measured for a `Command`."""
    ratio: Spread | None = None
    """Its time over that of the first contestant that is ranked. This has the `median`, `lowest`
    and `highest` of the rounds."""


class Report(Struct):
    """All that `compare` found."""

    machine: dict[str, str]
    """The hardware and the versions."""
    rounds: int
    """How many times each contestant was timed."""
    awkward: dict[str, dict[str, str | None]]
    """For each awkward stream and each contestant, what it gets wrong, or None if it is right."""
    results: list[Result]
    """A row for each workload, chunking and contestant."""

    def failures(self, contestant: str) -> dict[str, str]:
        """What this contestant gets wrong, by the name of the awkward stream or the workload."""
        found = {stream: faults[contestant] for stream, faults in self.awkward.items()}
        found |= {r.workload: r.score.failure for r in self.results if r.contestant == contestant}
        return {where: why for where, why in found.items() if why}
