"""`parse` and `aparse`: iterate over the events of one body."""

from collections.abc import AsyncGenerator, Generator
from typing import Any

from .._assembly.parser import Parser
from .._model.events import Event
from .intake import Intake
from .sources import Source


def parse(source: Any, parser: Parser | None = None) -> Generator[Event, None, None]:
    """Yield every good event of one body, then raise its `StreamError` if it has one.

    `source` is bytes, an iterable of bytes, a binary file, an httpx or httpx2 response, an
    httpx-sse `EventSource`, the SDK's streaming response or `Stream`, or a boto3 response.
    Closing it is up to the caller. Pass one `parser` for all the responses of a conversation.
    """
    given = Source(source)
    chunks, intake = given.chunks(), Intake.of(given, parser or Parser())
    yield from intake.aborted
    with intake as (feed, body):
        for chunk in chunks:
            if body.is_over:  # a Stop came while this waited
                break
            for event in feed(chunk):
                yield event
                if body.is_aborted:
                    break
            if body.is_over:
                break
        else:
            if given.is_raw:
                given.response.close()  # as httpx does at the end, to free the connection
    yield from intake.end()


async def aparse(source: Any, parser: Parser | None = None) -> AsyncGenerator[Event, None]:
    """`parse` for async sources, on asyncio or trio."""
    given = Source(source)
    chunks, intake = given.async_chunks(), Intake.of(given, parser or Parser())
    for event in intake.aborted:
        yield event
    with intake as (feed, body):
        async for chunk in chunks:
            if body.is_over:
                break
            for event in feed(chunk):
                yield event
                if body.is_aborted:
                    break
            if body.is_over:
                break
        else:
            if given.is_raw:
                await given.response.aclose()
    for event in intake.end():
        yield event
