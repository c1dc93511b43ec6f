"""The one loader. It goes by content: first it takes off wrappings, then it picks a format."""

import os
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any, TypeAlias

from msgspec.structs import asdict

from ..._assembly.non_events import foreign_stream
from ..._decoding import strict_json
from ..._model.errors import TruncatedError, excerpt
from ..._model.wire import JSONObject
from ..._transport.plain_source import PlainSource
from .. import _secrets
from .._items import SSE, Chunk, Chunks, End, FileFormatError, Head, Item, Remark, Response, whole
from .form import Form
from .formats import archives, batch, claude_code, documents, event_lines, own, plain_yaml, sse
from .lines import Lines, Stray, in_lines, objects
from .peek import Peekable
from .wrappings import CASSETTE, SNIFF_SIZE, from_bedrock, read_headers, unwrapped, without_banner

File: TypeAlias = str | os.PathLike[str] | IO[bytes] | bytes

DEMO = Path(__file__).parent.with_name("demo.jsonl")
"""The path of a packaged, synthetic recording, which answers any request.

It is one turn of two responses. A web search begins in the first and is answered in the second.
"""

_SSE_START = re.compile(rb"(event|data|id|retry)?:|$")
_EVENT_TYPE = re.compile(r"message|content_block|ping|error")
_RETRY_AFTER_FIRST_LINE = re.compile(rb'{.*\n?{"type": ?"message_start"')
_LOOK_AHEAD = 65_536


def load(file: File) -> Iterator[Response]:
    """Read the responses in a file, one at a time.

    The format is told from the content: a recording, an event stream, JSON events or messages,
    batch results, a Claude Code log, Bedrock's frames, a HAR file or a VCR cassette. A response
    that failed is given like any other.

    Args:
        file: A path, a file opened in binary mode, or the bytes themselves.

    Raises:
        FileFormatError: The format is unknown, or the file is damaged outside a response.
        StreamError: Another kind, as `TruncatedError` for a gzip file that ends early.

    Example::

        for response in recording.load("turn.jsonl"):
            print(response.status_code, len(response.body))
    """
    return responses(items(file))


def responses(found: Iterable[Item]) -> Iterator[Response]:
    response = Response()
    for item in found:
        if isinstance(item, Head):
            response = Response(**asdict(item))
        elif isinstance(item, Chunks):
            response.chunks += item.each()
        elif isinstance(item, End):
            response.ending, response.ended_at = item.ending, item.at
            yield response


def items(file: File, *, token_counts: bool = False) -> Iterator[Item]:
    """`count_tokens` exchanges are no messages, so they are left out unless asked for."""
    return only(all_items(file), token_counts=token_counts)


def all_items(file: File, form: Form | None = None) -> Iterator[Item]:
    """With the exchanges of every endpoint."""
    opened: Any = nullcontext(file)
    if isinstance(file, (str, os.PathLike)):
        opened = open(file, "rb")  # noqa: SIM115 (the next line closes it)
    with opened as source:
        yield from read(map(Chunk, PlainSource(source).chunks()), Head(), form=form)


def only(found: Iterable[Item], *, token_counts: bool = False) -> Iterator[Item]:
    """Without the exchanges that are no messages, except for token counts if asked."""
    is_wanted = True
    for item in found:
        if isinstance(item, Head):
            is_wanted = item.is_message or (token_counts and item.is_token_count)
        if is_wanted or not isinstance(item, (Head, Chunks, End)):
            yield item


def read(
    chunks: Iterable[Chunk], head: Head, to_record: bool = False, form: Form | None = None
) -> Iterator[Item]:
    """With `to_record`, chunks are kept as they came, and text of no known kind is refused at
    once, since it may hold credentials.
    """
    form = form or Form()
    stream, skipped = without_banner(unwrapped(Peekable(form.watch(chunks))))
    if skipped:
        yield Remark("stray_line", f"skipped the text above line {skipped + 1}")
    if not stream.start(SNIFF_SIZE).startswith(b"HTTP/"):
        yield from _read_body(stream, head, form, to_record, skipped + 1)
    while stream.start(SNIFF_SIZE).startswith(b"HTTP/"):  # as `curl -i` prints
        read_headers(stream, head)
        section = stream.until_headers()
        body = unwrapped(Peekable(form.watch(section, head)))
        # An interim or a proxy's answer has no body, and the real one follows.
        if body.start(1) or head.status_code >= 400 or not stream.start(1):
            yield from _read_body(body, head, form, to_record)
            head = Head()
        deque(section, maxlen=0)


def _read_body(
    stream: Peekable, head: Head, form: Form, to_record: bool, line: int = 1
) -> Iterator[Item]:
    start = stream.start(SNIFF_SIZE)
    if start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or re.match(rb"([ -~]\0){3}", start):
        raise FileFormatError(
            "the file is UTF-16, as a PowerShell redirect writes it: save it as UTF-8, "
            "or let the program write the file (curl -o)"
        )
    is_bedrock = start.startswith(b"\0")
    if head.status_code != 200:
        yield from whole(head, _secrets.RequestSecrets(()).clean_bytes(stream.everything()))
    elif start.startswith((b"{", b"[")):
        yield from _read_json(stream, head, form, line)
    elif CASSETTE.match(start):
        yield from _read_archive(plain_yaml.load(stream.everything()), form)
    elif to_record and not (is_bedrock or _SSE_START.match(start)):
        raise FileFormatError(f"the input is no event stream; it begins {excerpt(start)}")
    else:
        head.headers |= SSE
        form.kind = "bedrock" if is_bedrock else "sse"
        yield from sse.read(from_bedrock(stream) if is_bedrock else stream, head, to_record)


def _as_it_came(head: Head, chunks: Iterable[Chunk]) -> Iterator[Item]:
    yield head
    at = None
    for data, at in chunks:
        yield Chunks.one(data, at)
    yield End(at=at)


def _read_json(stream: Peekable, head: Head, form: Form, line: int) -> Iterator[Item]:
    form.kind = "json"
    first: Any = None
    batches: Iterable[Lines] = in_lines(stream, line)
    with suppress(ValueError):
        first = strict_json.decode(stream.first_line())
    if not isinstance(first, dict):
        values = documents.values(data := stream.everything())
        try:
            first = next(values, None)
        except (FileFormatError, TruncatedError):
            if not _RETRY_AFTER_FIRST_LINE.match(data):
                raise
            yield from event_lines.read(in_lines([Chunk(data)], line), head)
            return
        if not isinstance(first, dict):
            raise FileFormatError("the file's JSON holds no events and no message")
        batches = documents.as_lines(chain([first], values))
    if archives.is_archive(first):
        for archive in chain.from_iterable(map(objects, batches)):
            if isinstance(archive, Stray):
                raise FileFormatError(
                    f"line {archive.number}, after the archive, is no JSON object"
                )
            yield from _read_archive(archive, form)
    elif own.is_recording(first):
        own.check_version(first.get("version"))  # before its lines, which may have another shape
        form.kind = "exchanges"
        yield from own.read(batches)
    elif batch.is_batch(first):
        form.kind = "batch"
        yield from batch.read(batches)
    elif claude_code.is_log(first) or _has_session_further_on(first, stream):
        form.kind = "log"
        yield from claude_code.read(batches)
    elif "type" not in first and first.keys() & {"messages", "params"}:
        raise FileFormatError("the file is a request, not a response: try `streamparse check`")
    elif "type" not in first and not first.keys() & {"error", "message"}:
        raise foreign_stream(first)
    else:
        yield from event_lines.read(batches, head)


def _has_session_further_on(first: JSONObject, stream: Peekable) -> bool:
    """Claude Code keeps gaining kinds of lines, and any of them may come first."""
    return not _EVENT_TYPE.match(str(first.get("type"))) and bool(
        re.search(rb'"session(_id|Id)"', stream.start(_LOOK_AHEAD).partition(b"\n")[2])
    )


def _read_archive(document: JSONObject, form: Form) -> Iterator[Item]:
    form.kind = "exchanges"
    for exchange in archives.read(document):
        if isinstance(exchange, Remark):
            yield exchange
        elif exchange.head.status_code == 200 and exchange.chunks[0].data.startswith(b"\0"):
            exchange.head.headers |= SSE
            yield from _as_it_came(exchange.head, from_bedrock(exchange.chunks))
        else:
            yield from _as_it_came(exchange.head, exchange.chunks)
