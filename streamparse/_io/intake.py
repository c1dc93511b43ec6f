"""Between a source's chunks and a parser: HTTP status, content coding, broken connections."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Self

from .._assembly.body import Body
from .._assembly.parser import Parser
from .._decoding import strict_json
from .._model.errors import (
    APIError,
    LimitError,
    StreamError,
    excerpt,
)
from .._model.events import Event
from . import bedrock
from .inflater import Inflater
from .sources import Source

Feed = Callable[[bytes], Iterable[Event]]

# When reading a source raises one of these, the code is at fault and not the connection.
CALLER_FAULTS = (
    AssertionError,
    AttributeError,
    ImportError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)
_ERROR_BODY_BYTES = 64 * 1024


class Intake:
    """The part of reading one body that every loop shares.

    `response` has `status_code` and `headers`, or is None. `codings` are the gzip layers to undo.
    `idle` stands in for the events of a chunk that gives none.
    """

    def __init__(
        self, parser: Parser, response: Any, codings: Sequence[str] = (), idle: Sequence[Event] = ()
    ) -> None:
        self.aborted = parser.abort()
        """The last events of an earlier body that was left unfinished."""
        self.broken_by: Exception | None = None
        self._body = parser._body
        self._parser, self._idle = parser, idle
        self._response = response
        self._is_http_error = response is not None and response.status_code != 200
        self._error_body = b""
        self._bedrock: bedrock.BedrockFrames | None = None
        # In the usual case this is the parser's own method, so the intake costs nothing.
        self.feed: Feed = parser.feed
        if self._is_http_error:
            self.feed = self._keep_error_body
        elif response is not None and response.headers.get("content-type") == bedrock.CONTENT_TYPE:
            self._bedrock = bedrock.BedrockFrames()
            self.feed = partial(self._through, self._bedrock.feed, self.feed)
        for _ in codings:
            self.feed = partial(self._through, Inflater().feed, self.feed)

    @classmethod
    def of(cls, source: Source, parser: Parser, idle: Sequence[Event] = ()) -> Self:
        return cls(parser, source.response, source.codings, idle)

    def __enter__(self) -> tuple[Feed, Body]:
        """Read the source in this block, until `body.is_over`. What breaks it is kept for `end`."""
        return self.feed, self._body

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, Exception) and not isinstance(error, CALLER_FAULTS):
            self.broken_by = error
        return self.broken_by is not None

    def end(self) -> Iterator[Event]:
        """The last events, and then the error if there is one."""
        parser, broken_by = self._parser, self.broken_by
        if parser._body is not self._body:
            return  # it was given up while it was being read
        try:
            if self._is_http_error:
                raise status_error(self._response, self._error_body)
            if isinstance(broken_by, StreamError):
                raise broken_by
            if self._bedrock and self._body.building is None:
                self._bedrock.finish()
        except StreamError as error:
            yield from parser.fail(error)
        try:
            last_events = parser.finish(broken_by)
        except StreamError as error:
            if isinstance(error, APIError) and self._response is not None:
                error.request_id = error.request_id or self._response.headers.get("request-id")
            yield from error.events
            raise
        yield from last_events

    def _keep_error_body(self, chunk: bytes) -> list[Event]:
        self._error_body += chunk[:_ERROR_BODY_BYTES]
        if len(self._error_body) < _ERROR_BODY_BYTES:
            return []
        return self._parser.fail(status_error(self._response, self._error_body))

    def _through(
        self, decode: Callable[[bytes], Iterator[bytes]], feed: Feed, chunk: bytes
    ) -> Iterator[Event]:
        try:
            for piece in decode(chunk):
                yield from feed(piece) or self._idle
                if self._body.is_over:
                    return
        except StreamError as error:
            yield from self._parser.fail(error)


def status_error(response: Any, body: bytes) -> APIError:
    """The error for a response whose status is not 200."""
    try:
        document = strict_json.decode(body)
    except (ValueError, LimitError):
        document = excerpt(body) if body.strip() else None
    error = APIError.from_body(document, response.status_code)
    error.request_id = error.request_id or response.headers.get("request-id")
    with suppress(ValueError):  # it may be absent, or a date
        error.retry_after = max(0.0, float(response.headers.get("retry-after", "")))
    return error
