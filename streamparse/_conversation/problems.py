"""What a check on a request reports."""

from typing import Literal

from msgspec import Struct


class Problem(Struct, frozen=True):
    severity: Literal["error", "warning"]
    """An error means that the API would refuse the request, or that it breaks ZDR where asked."""
    code: str
    path: str
    """Where, as the API writes it: `messages.1.content.0`."""
    text: str
    mend: str


def error(code: str, path: str, text: str, mend: str) -> Problem:
    return Problem("error", code, path, text, mend)


def newer_version(code: str, path: str, what: str) -> Problem:
    text = f"API version 2026-10-21, which the SDK sends, refuses {what}."
    return Problem("warning", code, path, text, "Remove it, or send version 2023-06-01.")
