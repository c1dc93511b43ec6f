"""Between a source's chunks and a response: HTTP status, content coding, broken connections."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from .._assembly.assembler import Assembler
from .._assembly.response import ARRIVING
from .._model.errors import APIError, StreamError
from .._model.events import Event
from . import bedrock, faults
from .inflater import inflating
from .source import Source

_ERROR_BODY_BYTES = 64 * 1024
_frame_ends = re.compile(rb"\n[\r\n]*\n").finditer


class Intake:
    """The reading of one body, as every reader does it.

    `feed` stands in for the response's own, to let a subclass of `Parser` see the bytes.
    """

    def __init__(
        self,
        assembler: Assembler,
        source: Source,
        feed: Callable[[bytes], list[Event]] | None = None,
    ) -> None:
        self.response = assembler.begin(source)
        self._assembler, self._source = assembler, source
        self._feed: Callable[[bytes], list[Event]] = self.response.feed
        if feed:  # it goes to the parser's current response, which after a Stop is the next one
            self._feed = lambda chunk: feed(chunk) if self.response.state is ARRIVING else []
        self._error_body = b""
        self._bedrock: bedrock.BedrockFrames | None = None
        self._decoders: list[Callable[[bytes], Iterable[bytes]]] = []
        if source.codings:
            self._decoders.append(inflating(source.codings))
        if source.status != 200:
            self._decoders.append(self._keep_error_body)
        elif source.headers.get("content-type") == bedrock.CONTENT_TYPE:
            self._bedrock = bedrock.BedrockFrames()
            self._decoders.append(self._bedrock.feed)

    @property
    def decodes(self) -> bool:
        return bool(self._decoders)

    @property
    def feed(self) -> Callable[[bytes], Iterable[Event]]:
        """Gives a chunk's events. As a rule it is the response's own method, and costs nothing."""
        if self._decoders:
            return lambda chunk: chain.from_iterable(self._decode_and_feed(chunk, _as_it_is))
        return self._feed

    def frame_by_frame(self, chunk: bytes) -> Iterator[list[Event]]:
        """Parses no further than it is iterated, so that a Stop can fall between any two frames."""
        return self._decode_and_feed(chunk, _frames)

    def _decode_and_feed(
        self, chunk: bytes, split: Callable[[bytes], Iterable[bytes]]
    ) -> Iterator[list[Event]]:
        pieces: Iterable[bytes] = (chunk,)
        for decode in self._decoders:
            pieces = chain.from_iterable(map(decode, pieces))
        try:
            for piece in pieces:
                for frame in split(piece):
                    yield self._feed(frame)
                    if self.response.state is not ARRIVING:
                        return
        except StreamError as error:
            if self._source.status != 200 and not isinstance(error, APIError):
                error = self._source.status_error(self._error_body, error)  # it says more
            yield self.response.fail(error)

    def may_end_a_document(self, chunk: bytes) -> bool:
        """Whether the body is an error or one JSON value, which this chunk may have completed."""
        is_json = self._source.headers.get("content-type", "").startswith("application/json")
        return self._source.status != 200 or (is_json and chunk.rstrip().endswith(b"}"))

    def end(self, failure: BaseException | None, is_last: bool = False) -> list[Event]:
        """The last events. `failure` is what reading the source raised, and is raised again if it
        is the caller's bug. Any other error is the response's afterwards."""
        if failure is not None and (bug := faults.bug_in(failure)):
            raise bug
        if self._assembler.response is not self.response:
            return []  # it was given up while it was being read
        out: list[Event] = []
        try:
            self._check_ending(failure)
        except StreamError as error:
            out += self.response.fail(error)
        last_events = self.response.finish(failure)
        if not is_last:
            self._assembler.move_on()
        return out + last_events

    def _check_ending(self, failure: BaseException | None) -> None:
        if self._source.status != 200:
            raise self._source.status_error(self._error_body)
        if failure is not None and (error := faults.stream_error_in(failure)):
            raise error
        if self._bedrock and not self.response.is_inside_message:
            self._bedrock.finish()

    def _keep_error_body(self, chunk: bytes) -> Iterable[bytes]:
        self._error_body += chunk[:_ERROR_BODY_BYTES]
        if len(self._error_body) >= _ERROR_BODY_BYTES:
            raise self._source.status_error(self._error_body)
        return ()


def _as_it_is(data: bytes) -> Iterable[bytes]:
    return (data,)


def _frames(data: bytes) -> Iterator[bytes]:
    start = 0
    for end in _frame_ends(data):
        yield data[start : (start := end.end())]
    if start < len(data):
        yield data[start:]
