"""A report, library by library."""

from dataclasses import dataclass

from streamparse.bench._workloads import by_event

WORKLOADS = {"typical": "A typical response", "long": "The long stream"}


@dataclass
class Row:
    name: str
    points: int
    scores: list
    milliseconds: dict
    """For one response, by workload and chunking. Absent where the library is not ranked."""


def rows(report, workloads):
    events = {w.name: sum(len(by_event(b)) for b in w.bodies) / len(w.bodies) for w in workloads}

    def row(name):
        results = [result for result in report.results if result.contestant == name]
        times = {
            (r.workload, r.chunking): r.ns_per_event * events[r.workload] / 1e6
            for r in results
            if r.ratio
        }
        points = sum(not faults[name] for faults in report.awkward.values())
        return Row(name, points, [result.score for result in results], times)

    return [row(name) for name in dict.fromkeys(result.contestant for result in report.results)]


def shown(milliseconds):
    if milliseconds is None:
        return "not ranked"
    digits = 2 if milliseconds < 1 else 1 if milliseconds < 20 else 0
    return f"{milliseconds:,.{digits}f} ms"
