"""Whether a contestant is right. Null and absent count as equal."""

from itertools import product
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


def disagreement(
    contestants: dict[str, Contestant], body: bytes
) -> tuple[dict[str, str], list[str]]:
    """With no known answer, nobody is wrong. Gives how each differs, and who returned a message."""
    every = {name: outcomes(contestant, body) for name, contestant in contestants.items()}
    found: dict[str, str] = {}
    for (name, ours), (other, theirs) in product(every.items(), repeat=2):
        view = None if isinstance(theirs["live"], Exception) else theirs["live"]
        for got in ours.values():
            if why := _misfit(got, view):
                why = "returned a message, where that one raised" if view is None else why
                found.setdefault(name, f"differs from {other}: {why}")
    readers = [
        n for n, got in every.items() if not any(isinstance(o, Exception) for o in got.values())
    ]
    return found, readers


def _misfit(got: Any, expected: Any) -> str | None:
    if isinstance(got, Exception):
        return expected and f"raised {type(got).__name__}: {excerpt(str(got), 60)}"
    return (
        "returned, where raising is right" if expected is None else first_difference(got, expected)
    )


def _shown(value: Any) -> str:
    text = ascii(value)
    return text if len(text) <= 40 else f"{text[:37]}..."
