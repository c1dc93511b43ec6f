"""What every file format is read into: for each response a `Head`, its `Chunks`, and an `End`.

Times are seconds on one clock for the whole file, and None where the file has none.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, repeat
from typing import Any, Literal, NamedTuple, TypeAlias

from msgspec import Struct

from .._model.errors import ProtocolError
from .._model.limits import Limits
from .._model.wire import JSONObject, nested, nested_text, objects_in

Ending: TypeAlias = Literal["complete", "broken", "closed", "unknown"]

SSE = {"content-type": "text/event-stream; charset=utf-8"}
JSON = {"content-type": "application/json"}

MOST_HELD = Limits().message_bytes
"""The longest line or document that is read."""


class FileFormatError(ProtocolError):
    """A file is in no format that can be read, or is damaged outside its responses.

    It is raised after whatever could be read has been given. Damage inside a response is that
    response's own failure, such as `TruncatedError`.
    """


class Head(Struct, kw_only=True):
    """What is known of a response before its first chunk."""

    status_code: int = 200
    """The HTTP status. It is 200 where the file has none."""
    headers: dict[str, str] = {}
    """The few response headers that are kept, such as `request-id`, with names in lower case."""
    request: JSONObject | None = None
    """The request's JSON with its secrets blanked, or None if the file does not have it."""
    url: str | None = None
    """Where the request went, without credentials or query, or None if that is not known."""
    request_headers: dict[str, str] = {}
    """The few request headers that are kept, such as `anthropic-beta`."""
    custom_id: str | None = None
    """Set for a line of batch results, which is a conversation of its own."""
    sent_at: float | None = None
    """When the request was sent. Times are seconds on the file's clock, or None if unknown."""
    headers_at: float | None = None
    """When the status and headers arrived."""

    @property
    def is_json(self) -> bool:
        """Whether the answer is one JSON document, and not a stream."""
        return self.headers.get("content-type", "").startswith(JSON["content-type"])

    @property
    def is_token_count(self) -> bool:
        """Whether this answers `count_tokens`, and so is no message."""
        return bool(re.search(r"/count[_-]tokens(:rawPredict)?/?(\?|$)", self.url or ""))

    @property
    def is_message(self) -> bool:
        """False for token counts, batches and Bedrock's Converse API, which `load` passes over."""
        is_other = re.search(r"/(messages/batches\b|converse(-stream)?/?(\?|$))", self.url or "")
        return not (is_other or self.is_token_count)


class Chunks(Struct):
    """Chunks in a row. Formats hand them over in batches, which keeps large files quick."""

    pieces: list[bytes]
    times: list[float] | None = None

    @classmethod
    def one(cls, data: bytes, at: float | None = None) -> "Chunks":
        return cls([data], None if at is None else [at])

    def each(self) -> Iterator["Chunk"]:
        times: Iterable[float | None] = self.times or repeat(None)
        return map(Chunk, self.pieces, times)


class End(Struct):
    ending: Ending = "complete"
    at: float | None = None


class ClientResult(Struct):
    """A `tool_result` block that stands between the responses of a log."""

    block: JSONObject
    at: float | None = None


class Remark(Struct):
    """Something that a log says about its responses, which becomes a `Notice`."""

    code: str
    detail: str


class Prompt(Struct):
    """What a user said, between the responses of a log."""

    text: str
    at: float | None = None


Item: TypeAlias = Head | Chunks | End | ClientResult | Remark | Prompt


class Chunk(NamedTuple):
    """The bytes that one read from the network gave, and when."""

    data: bytes
    """The bytes. They may end anywhere, even inside a character."""
    at: float | None = None
    """When they arrived, in seconds on the file's clock, or None if the file has no times."""


class Response(Head, kw_only=True):
    """One recorded response and its request, as `load` gives it.

    Iterating gives its chunks' bytes at once, so `streamparse.parse(response)` reads it. To get
    them at their recorded pace, use `replay`.
    """

    chunks: list[Chunk] = []
    """What arrived, in order."""
    ending: Ending = "complete"
    """How the connection ended.

    - `complete`: the server finished. The message may still be cut.
    - `broken`: the connection failed. Iterating then ends in `ConnectionError`.
    - `closed`: the client left.
    - `unknown`: the recording stopped first.
    """
    ended_at: float | None = None
    """When the connection ended."""

    @property
    def body(self) -> bytes:
        """All the chunks joined."""
        return b"".join(chunk.data for chunk in self.chunks)

    def __iter__(self) -> Iterator[bytes]:
        yield from (chunk.data for chunk in self.chunks)
        if self.ending == "broken":
            raise broken_connection()


def broken_connection() -> ConnectionError:
    return ConnectionError("the recorded connection broke")


def text_of(message: Any) -> str:
    content = nested(message, "content")
    if isinstance(content, str):
        return content
    return "\n".join(filter(None, (nested_text(block, "text") for block in objects_in(content))))


def whole(head: Head, body: bytes, at: float | None = None) -> Iterator[Item]:
    yield from (head, Chunks.one(body, at), End(at=at))


def joined(found: Iterable[Item]) -> Iterator[Item]:
    """The same items, which all came at one time, with neighbouring chunks made one."""
    for kind, group in groupby(found, type):
        same: list[Any] = list(group)
        if kind is Chunks:
            pieces = [piece for chunks in same for piece in chunks.pieces]
            same = [Chunks([b"".join(pieces)], same[0].times)]
        yield from same
