"""`Source`: one response's status, headers and chunks, whichever library holds them."""

import time
from collections.abc import AsyncIterable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from .._assembly.origin import Origin
from .._decoding import strict_json
from .._model.errors import APIError, LimitError, StreamError, excerpt
from .._model.secrets import Secrets

READ_SIZE = 64 * 1024


class Source(Origin):
    """By itself it is a head with no chunks. The names of `headers` are in lower case."""

    codings: Sequence[str] = ()
    """The layers of compression that the chunks still have, outermost first."""

    def __init__(self, status: int, headers: Mapping[str, str]) -> None:
        self.status = status
        self.headers = headers
        self.request_id = headers.get("request-id") or headers.get("x-amzn-requestid")

    def chunks(self) -> Iterable[bytes]:
        raise TypeError("this response must be read with aparse")

    def async_chunks(self) -> AsyncIterable[bytes]:
        raise TypeError("this response must be read with parse")

    def release(self) -> None:
        """The chunks are used up, so the connection may serve another request."""

    async def async_release(self) -> None:
        """The same for async chunks."""

    async def unwind(self) -> None:
        """The async chunks will not be read to their end."""

    def cut_off(self) -> None:
        """End a read that blocks another thread, where the library allows that."""

    @cached_property
    def secrets(self) -> Secrets:
        return self._find_secrets()

    def explain(self, error: StreamError) -> None:
        super().explain(error)
        if isinstance(error, APIError):
            error.request_id = error.request_id or self.request_id
        if self.headers.get("x-should-retry") == "false":
            error.retryable = False

    def status_error(self, body: bytes, cause: BaseException | None = None) -> APIError:
        """The error for a response whose status is not 200."""
        body = self.secrets.clean_bytes(body)
        try:
            document = strict_json.decode(body)
        except (ValueError, LimitError):
            document = excerpt(body) if body.strip() else None
        error = APIError.from_body(document, self.status)
        if isinstance(document, str):
            error.body = body.decode(errors="replace")
        error.retry_after = _retry_after(self.headers)
        error.retryable |= self.headers.get("x-should-retry") == "true"
        error.__cause__ = cause
        self.explain(error)
        return error

    def _find_secrets(self) -> Secrets:
        return Secrets()


def secrets_of(request: Any, body: Any) -> Secrets:
    """The credentials in a request's headers, URL and decoded body."""
    secrets = Secrets(request.headers.items(), body)
    secrets.learn_url(str(request.url))
    return secrets


def _retry_after(headers: Mapping[str, str]) -> float | None:
    from email.utils import mktime_tz, parsedate_tz

    for name, unit in ("retry-after-ms", 0.001), ("retry-after", 1):
        with suppress(ValueError):
            return max(0.0, float(headers.get(name, "")) * unit)
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after")):
            return max(0.0, mktime_tz(date) - time.time())
    return None
