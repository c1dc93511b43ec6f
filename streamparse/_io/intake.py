"""What lies between a source's chunks and a parser: HTTP status, content coding, broken lines."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from .._assembly.parser import Parser
from .._decoding import strict_json
from .._model.errors import APIError, LimitError, ProtocolError, StreamError, excerpt
from .._model.events import Event
from .sources import READ_SIZE, http_response, raw_codings

Feed = Callable[[bytes], Iterable[Event]]

# When reading a source raises one of these, the code is at fault and not the connection.
CALLER_FAULTS = (AssertionError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)
_GZIP = zlib.MAX_WBITS | 16
_ERROR_BODY_BYTES = 64 * 1024


class Intake:
    """The part of reading one body that `parse` and `aparse` share."""

    def __init__(self, source: Any, parser: Parser, feed: Feed | None = None) -> None:
        """`feed` may stand in for the parser's own, to watch what goes through it."""
        self.aborted = parser.abort()
        """The last events of an earlier body that was left unfinished."""
        self.body = parser._body
        self.response = response = http_response(source)
        codings = None if response is None else raw_codings(response)
        self.is_raw = codings is not None
        self._parser = parser
        self._is_refusal = response is not None and response.status_code != 200
        self._error_body = b""
        # In the usual case this is the parser's own method, so the intake costs nothing.
        self.feed: Feed = self._keep_error_body if self._is_refusal else feed or parser.feed
        for _ in codings or ():
            self.feed = _inflating(self.feed, parser)

    def end(self, broken_by: Exception | None) -> Iterator[Event]:
        """The last events, and then the error if there is one."""
        parser = self._parser
        if parser._body is not self.body:
            return  # it was given up while it was being read
        if self._is_refusal:
            yield from self._refuse()
        elif isinstance(broken_by, StreamError):
            yield from parser.fail(broken_by)
        try:
            last_events = parser.finish(broken_by)
        except StreamError as error:
            if isinstance(error, APIError) and self.response is not None:
                error.request_id = error.request_id or self.response.headers.get("request-id")
            yield from error.events
            raise
        yield from last_events

    def _keep_error_body(self, chunk: bytes) -> list[Event]:
        self._error_body += chunk
        return self._refuse() if len(self._error_body) > _ERROR_BODY_BYTES else []

    def _refuse(self) -> list[Event]:
        return self._parser.fail(status_error(self.response, self._error_body))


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


def _inflating(feed: Feed, parser: Parser) -> Feed:
    """Undo gzip a piece at a time, so that the parser's limits stop a body that never ends."""
    body, inflater = parser._body, zlib.decompressobj(_GZIP)

    def inflate(chunk: bytes) -> Iterator[Event]:
        nonlocal inflater
        while not body.is_over:
            try:
                piece = inflater.decompress(chunk, READ_SIZE)
            except zlib.error as error:
                yield from parser.fail(ProtocolError(f"the body is not valid gzip: {error}"))
                return
            yield from feed(piece)
            chunk = inflater.unconsumed_tail
            if inflater.eof:  # another gzip member may follow
                chunk, inflater = inflater.unused_data, zlib.decompressobj(_GZIP)
            if not chunk and len(piece) < READ_SIZE:
                return

    return inflate
