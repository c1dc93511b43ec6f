"""What a turn needs from a client, and the rules that the adapters share."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from ..._decoding import strict_json
from ..._model.secrets import Headers
from ..._model.wire import JSONObject
from ..source import Source

API_URL = "https://api.anthropic.com"
PATH = "/v1/messages"
_HTTPX_DEFAULT_SECONDS = 5.0
_ILLEGAL_IN_HEADER = re.compile(r"[\0\n\r\f\v]|^[ \t]|[ \t]$")
_HEADER_ARGUMENTS = {
    "workspace_id": "anthropic-workspace-id",
    "user_profile_id": "anthropic-user-profile-id",
}


class Client(Protocol):
    is_async: bool
    retries_itself: bool
    """Whether a failure before the body has been retried by the time that it is raised."""
    traces_itself: bool
    """Whether it puts its address on the current span, and sends the span's headers."""

    @property
    def url(self) -> str | None:
        """Where it posts, once that is known, unless it traces itself."""

    def headers(self) -> Headers:
        """What the client adds to every request, its credentials among them."""

    def send(self, request: JSONObject) -> Any:
        """A context manager, sync or async like the client, that gives its own kind of response."""

    def source_of(self, response: Any) -> Source: ...


class NotWanted(Exception):
    """The turn was stopped before this request could leave."""


class Post(NamedTuple):
    """A request in the SDK's terms, taken apart for a plain HTTP client."""

    headers: dict[str, str]
    query: Any
    timeout: Any
    body: bytes

    @classmethod
    def of(cls, request: JSONObject, standing: Headers, timeout: Any) -> "Post":
        body = dict(request)
        headers = {"content-type": "application/json", "accept": "text/event-stream"}
        given = {name.lower(): value for name, value in standing}
        if "anthropic-version" not in given:
            headers["anthropic-version"] = "2023-06-01"
        if betas := body.pop("betas", None):
            earlier = given.get("anthropic-beta", "").replace(",", " ").split()
            headers["anthropic-beta"] = ",".join(dict.fromkeys([*earlier, *betas]))
        for argument, name in _HEADER_ARGUMENTS.items():
            if (value := body.pop(argument, None)) is not None:
                headers[name] = value
        extra = body.pop("extra_headers", None) or {}
        headers |= {name.lower(): value for name, value in extra.items()}
        check_headers(given | headers)
        query, timeout = body.pop("extra_query", None), body.pop("timeout", timeout)
        body |= body.pop("extra_body", None) or {}
        return cls(headers, query, timeout, strict_json.encode(body))


def check_headers(headers: Mapping[str, Any]) -> None:
    """The libraries refuse these too, but some quote the value, which may be a credential."""
    for name, value in headers.items():
        if isinstance(value, str) and _ILLEGAL_IN_HEADER.search(value):
            raise ValueError(f"the {name} header has a line end, or white space at an end")


def httpx_timeout(given: Any, read_timeout: float | None) -> Any:
    """A client's timeouts, except that silence may last no longer than `read_timeout`."""
    if not hasattr(given, "as_dict"):
        return shortest(given, read_timeout)
    limits = given.as_dict()
    # httpx's default would cut off a model that is only thinking.
    is_default = set(limits.values()) == {_HTTPX_DEFAULT_SECONDS}
    read = shortest(None if is_default else limits["read"], read_timeout)
    return type(given)(**limits | {"read": read})


def shortest(*seconds: float | None) -> float | None:
    return min(filter(None, seconds), default=None)
