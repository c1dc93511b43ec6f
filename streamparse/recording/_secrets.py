"""What may be written down about an HTTP exchange. Recording and importing both use it."""

import re
from typing import Any

from .._decoding import strict_json
from .._model import urls
from .._model.credentials import SECRET_NAME, SHORTEST_SECRET, Span, labelled
from .._model.errors import LimitError
from .._model.secrets import BLANK, Headers, Secrets, blanked
from .._model.wire import JSONObject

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
_PAGE_TYPES = ("web_search_result", "web_search_result_location", "web_fetch_result")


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


def as_written(request: JSONObject, headers: Headers = (), url: str = "") -> JSONObject:
    """A copy of a live request's body as a recording has it, whatever its credentials are.

    A body that was written already comes back the same.
    """
    return RequestSecrets(headers, request, url).clean_request(request) or {}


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
    """Also finds the credentials in a request's body."""

    def __init__(self, headers: Headers = (), request: Any = None, url: str = "") -> None:
        super().__init__(headers, request)
        self.learn_url(url)

    def clean_request(self, request: JSONObject | None) -> JSONObject | None:
        return None if request is None else dict(self.clean_content(request))

    def clean_content(self, value: Any) -> Any:
        """A copy of a request or of a part of one."""
        known = len(self.known)
        cleaned = self._clean(value, "", is_content=False)
        # What was learnt on the way may have stood earlier too.
        return cleaned if len(self.known) == known else self._clean(cleaned, "", is_content=False)

    def _clean(self, value: Any, key: str, is_content: bool) -> Any:
        """Inputs, schemas and pages that were found are content, whatever their keys are."""
        if isinstance(value, list):
            return [self._clean(item, key, is_content) for item in value]
        if isinstance(value, dict):
            if value.get("type") == "base64" and value.keys() <= {"type", "media_type", "data"}:
                return dict(value)
            if key.endswith("headers"):
                self.learn_headers(value.items())
                if not is_content:
                    return dict.fromkeys(value, BLANK)
            is_content = is_content or key in _CONTENT_KEYS or value.get("type") in _PAGE_TYPES
            cleaned = {}
            for name, item in value.items():
                if name == "url" and isinstance(item, str) and not is_content:
                    item = self.learn_url(item, is_endpoint=key == "mcp_servers")
                cleaned[self._clean_words(name)] = self._clean(item, name, is_content)
            return cleaned
        if not isinstance(value, str):
            return value
        if re.search(SECRET_NAME, key):
            if not is_content:
                self.learn([value])
                return BLANK
            self.learn_labelled(f"{key}={value}")
        return self._clean_words(value)

    def _clean_words(self, text: str) -> str:
        if len(text) < SHORTEST_SECRET:
            return text
        return blanked(text, [*self.learn_labelled(text), *self.find(text, is_error=False)])

    def learn_labelled(self, text: str) -> list[Span]:
        spans = list(labelled(text))
        self.learn(text[start:end] for start, end in spans)
        return spans
