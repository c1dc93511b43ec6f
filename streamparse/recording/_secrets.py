"""What may be written down about an HTTP exchange. Recording and importing both use it."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from .._decoding import strict_json
from .._model import urls
from .._model.credentials import SECRET_NAME, SHORTEST_SECRET, Span, is_random, labelled
from .._model.errors import LimitError
from .._model.secrets import BLANK, Headers, Secrets, blanked
from .._model.wire import JSONObject
from ._anonymising.vocabulary import is_made_of_api_words

_ALLOWED_HEADERS = {
    "content-type",
    "anthropic-version",
    "anthropic-beta",
    "request-id",
    "retry-after",
    "retry-after-ms",
    "x-should-retry",
}
_MESSAGES_PATH = re.compile(r"(/messages|[rR]awPredict|/invoke(-with-response-stream)?)/?$")
_COUNT_PATH = re.compile(r"/count[-_]tokens(:rawPredict)?/?$")
_CONTENT_KEYS = ("input", "input_examples", "input_schema", "schema")
PUBLIC_TYPES = ("web_search_result", "web_search_result_location")
"""What a search engine shows is no secret, even a title such as "Wi-Fi password: WPA2 or WPA3?"."""
_PAGE_TYPES = (*PUBLIC_TYPES, "web_fetch_result")
_FINGERPRINT = re.compile(r"(\[redacted:\w+\])")
# Blanking these wherever they stand would damage other text, or the JSON around it.
_ORDINARY = r"(?s).{,3}|[A-Z]?[a-z]+|[A-Z]+|[\d\W]+|.*\[redacted.*"
_UNGUESSABLE = 32  # characters


def is_messages_call(url: str, request: JSONObject | None) -> bool:
    """Other traffic of the same client, such as a token exchange, is never written."""
    path = _without_query(url)
    has_messages = request is not None and "messages" in request
    return bool(_MESSAGES_PATH.search(path)) or (
        has_messages and not path.endswith(("/count_tokens", "/completions"))
    )


def is_recorded_call(method: str, url: str, request: JSONObject | None) -> bool:
    """Whether a cassette holds it: a message, streamed or not, or a count of tokens."""
    is_count = _COUNT_PATH.search(_without_query(url)) is not None
    return method.upper() == "POST" and (is_count or is_messages_call(url, request))


def is_blanked_further(written: str, asked: str) -> bool:
    """Whether they differ only where `asked` has a secret whose fingerprint it also has.

    A password may stand bare in a prompt, and be named only by a later call. That call is replayed
    with the fingerprint, so nothing in the next request shows the bare one to be a secret.
    """
    first, *rest = _FINGERPRINT.split(written)
    if not rest or not asked.startswith(first):
        return False
    position, present = len(first), set(_FINGERPRINT.findall(asked))
    for fingerprint, after in zip(rest[::2], rest[1::2], strict=True):
        if asked.startswith(fingerprint + after, position):
            position += len(fingerprint + after)
            continue
        end = asked.find(after, position + 1)
        if end < 0 or fingerprint not in present:
            return False
        if _fingerprint(_unescaped(asked[position:end])) != fingerprint:
            return False
        position = end + len(after)
    return position == len(asked)


def clean_headers(headers: Headers) -> dict[str, str]:
    return {name.lower(): value for name, value in headers if name.lower() in _ALLOWED_HEADERS}


def clean_url(url: str) -> str:
    return urls.strip(_without_query(url), is_endpoint=True).url


def _without_query(url: str) -> str:
    return re.split(r"[?#]", url, maxsplit=1)[0]


def read_request(body: bytes | str | None) -> JSONObject | None:
    """A body that is no JSON object cannot be searched for secrets, so it is left out."""
    try:
        request = strict_json.decode(body or "")
    except (ValueError, LimitError):
        return None
    return request if isinstance(request, dict) else None


class RequestSecrets(Secrets):
    """Also finds the credentials in a request's body.

    The request's own get the plain blank, so that it matches whoever sends it. One that is content
    gets a fingerprint, the same in a request and in a response, so that requests stay apart.
    """

    def __init__(self, headers: Headers = (), request: Any = None, url: str = "") -> None:
        self._own: set[str] = set()
        self.words: set[str] = set()
        """Passwords that may be part of another word, and so count only where they stand alone."""
        self.behind: dict[str, set[str]] = {}
        """The secrets that each fingerprint has taken the place of."""
        super().__init__(headers, request)
        self.learn_url(url)

    def learn(self, words: Iterable[str], is_sure: bool = True) -> None:
        super().learn(words := list(words), is_sure)
        if is_sure:
            self._own.update(map(_unescaped, words))

    @property
    def count(self) -> int:
        """It grows with each secret that is learnt."""
        return len(self.known) + len(self._own) + len(self.words)

    def find(self, text: str, is_error: bool) -> Iterator[Span]:
        yield from super().find(text, is_error)
        for word in filter(text.__contains__, self.words):
            alone = rf"(?:(?<![A-Za-z0-9_\\])|(?<=\\[nrt])){re.escape(word)}(?![A-Za-z0-9_])"
            yield from (found.span() for found in re.finditer(alone, text))

    def blank_for(self, secret: str) -> str:
        secret = _unescaped(secret)
        if secret in self._own:
            return BLANK
        self.behind.setdefault(fingerprint := _fingerprint(secret), set()).add(secret)
        return fingerprint

    def clean_request(self, request: JSONObject | None) -> JSONObject | None:
        return None if request is None else dict(self.clean_content(request))

    def clean_content(self, value: Any) -> Any:
        """A copy of a request or of a part of one."""
        count = self.count
        cleaned = self._clean(value, "", is_content=False)
        # What was learnt on the way may have stood earlier too.
        return self._clean(value, "", is_content=False) if self.count != count else cleaned

    def _clean(self, value: Any, key: str, is_content: bool) -> Any:
        """Inputs, schemas and pages that were found are content, whatever their keys are."""
        if isinstance(value, list):
            return [self._clean(item, key, is_content) for item in value]
        if isinstance(value, dict):
            if value.get("type") == "base64" and value.keys() <= {"type", "media_type", "data"}:
                return dict(value)
            if key.endswith("headers"):
                if not is_content:
                    self.learn_headers(value.items())
                    return dict.fromkeys(value, BLANK)
                self.known |= Secrets(value.items()).known
            is_content = is_content or key in _CONTENT_KEYS or value.get("type") in _PAGE_TYPES
            cleaned = {}
            for name, item in value.items():
                if name == "url" and isinstance(item, str) and not is_content:
                    item = self.learn_url(item, is_endpoint=key == "mcp_servers")
                if isinstance(item, str) and value.get("type") in PUBLIC_TYPES:
                    item = self.blank(item, list(self.find(item, is_error=False)))
                else:
                    item = self._clean(item, name, is_content)
                cleaned[self._clean_words(name)] = item
            return cleaned
        if not isinstance(value, str):
            return value
        if not is_content and re.search(SECRET_NAME, key):
            self.learn([value])
            return BLANK
        return self._clean_words(value, key)

    def _clean_words(self, text: str, key: str = "") -> str:
        if len(key) + len(text) < SHORTEST_SECRET and not self.words:
            return text
        return self.blank(text, [*self.learn_field(key, text), *self.find(text, is_error=False)])

    def blank(self, text: str, spans: list[Span]) -> str:
        return blanked(text, spans, self.blank_for)

    def learn_field(self, key: str, text: str) -> list[Span]:
        """The labelled values in a string of content, whose key may be the label."""
        spans = self.learn_labelled(text)
        if re.search(SECRET_NAME, key):
            quote = "'" if '"' in text else '"'
            shift = len(key) + 2
            found = self.learn_labelled(f"{key}={quote}{text}{quote}")
            spans += [(start - shift, end - shift) for start, end in found if start >= shift]
        return spans

    def learn_labelled(self, text: str) -> list[Span]:
        spans = list(labelled(text))
        for start, end in spans:
            if is_made_of_api_words(word := text[start:end]):
                continue  # blanking it everywhere would damage the events themselves
            super().learn([word])
            if word not in self.known and not re.fullmatch(_ORDINARY, word):
                self.words |= {word, json.dumps(word)[1:-1]}
            if not word.isascii():  # as a response's body has it, which is read as Latin-1
                raw = word.encode(errors="replace").decode("latin-1")
                super().learn([raw, json.dumps(word)[1:-1]])
        return spans


def _unescaped(secret: str) -> str:
    """One spelling, whether it stood in a string, in a URL or in the bytes of nested JSON."""
    with suppress(UnicodeError):
        secret = secret.encode("latin-1").decode()
    secret = re.sub(r"(?<!\\)\\++u([0-9a-fA-F]{4})", lambda found: chr(int(found[1], 16)), secret)
    secret = re.sub(r"\\+", r"\\", secret)
    for escape, character in zip('nrt/"', '\n\r\t/"', strict=True):
        secret = secret.replace(f"\\{escape}", character)
    return unquote(secret.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def _fingerprint(secret: str) -> str:
    """What could be guessed gets so few digits that one in 256 wrong guesses fits as well."""
    from hashlib import sha256

    is_unguessable = len(secret) >= _UNGUESSABLE and is_random(secret)
    digest = sha256(b"streamparse.recording" + secret.encode()).hexdigest()
    return f"[redacted:{digest[: 12 if is_unguessable else 2]}]"
