"""Keeping the credentials of a request out of whatever quotes it."""

import re
from collections.abc import Iterable
from itertools import repeat
from typing import Any

from .errors import APIError
from .limits import MAX_DEPTH
from .wire import nested, nested_text, objects_in

BLANK = "[redacted]"
SECRET_NAME = r"(?i)token$|key$|auth$|secret|password|credential|authorization|cookie"
"""For the name of a header or of a request's field."""
_API_KEY = r"sk-ant-[\w-]{8,}"
_IN_URL = r"(?<==)[^&#]+|(?<=:)[^/@]+(?=@)"
_SHORTEST_SECRET = 8

Headers = Iterable[tuple[str, str]]


class Secrets:
    """Blanks the credentials of one request wherever else they stand."""

    def __init__(self, headers: Headers = (), request: Any = None) -> None:
        self._known: set[str] = set()
        for name, value in [*headers, *(nested(request, "extra_headers") or {}).items()]:
            if isinstance(value, str) and re.search(SECRET_NAME, name):
                self.learn(value.split())
        for server in objects_in(nested(request, "mcp_servers")):
            self.learn([nested_text(server, "authorization_token") or ""])
            self.learn_url(nested_text(server, "url") or "")

    def learn(self, words: Iterable[str]) -> None:
        """Short words and plain ones are placeholders, and blanking them would damage prompts."""
        for word in words:
            if len(word) >= _SHORTEST_SECRET and not (word.isalpha() and len(word) < 16):
                self._known |= {word, word.replace("/", "\\/")}  # as some JSON encoders write it

    def learn_url(self, url: str) -> None:
        """Its password, and its query, which may be signed."""
        self.learn(re.findall(_IN_URL, url))

    def clean_text(self, text: str) -> str:
        for secret in sorted(self._known, key=len, reverse=True):
            text = text.replace(secret, BLANK)
        return re.sub(_API_KEY, BLANK, text)

    def clean_bytes(self, data: bytes) -> bytes:
        return self.clean_text(data.decode("latin-1")).encode("latin-1")

    def clean_value(self, value: Any, depth: int = MAX_DEPTH + 1) -> Any:
        """A copy of a JSON value."""
        if not depth:
            return BLANK
        if isinstance(value, dict):
            keys = [self.clean_text(str(key)) for key in value]
            return dict(zip(keys, self.clean_value([*value.values()], depth), strict=True))
        if isinstance(value, list):
            return [*map(self.clean_value, value, repeat(depth - 1))]
        cleaned = self.clean_text(str(value))
        return value if cleaned == str(value) else cleaned

    def appear_in(self, error: BaseException | None) -> bool:
        """Whether a traceback of `error` would show one."""
        import traceback

        shown = "".join(traceback.format_exception(error, limit=0)) + repr(error)
        return self.clean_text(shown) != shown

    def clean_error(self, error: BaseException) -> None:
        """Blank its text and its body, and cut it loose from a cause that quotes a credential."""
        error.args = (self.clean_text(str(error)), *error.args[1:])
        if isinstance(error, APIError):
            error.body = self.clean_value(error.body)
        if self.appear_in(error.__cause__ or error.__context__):
            error.__cause__ = error.__context__ = None
