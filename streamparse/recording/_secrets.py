"""What may be written down about an HTTP exchange. Recording and importing both use it."""

import re
from typing import Any

from .._decoding import strict_json
from .._model.errors import LimitError
from .._model.secrets import BLANK, SECRET_NAME, Headers, Secrets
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
    path = clean_url(url)
    has_messages = request is not None and "messages" in request
    return bool(_MESSAGES_PATH.search(path)) or (
        has_messages and not path.endswith(("/count_tokens", "/completions"))
    )


def is_recorded_call(method: str, url: str, request: JSONObject | None) -> bool:
    """Whether a cassette holds it: a message, streamed or not, or a count of tokens."""
    is_count = _COUNT_PATH.search(clean_url(url)) is not None
    return method.upper() == "POST" and (is_count or is_messages_call(url, request))


def as_written(request: JSONObject, headers: Headers = (), url: str = "") -> JSONObject:
    """A copy of a live request's body as a recording has it, whatever its credentials are.

    A body that was written already comes back the same.
    """
    return RequestSecrets(headers, request).clean_request(request) or {}


def clean_headers(headers: Headers) -> dict[str, str]:
    return {name.lower(): value for name, value in headers if name.lower() in _ALLOWED_HEADERS}


def clean_url(url: str) -> str:
    return re.sub(r"//[^/]*@", "//", re.split(r"[?#]", url, maxsplit=1)[0], count=1)


def read_request(body: bytes | str | None) -> JSONObject | None:
    """A body that is no JSON object cannot be searched for secrets, so it is left out."""
    try:
        request = strict_json.decode(body or "")
    except (ValueError, LimitError):
        return None
    return request if isinstance(request, dict) else None


class RequestSecrets(Secrets):
    """Also finds the credentials in a request's body."""

    def clean_request(self, request: JSONObject | None) -> JSONObject | None:
        return None if request is None else dict(self._clean(request, "", is_content=False))

    def _clean(self, value: Any, key: str, is_content: bool) -> Any:
        """Inputs, schemas and pages that were found are content, whatever their keys are."""
        if isinstance(value, list):
            return [self._clean(item, key, is_content) for item in value]
        if isinstance(value, dict):
            if key.endswith("headers") and not is_content:
                self.learn(" ".join(map(str, value.values())).split())
                return dict.fromkeys(value, BLANK)
            is_content = is_content or key in _CONTENT_KEYS or value.get("type") in _PAGE_TYPES
            cleaned = {}
            for name, item in value.items():
                cleaned[name] = self._clean(item, name, is_content)
            return cleaned
        if not isinstance(value, str):
            return value
        if not is_content and re.search(SECRET_NAME, key):
            self.learn([value])
            return BLANK
        if not is_content and key == "url":
            self.learn_url(value)
            value = clean_url(value)
        return self.clean_text(value)
