"""Keeping the credentials of a request out of whatever quotes it."""

import re
from binascii import a2b_base64
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, repeat
from typing import Any
from urllib.parse import quote, unquote

from . import credentials, urls
from .credentials import SECRET_NAME, SHORTEST_SECRET, Span, is_random, is_token
from .errors import APIError
from .limits import MAX_DEPTH
from .urls import BLANK as BLANK
from .wire import nested, nested_text, objects_in

_HARMLESS_HEADER = (
    r"(?i):.*|host|accept.*|content-.*|connection|user-agent|origin|referer|cache-control|sec-.*"
    r"|transfer-encoding|anthropic-(version|beta)|x-stainless-.*|.*(request-id|date)|traceparent"
)

Headers = Iterable[tuple[str, str]]


class Secrets:
    """Blanks the credentials of one request wherever else they stand.

    What is known to be one is blanked everywhere. What only may be one, such as the value of a
    header of unknown name, is blanked in errors, and left alone in content.
    """

    def __init__(self, headers: Headers = (), request: Any = None) -> None:
        self.known: set[str] = set()
        self.suspected: set[str] = set()
        self._model = nested_text(request, "model")  # gateways route by it, and errors name it
        self.learn_headers([*headers, *(nested(request, "extra_headers") or {}).items()])
        for server in objects_in(nested(request, "mcp_servers")):
            self.learn([nested_text(server, "authorization_token") or ""])
            self.learn_url(nested_text(server, "url") or "")

    def learn(self, words: Iterable[str], is_sure: bool = True) -> None:
        """Short words and plain ones are placeholders, and blanking them would damage prompts."""
        for word in words:
            is_plain = re.fullmatch(r"[A-Za-z]{,15}|[\d:.TZ-]{,10}", word)
            if len(word) < SHORTEST_SECRET or word == self._model or "[redacted" in word:
                continue
            if is_sure and not is_plain:
                self.known |= _spellings(word)
            elif is_sure or not is_plain or is_token(word):
                self.suspected |= _spellings(word)

    def learn_headers(self, headers: Headers) -> None:
        for name, value in headers:
            if not isinstance(value, str) or re.fullmatch(_HARMLESS_HEADER, name):
                continue
            scheme, _, rest = value.partition(" ")
            is_sure = re.search(SECRET_NAME, name) or scheme.lower() in ("bearer", "basic")
            self.learn(value.split(), bool(is_sure))
            parts = [*value.split(), *re.findall(r'[=:] ?"?([^\s;,"]+)', value)]
            if scheme.lower() == "basic":
                with suppress(ValueError):
                    self.learn(a2b_base64(rest).decode().split(":", 1)[1:])
            self.learn(parts, is_sure=False)
            if not name.lower().endswith("id"):
                self.learn(filter(is_random, parts))

    def learn_url(self, url: str, is_endpoint: bool = True) -> str:
        """Gives the URL without its credentials."""
        url, secrets, suspects = urls.strip(url, is_endpoint)
        self.learn(secrets)
        self.learn(suspects, is_sure=is_endpoint)
        return url

    def find(self, text: str, is_error: bool) -> Iterator[Span]:
        """Where the secrets are. The spans come in no order, and may overlap."""
        for secret in chain(self.known, self.suspected if is_error else ()):
            end = 0
            while (start := text.find(secret, end)) >= 0:
                yield start, (end := start + len(secret))
        yield from credentials.shaped(text)
        if is_error:
            yield from credentials.labelled(text)

    def clean_text(self, text: str) -> str:
        return blanked(text, self.find(text, is_error=True))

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


def merged(spans: Iterable[Span]) -> list[Span]:
    """In order, with those that overlap made one."""
    apart: list[Span] = []
    for start, end in sorted(spans):
        if apart and start < apart[-1][1]:
            start, end = apart[-1][0], max(end, apart.pop()[1])
        apart.append((start, end))
    return apart


def blanked(
    text: str, spans: Iterable[Span], blank_for: Callable[[str], str] = lambda secret: BLANK
) -> str:
    parts, position = [], 0
    for start, end in merged(spans):
        parts += [text[position:start], blank_for(text[start:end])]
        position = end
    return "".join(parts) + text[position:]


def _spellings(word: str) -> set[str]:
    """As URLs and the various JSON encoders write it."""
    spellings = {word, unquote(word), quote(word, safe="", errors="replace")}
    escaped = word.replace("\\", "\\\\").replace('"', '\\"')
    spellings |= {escaped, escaped.replace("/", "\\/"), escaped.replace("+", "\\u002B")}
    for special in ("[<>&]", "[<>&=']"):
        spellings.add(re.sub(special, lambda found: f"\\u{ord(found[0]):04x}", escaped))
    return spellings
