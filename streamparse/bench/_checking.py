"""Whether a contestant is right. Null and absent count as equal."""

from typing import Any

from .._model.errors import excerpt
from ._contestants import Contestant
from ._workloads import CHECKED_CHUNKINGS, Workload


def first_difference(got: Any, expected: Any, path: str = "") -> str | None:
    """The path of the first value that differs, with both values."""
    if isinstance(got, dict) and isinstance(expected, dict):
        pairs = [(key, got.get(key), expected.get(key)) for key in expected | got]
    elif isinstance(got, list) and isinstance(expected, list):
        size = max(len(got), len(expected))
        pairs = list(zip(range(size), got + [None] * size, expected + [None] * size, strict=False))
    elif got == expected and isinstance(got, bool) == isinstance(expected, bool):
        return None
    else:
        return f"{path or 'the message'} is {_shown(got)}, not {_shown(expected)}"
    differences = (first_difference(a, b, f"{path}.{key}".lstrip(".")) for key, a, b in pairs)
    return next(filter(None, differences), None)


def outcomes(contestant: Contestant, body: bytes) -> dict[str, Any]:
    """For each chunking, the message or the exception."""
    found: dict[str, Any] = {}
    for name, cut in CHECKED_CHUNKINGS.items():
        try:
            found[name] = contestant(cut(body), lambda event: None)
        except Exception as error:
            found[name] = error
    return found


def fault(contestant: Contestant, workload: Workload) -> str | None:
    """What the contestant gets wrong on a workload whose messages are known."""
    for body, expected in zip(workload.bodies, workload.expected or (), strict=True):
        for chunking, got in outcomes(contestant, body).items():
            if why := _misfit(got, expected):
                return f"{why} ({chunking} chunks)"
    return None


def disagreements(contestants: dict[str, Contestant], workload: Workload) -> dict[str, str]:
    """With no known answer, each contestant is held against what most of them say."""
    found: dict[str, str] = {}
    for number, body in enumerate(workload.bodies, 1):
        every = {name: outcomes(contestant, body) for name, contestant in contestants.items()}
        views = {
            name: None if isinstance(o["live"], Exception) else o["live"]
            for name, o in every.items()
        }
        allies = {
            name: [other for other in every if not _misfit(every[other]["live"], view)]
            for name, view in views.items()
        }
        leader = max(allies, key=lambda name: len(allies[name]))
        for name, by_chunking in every.items():
            for got in by_chunking.values():
                if why := _misfit(got, views[leader]):
                    others = ", ".join(allies[leader])
                    found.setdefault(name, f"differs from {others} on response {number}: {why}")
    return found


def _misfit(got: Any, expected: Any) -> str | None:
    if isinstance(got, Exception):
        return expected and f"raised {type(got).__name__}: {excerpt(str(got), 60)}"
    return (
        "returned a message, where raising is right"
        if expected is None
        else first_difference(got, expected)
    )


def _shown(value: Any) -> str:
    text = ascii(value)
    return text if len(text) <= 40 else f"{text[:37]}..."
