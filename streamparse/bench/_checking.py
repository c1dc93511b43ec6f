"""Whether a contestant is right on a workload."""

from collections.abc import Iterator
from typing import Any

from .._model.wire import JSONObject
from ._liveness import Watch
from ._report import RIGHT, Mark, Score
from ._runner import Breakdown, Refusal, Runner
from ._workloads import CHECKED_CHUNKINGS, Workload

Path = tuple[str | int, ...]
Difference = tuple[Path, Any, Any]

_CONTENT_KEYS = {"type", "text", "thinking", "name", "input", "content", "citations"}
_NO_MESSAGE = Mark("unknown", "there was no message")
_NOT_JUDGED = Mark("unknown", "the content was wrong")


class _Absent:
    def __repr__(self) -> str:
        return "missing"


_ABSENT = _Absent()


def score(runner: Runner, workload: Workload) -> Score:
    """On a workload whose messages are known, under every chunking."""
    wrong_field = late = None
    left_out: dict[str, None] = {}
    for body, expected in zip(workload.bodies, workload.expected or (), strict=True):
        for chunking, cut in CHECKED_CHUNKINGS.items():
            watch, where = Watch(chunks := cut(body)), f" ({chunking} chunks)"
            got = runner.read(chunks, watch)
            if expected is None and isinstance(got, Refusal):
                continue
            why = content_fault(got, expected) if expected else "returned, where raising is right"
            if why:
                rest = _NOT_JUDGED if isinstance(got, dict) else _NO_MESSAGE
                return Score(Mark("wrong", (no_message(got) or why) + where), rest, rest)
            wrong_field = wrong_field or ((why := field_fault(got, expected)) and why + where)
            late = late or ((why := watch.fault()) and why + where)
            left_out |= dict.fromkeys(_left_out(got, expected))
    fields = Mark("partial", f"leaves out {', '.join(left_out)}") if left_out else RIGHT
    return Score(
        RIGHT,
        Mark("wrong", wrong_field) if wrong_field else fields,
        Mark("wrong", late) if late else RIGHT,
    )


def no_message(got: Any) -> str | None:
    """What the contestant did in place of returning a message."""
    if isinstance(got, Refusal):
        return got.why
    if isinstance(got, Breakdown):
        return str(got)
    if isinstance(got, dict):
        return None
    return f"returned {'nothing' if got is None else type(got).__name__}, where a dict is right"


def content_fault(got: Any, expected: JSONObject) -> str | None:
    return no_message(got) or _first(d for d in _differences(got, expected) if _is_content(d[0]))


def field_fault(got: JSONObject, expected: JSONObject | None) -> str | None:
    """The first of the other fields that has a wrong value."""
    return _first(d for d in _field_differences(got, expected) if not _is_left_out(d[1]))


def _left_out(got: JSONObject, expected: JSONObject | None) -> Iterator[str]:
    for path, value, _ in _field_differences(got, expected):
        if _is_left_out(value):
            yield ".".join(key for key in path if isinstance(key, str))


def _is_left_out(value: Any) -> bool:
    """A block starts with an empty signature, so one that is still empty was not taken."""
    return value is None or value is _ABSENT or (isinstance(value, str) and not value)


def _field_differences(got: JSONObject, expected: JSONObject | None) -> Iterator[Difference]:
    return (d for d in _differences(got, expected) if not _is_content(d[0]))


def _is_content(path: Path) -> bool:
    if path[0] != "content":
        return False
    is_opaque = str(path[-1]).startswith("encrypted_") and not _is_in_input(path)
    return len(path) < 3 or (path[2] in _CONTENT_KEYS and not is_opaque)


def _is_in_input(path: Path) -> bool:
    return path[2:3] == ("input",)


def _differences(got: Any, expected: Any, path: Path = ()) -> Iterator[Difference]:
    """Outside a tool's input, null and absent count as equal, and extra keys are ignored."""
    if isinstance(got, dict) and isinstance(expected, dict):
        extra = got if _is_in_input(path) else {"citations": None} if len(path) == 2 else {}
        for key in expected | extra:
            a, b = got.get(key, _ABSENT), expected.get(key, _ABSENT)
            yield from _differences(a, b, (*path, key))
    elif isinstance(got, list | tuple) and isinstance(expected, list):
        for at in range(max(len(got), len(expected))):
            a, b = (items[at] if at < len(items) else _ABSENT for items in (got, expected))
            yield from _differences(a, b, (*path, at))
    elif _is_nothing(got, path) and _is_nothing(expected, path):
        return
    elif got != expected or isinstance(got, bool) != isinstance(expected, bool):
        yield path, got, expected


def _is_nothing(value: Any, path: Path) -> bool:
    if _is_in_input(path) or (path and isinstance(path[-1], int)):
        return False
    return value is None or value is _ABSENT or (path[2:] == ("citations",) and value == [])


def _first(differences: Iterator[Difference]) -> str | None:
    for path, got, expected in differences:
        name = ".".join(map(str, path)) or "the message"
        if expected is _ABSENT:
            return f"{name} is {_shown(got)}, not absent"
        if isinstance(got, str) and isinstance(expected, str):
            pairs = enumerate(zip(got, expected, strict=False))
            at = next((at for at, (a, b) in pairs if a != b), min(len(got), len(expected)))
            if at > 20:  # or both would be shown by a start that is the same
                name, got, expected = f"{name} from character {at}", got[at:], expected[at:]
        return f"{name} is {_shown(got)}, not {_shown(expected)}"
    return None


def _shown(value: Any) -> str:
    text = ascii(value)
    return text if len(text) <= 40 else f"{text[:37]}..."
