"""What an error's body says went wrong. A gateway wraps its provider's words in its own."""

from collections.abc import Iterator
from contextlib import suppress
from string import ascii_letters, digits
from typing import Any

import msgspec

_WORDING = ("message", "msg", "error", "errors", "detail", "details", "cause", "innererror")
_WRAPPING = ("metadata", "raw", "param")
_DEEPEST = 10
_MOST_CAUSES = 8
_LONGEST = 1000


def describe(body: Any) -> str:
    """The body's message, and then each cause that adds to it, in a few thousand characters."""
    said: list[str] = []
    for words in _words_in(body, "", _DEEPEST):
        words = _shortened(words, _LONGEST if len(said) < 2 else _LONGEST // 4)
        if not any(words in earlier for earlier in said):
            said.append(words)
        if len(said) > _MOST_CAUSES:
            break
    return f"{said[0]} ({'; '.join(said[1:])})" if said[1:] else "".join(said)


def _words_in(value: Any, key: str, depth: int) -> Iterator[str]:
    if not depth:
        return
    if isinstance(value, list):
        for item in value:
            yield from _words_in(item, key, depth - 1)
    elif isinstance(value, dict):
        names = [name for name in (*_WORDING, *_WRAPPING) if value.get(name)]
        for name in names:
            yield from _words_in(value[name], name, depth - 1)
        if key == "raw" and not names:
            yield str(value)
    elif isinstance(value, str) and value.strip():
        inner: list[str] = []
        if value.lstrip().startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                inner += _words_in(msgspec.json.decode(value), key, depth - 1)
        yield from inner or [f"param: {value}" if key == "param" else value]


def _shortened(text: str, length: int) -> str:
    """It ends between words, since half a credential could no longer be found and blanked."""
    if len(text) <= length:
        return text
    return text[:length].rstrip(ascii_letters + digits + "-_.+/=%~") + "..."
