"""Ourselves. Both make a request, as every other library here does."""

import httpx2

import streamparse as sp

from .common import REQUEST, URL, Upstream, makes_response

upstream = Upstream()
http, sdk = httpx2.Client(transport=upstream.transport), upstream.sdk_client()


@makes_response
def on_httpx(chunks, on_event):
    upstream.chunks = chunks
    with http.stream("POST", f"{URL}/v1/messages", json=REQUEST | {"stream": True}) as response:
        return _message(response, on_event)


@makes_response
def on_the_sdk(chunks, on_event):
    upstream.chunks = chunks
    with sdk.messages.with_streaming_response.create(**REQUEST, stream=True) as response:
        return _message(response, on_event)


def _message(response, on_event):
    parser = sp.Parser()
    for event in sp.parse(response, parser):
        on_event(event)
    return parser.message.to_dict()
