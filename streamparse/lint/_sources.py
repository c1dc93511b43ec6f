"""`lint` and `alint`: whatever a test has in hand, to findings."""

import os
from collections.abc import AsyncIterable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, chain
from typing import Any

from .._decoding import strict_json
from .._model.errors import LimitError, ProtocolError
from .._model.limits import Limits
from .._model.secrets import Secrets
from .._transport import faults
from .._transport.aiohttp_source import is_aiohttp_response
from .._transport.httpx_source import HttpxSource, httpx_response_in
from .._transport.inflater import inflating
from .._transport.plain_source import PlainSource
from .._transport.source import secrets_of
from ..recording._items import Head
from ..recording._secrets import read_request
from ._body import BodyCheck
from ._files import check_file, setting_of
from ._findings import Finding, Tally

_LIMITS = Limits()


def lint(source: Any) -> list[Finding]:
    """List where a server's responses depart from the protocol, with the errors first.

    A clean stream gives `[]`. Bad content never raises. A mistake that repeats is listed once, with
    a count. To allow warnings, filter the list by `Finding.severity`.

    Args:
        source: Any of these. You still own it, and must close it.

            - A response of httpx, Starlette's test client, requests, urllib or the SDK. Its status
              and content type are checked too.
            - A path or an open file, in any format that `streamparse.recording.load` reads.
            - Bytes, text or a decoded message.
            - An iterable of chunks or of decoded events, such as your handler's generator.

    Example::

        findings = lint(httpx.post(url, json=request))
        assert not findings, "\\n".join(map(str, findings))
    """
    if (response := httpx_response_in(source)) is not None:
        codings = HttpxSource(response).codings
        chunks = response.iter_raw() if codings else response.iter_bytes()
        return _lint_response(response, chunks, codings)
    if is_aiohttp_response(source):
        raise TypeError("an async source must be read with alint")
    if _status_of(source):
        return _lint_response(source, PlainSource(source).chunks())
    if isinstance(source, os.PathLike) or (isinstance(source, str) and _is_path(source)):
        tally = Tally(os.fsdecode(source))
        check_file(source, tally, is_saved=True)
    else:
        tally = Tally()
        check_file(_as_chunks(source), tally, is_saved=is_on_disk(source))
    return tally.findings


async def alint(source: Any) -> list[Finding]:
    """Like `lint`, but it also takes async responses of httpx and aiohttp, and async iterables."""
    response, codings = httpx_response_in(source), list[str]()
    if response is not None and isinstance(response.stream, AsyncIterable):
        codings += HttpxSource(response).codings
        chunks = response.aiter_raw() if codings else response.aiter_bytes()
    elif is_aiohttp_response(source):
        response, chunks = source, _aiohttp_body(source)
    elif isinstance(source, AsyncIterable):
        return lint([chunk async for chunk in source])
    else:
        return lint(source)
    received, size, failure = [], 0, None
    try:
        async for chunk in chunks:
            received.append(chunk)
            if (size := size + len(chunk)) > _LIMITS.message_bytes:
                raise LimitError(f"the body is larger than {_LIMITS.message_bytes:,} bytes")
    except Exception as error:
        failure = error
    return _lint_response(response, _replayed(received, failure), codings)


def is_on_disk(file: Any) -> bool:
    """As against a pipe or a buffer, whose bytes no editor has seen."""
    with suppress(AttributeError, OSError):
        return os.path.isfile(file.fileno())
    return False


def _is_path(text: str) -> bool:
    return bool(text) and "\n" not in text and not text.startswith(("{", "data:", "event:"))


def _status_of(source: Any) -> int | None:
    status = getattr(source, "status_code", None) or getattr(source, "status", None)
    return status if isinstance(status, int) else None


def _as_chunks(source: Any) -> Any:
    is_message = hasattr(source, "model_dump") or (
        isinstance(source, dict) and "body" not in source
    )
    if isinstance(source, AsyncIterable) and not isinstance(source, Iterable):
        raise TypeError("an async source must be read with alint")
    if hasattr(source, "encoding"):  # a text file, whose end `PlainSource` would not know
        return map(_as_bytes, source)
    pieces = [source] if is_message or isinstance(source, str) else PlainSource(source).chunks()
    return map(_as_bytes, pieces)


def _as_bytes(piece: Any) -> bytes:
    if isinstance(piece, str):
        return piece.encode(errors="surrogatepass")
    if isinstance(piece, bytes | bytearray | memoryview):
        return bytes(piece)
    return strict_json.encode(piece) + b"\n"


def _lint_response(
    response: Any, chunks: Iterable[bytes], codings: Sequence[str] = ()
) -> list[Finding]:
    if codings:  # the client undoes them, since it is the client that must be able to
        raw = _unless_a_bomb(chunks, codings)
        chunks = type(response)(200, headers=response.headers, content=raw).iter_bytes()
    request, secrets = _request_of(response)
    headers = {"content-type": response.headers.get("content-type", "")}
    head = Head(status_code=_status_of(response) or 200, headers=headers, request=request)
    tally = Tally(secrets=secrets)
    body = BodyCheck(tally, setting_of(head))
    try:
        for chunk in chunks:
            body.feed(chunk)
            if body.is_over:
                break
    except LimitError as error:
        body.give_up(str(error))
    except Exception as error:
        if bug := faults.bug_in(error):
            raise bug from None
        body.end("broken", error)
    else:
        body.end(getattr(response, "ending", "complete"))
    return tally.findings


def _unless_a_bomb(chunks: Iterable[bytes], codings: Sequence[str]) -> Iterator[bytes]:
    """Small pieces, none of which is too much for a client to inflate at once."""
    inflate = inflating(codings)
    for piece in chain.from_iterable(PlainSource(chunk).chunks() for chunk in chunks):
        with suppress(ProtocolError):
            if any(size > _LIMITS.event_bytes for size in accumulate(map(len, inflate(piece)))):
                raise LimitError(f"a chunk inflates to over {_LIMITS.event_bytes:,} bytes")
        yield piece


def _request_of(response: Any) -> tuple[Any, Secrets]:
    """The decoded request, as far as the response knows it, and its credentials."""
    with suppress(AttributeError, RuntimeError):  # httpx raises that for one made by hand
        sent = getattr(response, "request_info", None) or response.request
        if isinstance(sent, dict):  # a recording's
            return sent, Secrets()
        request = None
        with suppress(RuntimeError, TypeError):  # the body may have been a stream
            request = read_request(getattr(sent, "content", None) or getattr(sent, "body", None))
        return request, secrets_of(sent, request)
    return None, Secrets()


async def _aiohttp_body(response: Any) -> AsyncIterable[bytes]:
    if response.content.at_eof():  # the test has read it
        yield await response.read()
    async for chunk in response.content.iter_any():
        yield chunk


def _replayed(chunks: list[bytes], failure: Exception | None) -> Iterator[bytes]:
    yield from chunks
    if failure:
        raise failure
