"""The built-in contestants. Each reads the same chunks from an in-memory HTTP response."""

import json
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable
from functools import partial
from operator import attrgetter
from typing import Any, TypeAlias

import httpx
from httpx_sse import EventSource

from .._model.events import MessageDone
from .._model.wire import PIECE_KEYS, JSONObject
from .._transport.extras import require
from .._transport.parse import parse

OnEvent: TypeAlias = Callable[[Any], object]
Contestant: TypeAlias = Callable[[Iterable[bytes], OnEvent], JSONObject]
"""A parser as a function: `my_parser(chunks, on_event)`.

It reads one response's chunks, passes each piece of text to `on_event` as it arrives, and returns
the final message as a dict in the API's shape. If the stream is cut or has an `error` event, it
raises. What it prints goes to standard error.

An event may be a string, or any dict, list or object that holds one. That string is the new piece,
or all of the block's or the message's text so far.
"""
AsyncContestant: TypeAlias = Callable[[AsyncIterable[bytes], OnEvent], Awaitable[JSONObject]]
"""A `Contestant` as an async function, whose chunks come by `async for`. It runs on asyncio."""

_HEADERS = {"content-type": "text/event-stream; charset=utf-8"}


def built_in() -> dict[str, Contestant]:
    """streamparse, the Python SDK and two hand-written loops, by name, to give to `compare`.

    Raises:
        ImportError: The `bench` extra is not installed.
    """
    orjson = require("orjson", "bench", "comparing parsers")
    contestants: dict[str, Contestant] = {
        "streamparse": with_streamparse,
        "anthropic": _with_sdk(),
        "httpx-sse + json": partial(_with_httpx_sse, json.loads),
        "httpx-sse + orjson": partial(_with_httpx_sse, orjson.loads),
    }
    for contestant in contestants.values():
        vars(contestant)["makes_response"] = True
    return contestants


def response_of(chunks: Any, library: Any = httpx) -> Any:
    return library.Response(200, headers=_HEADERS, content=chunks)


def with_streamparse(chunks: Iterable[bytes], on_event: OnEvent) -> JSONObject:
    for event in parse(response_of(iter(chunks))):
        on_event(event)
        if type(event) is MessageDone:
            message = event.message
    return message.to_dict()


def _with_sdk() -> Contestant:
    """Its time includes making the request, which `messages.stream()` cannot do without."""
    anthropic, httpx2 = [
        require(name, "bench", "comparing parsers") for name in ("anthropic", "httpx2")
    ]
    waiting: list[Any] = []
    http = httpx2.Client(transport=httpx2.MockTransport(lambda request: waiting.pop()))
    client = anthropic.Anthropic(api_key="unused", http_client=http, max_retries=0)

    def with_sdk(chunks: Iterable[bytes], on_event: OnEvent) -> JSONObject:
        waiting[:] = [response_of(iter(chunks), httpx2)]
        with client.messages.stream(model="any", max_tokens=1, messages=[]) as stream:
            for event in stream:
                on_event(event)
            message: JSONObject = stream.get_final_message().to_dict(mode="json", warnings=False)
        return message

    return with_sdk


def _with_httpx_sse(
    loads: Callable[[str], Any], chunks: Iterable[bytes], on_event: OnEvent
) -> JSONObject:
    frames = EventSource(response_of(iter(chunks))).iter_sse()
    return by_hand(loads, map(attrgetter("data"), frames), on_event)


def by_hand(loads: Callable[[Any], Any], payloads: Iterable[Any], on_event: OnEvent) -> JSONObject:
    """What a careful person writes: dicts, pieces joined once, and an input parsed at its end."""
    message: JSONObject = {}
    pieces: list[str] = []
    is_whole = False
    for event in map(loads, filter(None, payloads)):
        kind = event["type"]
        if kind == "content_block_delta":
            delta = event["delta"]
            if key := PIECE_KEYS.get(delta["type"]):
                pieces.append(delta[key])
            else:
                _merge(message["content"][-1], delta)
        elif kind == "content_block_start":
            message["content"].append(event["content_block"])
        elif kind == "content_block_stop":
            block, text, pieces = message["content"][-1], "".join(pieces), []
            if text and "input" in block:
                block["input"] = loads(text)
            elif text:
                block[block["type"]] += text
        elif kind == "message_start":
            message = event["message"]
        elif kind == "message_delta":
            message |= event["delta"]
            message["usage"] |= event["usage"]
        elif kind == "message_stop":
            is_whole = True
        elif kind == "error":
            raise RuntimeError(event["error"])
        on_event(event)
    if not is_whole:
        raise EOFError("the stream was cut")
    return message


def _merge(block: JSONObject, delta: JSONObject) -> None:
    if delta["type"] == "citations_delta":
        block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
    else:
        block |= {key: value for key, value in delta.items() if key != "type"}
