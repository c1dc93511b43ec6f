"""SSE framing alone. httpx's two decoders cannot be had without a response, so all get one."""

import assel
import httpx2
import httpx_sse
import pytest
import sseclient

import streamparse as sp
from streamparse.bench._contestants import response_of
from streamparse.bench._workloads import TIMED_CHUNKINGS

from .inputs import LONG, LONG_EVENTS


def ours(chunks):
    decoder = sp.SSEDecoder()
    for chunk in response_of(iter(chunks)).iter_bytes():
        yield from decoder.feed(chunk)


def with_httpx2(chunks):
    response = response_of(iter(chunks), httpx2)
    response.request = httpx2.Request("POST", "http://api.example")
    return httpx2.EventSource(response)


PEERS = {
    "httpx-sse": lambda chunks: httpx_sse.EventSource(response_of(iter(chunks))).iter_sse(),
    "httpx2": with_httpx2,
    "sseclient-py": lambda chunks: sseclient.SSEClient(
        response_of(iter(chunks)).iter_bytes()
    ).events(),
    "assel": lambda chunks: assel.parse(response_of(iter(chunks)).iter_bytes()),
}


@pytest.mark.parametrize("chunking", TIMED_CHUNKINGS)
def test_sse_decoder(chunking, race):
    chunks = TIMED_CHUNKINGS[chunking](LONG)

    def job(decode):
        def read():
            return [event.data for event in decode(chunks)]

        assert read() == [event.data for event in ours(chunks)]
        return read

    race(job(ours), {name: (job(decode), 2) for name, decode in PEERS.items()}, LONG_EVENTS)
