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
    """Iterate over the events of one response.

    You still own the source, so close it if you leave the loop early. An httpx response is read
    from its raw stream, so its `num_bytes_downloaded` stays at 0.

    A status other than 200 is an `APIError`. A network error, of Python's or of a known HTTP
    library, is a `TruncatedError`. Whatever else the source raises is taken for a bug, and is
    raised as itself.

    Args:
        source: Any of these, not yet read as a stream:

            - The SDK's `messages.stream()`, `Stream` or streaming response.
            - A response of httpx or httpx2, or an `EventSource` of httpx-sse.
            - Bytes, an iterable of bytes, or a binary file.
            - The response of boto3's `invoke_model_with_response_stream`. This needs the
              `bedrock` extra, as does an HTTP response with Bedrock's content type.
        parser: Pass one `Parser` for all the responses of a conversation, so that results find
            their calls, or to set options. If its last response was left unfinished, that is
            aborted first, and you get those events too.

    Raises:
        StreamError: After every good event, if the response failed.
        TypeError: The source is none of the above.

    Example::

        with client.messages.stream(**request) as stream:
            for event in parse(stream):
                print(event)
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
    """Like `parse`, for `async for`, on asyncio or trio.

    It takes the async forms of the same sources, and a response of aiohttp. On trio, put it in
    `contextlib.aclosing` if you may leave the loop early, as with any async generator.
    """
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
