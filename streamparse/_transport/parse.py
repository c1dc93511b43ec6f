"""`parse` and `aparse`: iterate over the events of one body."""

from collections.abc import AsyncGenerator, Generator
from typing import Any

from .._assembly.assembler import Assembler
from .._assembly.options import DEFAULT_OPTIONS
from .._assembly.parser import Parser
from .._assembly.response import ABORTED, ARRIVING
from .._model.events import Event
from .aiohttp_source import AiohttpSource, is_aiohttp_response
from .httpx_source import HttpxSource, httpx_response_in
from .intake import Intake
from .plain_source import PlainSource
from .source import Source

_FEED = Parser.feed


def parse(source: Any, parser: Parser | None = None) -> Generator[Event, None, None]:
    """Yield every good event of one body, then raise its `StreamError` if it has one.

    `source` is bytes, an iterable of bytes, a binary file, an httpx or httpx2 response, an
    httpx-sse `EventSource`, the SDK's streaming response or `Stream`, or a boto3 response.
    Closing it is up to the caller. Pass one `parser` for all the responses of a conversation.
    """
    given = _source_of(source)
    chunks, failure = given.chunks(), None
    if parser is not None:
        yield from parser.abort()
    intake = _intake(parser, given)
    feed, response = intake.feed, intake.response
    try:
        for chunk in chunks:
            for event in feed(chunk):
                yield event
                if response.state is ABORTED:
                    break
            if response.state is not ARRIVING:
                break
        else:
            given.release()
    except Exception as error:
        failure = error
    yield from intake.end(failure, parser is None)
    if response.error and response.state is not ABORTED:
        raise response.error


async def aparse(source: Any, parser: Parser | None = None) -> AsyncGenerator[Event, None]:
    """`parse` for async sources, an aiohttp response among them, on asyncio or trio."""
    given = _source_of(source)
    chunks, failure = given.async_chunks(), None
    for event in () if parser is None else parser.abort():
        yield event
    intake = _intake(parser, given)
    feed, response = intake.feed, intake.response
    try:
        async for chunk in chunks:
            for event in feed(chunk):
                yield event
                if response.state is ABORTED:
                    break
            if response.state is not ARRIVING:
                break
        else:
            await given.async_release()
    except Exception as error:
        failure = error
    finally:
        await given.unwind()
    for event in intake.end(failure, parser is None):
        yield event
    if response.error and response.state is not ABORTED:
        raise response.error


def _source_of(given: Any) -> Source:
    if (response := httpx_response_in(given)) is not None:
        return HttpxSource(response)
    return AiohttpSource(given) if is_aiohttp_response(given) else PlainSource(given)


def _intake(parser: Parser | None, source: Source) -> Intake:
    if parser is None:
        return Intake(Assembler(DEFAULT_OPTIONS), source)
    has_own_feed = getattr(parser.feed, "__func__", None) is not _FEED
    return Intake(parser.assembler, source, parser.feed if has_own_feed else None)
