"""`parse` and `aparse`: iterate over the events of one body."""

from collections.abc import AsyncGenerator, Generator
from typing import Any

from .._assembly.parser import Parser
from .._model.events import Event
from .intake import CALLER_FAULTS, Feed, Intake
from .sources import Source


def parse(source: Any, parser: Parser | None = None) -> Generator[Event, None, None]:
    """Yield every good event of one body, then raise its `StreamError` if it has one.

    `source` is bytes, an iterable of bytes, a binary file, an httpx or httpx2 response, an
    httpx-sse `EventSource`, the SDK's streaming response or `Stream`, or a boto3 response.
    Closing it is up to the caller. Pass one `parser` for all the responses of a conversation.
    """
    return read(source, parser or Parser())


def aparse(source: Any, parser: Parser | None = None) -> AsyncGenerator[Event, None]:
    """`parse` for async sources, on asyncio or trio."""
    return aread(source, parser or Parser())


def read(given: Any, parser: Parser, feed: Feed | None = None) -> Generator[Event, None, None]:
    source = Source(given)
    chunks, intake = source.chunks(), Intake(parser, source.response, source.codings, feed)
    yield from intake.aborted
    feed, body, broken_by = intake.feed, intake.body, None
    try:
        for chunk in chunks:
            if body.is_over:  # a Stop came while this waited
                break
            for event in feed(chunk):  # noqa: UP028 (quicker than `yield from` for one item)
                yield event
            if body.is_over:
                break
        else:
            if source.is_raw:
                source.response.close()  # as httpx does at the end, to free the connection
    except CALLER_FAULTS:
        raise
    except Exception as error:
        broken_by = error
    yield from intake.end(broken_by)


async def aread(
    given: Any, parser: Parser, feed: Feed | None = None
) -> AsyncGenerator[Event, None]:
    source = Source(given)
    chunks, intake = source.async_chunks(), Intake(parser, source.response, source.codings, feed)
    for event in intake.aborted:
        yield event
    feed, body, broken_by = intake.feed, intake.body, None
    try:
        async for chunk in chunks:
            if body.is_over:
                break
            for event in feed(chunk):
                yield event
            if body.is_over:
                break
        else:
            if source.is_raw:
                await source.response.aclose()
    except CALLER_FAULTS:
        raise
    except Exception as error:
        broken_by = error
    for event in intake.end(broken_by):
        yield event
