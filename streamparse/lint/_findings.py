"""Findings, and the tally that folds the repeats of a mistake into one."""

import json
from typing import Any

from msgspec import Struct

from .._model.secrets import Secrets
from ..ui._text import printable
from ._rules import RULES, Severity

NOTHING: Any = object()
_LONGEST_DETAIL = 300
_LONGEST_QUOTE = 80
_SEARCHED = 4096  # far more than is shown, so that no cut leaves half of a credential


class Finding(Struct, kw_only=True):
    """One kind of mistake in one file, at the first place where it is. `str()` explains it."""

    code: str
    """The rule's stable name, such as `missing_event_line`."""
    severity: Severity
    """An `error` breaks an official SDK or loses content. Both SDKs survive a `warning`. A `note`
    is no mistake, but says that something was not checked."""
    file: str | None
    """The path, if the source was one."""
    response: int | None
    """The response's place in its source, from 1. None if the finding is about the file."""
    event: int | None
    """The event's place in its response, from 1. None if the finding is about the response."""
    detail: str
    """What was found, with control characters escaped and credentials blanked. The wording may
    change."""
    expected: str
    """What the API sends there."""
    effect: str
    """What the mistake does to clients."""
    count: int = 1
    """How often it is in the source."""

    def __str__(self) -> str:
        place = [
            _one_line(self.file or ""),
            f"response {self.response}" if self.response else "",
            f"event {self.event}" if self.event else "",
        ]
        where = ", ".join(filter(None, place)) or "the input"
        more = f" (and {self.count - 1:,} more)" if self.count > 1 else ""
        return (
            f"{self.severity}[{self.code}]: {self.detail}\n"
            f"  at:       {where}{more}\n"
            f"  expected: {self.expected}\n"
            f"  effect:   {self.effect}"
        )


class Tally:
    """The findings of one source, and the place that the reading has reached."""

    def __init__(self, file: str | None = None, secrets: Secrets | None = None) -> None:
        self.responses = 0
        self.events = 0
        self.errors = 0
        self.response: int | None = None
        self.event: int | None = None
        self._file = file
        self._secrets = secrets or Secrets()
        self._found: dict[tuple[str, str], Finding] = {}

    @property
    def findings(self) -> list[Finding]:
        """Errors first, and otherwise in the order of the source."""
        order = ["error", "warning", "note"]
        return sorted(self._found.values(), key=lambda found: order.index(found.severity))

    def add(self, code: str, detail: str, quoting: Any = NOTHING, about: str = "") -> None:
        """`about` keeps apart the findings of one code. The stream must not choose its words."""
        rule = RULES[code]
        self.errors += rule.severity == "error"
        if earlier := self._found.get((code, about)):
            earlier.count += 1
            return
        detail = self._safe(detail, _LONGEST_DETAIL)
        if quoting is not NOTHING:
            detail += " " + self._safe(self._as_text(quoting), _LONGEST_QUOTE)
        self._found[code, about] = Finding(
            code=code,
            file=self._file,
            response=self.response,
            event=self.event,
            detail=detail,
            **rule._asdict(),
        )

    def _as_text(self, value: Any) -> str:
        if isinstance(value, bytes):
            return f"`{value[:_SEARCHED].decode(errors='backslashreplace').strip()}`"
        return json.dumps(value, ensure_ascii=False)

    def _safe(self, text: str, length: int) -> str:
        text = self._secrets.clean_text(text[:_SEARCHED])
        return _one_line(text[:length]) + ("..." if len(text) > length else "")


def _one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")
