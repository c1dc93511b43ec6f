"""Every content coding is undone, and in pieces so small that the limits stop a bomb."""

import gzip
import sys
import tracemalloc
import zlib
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace

import aiohttp
import brotli
import httpx
import pytest
import zstandard

import streamparse as sp
from streamparse._transport.inflater import Inflater

from .. import wire as w
from ..loopback import Reply
from .test_sources import BODY, CUT, EVENTS, failure, opened

MIB = 2**20
CODINGS = {
    "gzip": ("gzip", gzip.compress),
    "deflate": ("deflate", zlib.compress),
    "deflate with no header": ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    "br": ("br", lambda data: brotli.compress(data, quality=4)),
    "zstd": ("zstd", zstandard.compress),
    "two layers": ("Deflate, identity, zstd", lambda data: zstandard.compress(zlib.compress(data))),
}
BODIES = {
    **{name: (coding, compress(BODY)) for name, (coding, compress) in CODINGS.items()},
    "a line end after gzip": ("gzip", gzip.compress(BODY) + b"\r\n"),
    "two members": ("gzip", gzip.compress(BODY[:99]) + gzip.compress(BODY[99:])),
    "two frames": ("zstd", zstandard.compress(BODY[:99]) + zstandard.compress(BODY[99:])),
    "no coding at all": ("utf-8", BODY),
}


def response(coding, *chunks):
    return httpx.Response(200, headers={"content-encoding": coding}, content=iter(chunks))


@cache
def bomb(name):
    coding, compress = CODINGS[name]
    return coding, compress(CUT + b"data: " + b"x" * 32 * MIB)


@contextmanager
def stopped_within(most_bytes, error=sp.LimitError):
    tracemalloc.start()
    try:
        with pytest.raises(error):
            yield sp.Parser(limits=sp.Limits(event_bytes=MIB))
        assert tracemalloc.get_traced_memory()[1] < most_bytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", BODIES)
def test_a_coding_is_undone(name, server):
    coding, data = BODIES[name]
    for size in 1, len(data):
        assert list(sp.parse(response(coding, *w.split(data, size)))) == EVENTS
    server.replies = [Reply(w.split(data, 20), headers={"content-encoding": coding})]
    with opened("sdk response", server.url) as source:
        assert list(sp.parse(source)) == EVENTS


@pytest.mark.parametrize("name", CODINGS)
def test_a_bomb_is_not_inflated_past_the_limit(name):
    source = response(*bomb(name))
    with stopped_within(16 * MIB) as parser:
        list(sp.parse(source, parser))
    assert parser.message.text == "Hel"


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_aiohttp_bounds_a_bomb_itself(server):
    packer = brotli.Compressor(quality=2)
    data = b"".join(map(packer.process, [CUT, *[b"x" * MIB] * 256])) + packer.finish()
    server.replies = [Reply([data], headers={"content-encoding": "br"})]
    async with aiohttp.ClientSession() as session:
        with stopped_within(128 * MIB, (sp.StreamError, aiohttp.ClientError)) as parser:
            async with session.post(server.url) as source:
                [event async for event in sp.aparse(source, parser)]


def test_a_brotli_that_cannot_limit_its_output(monkeypatch):
    def before_version_1_2():
        new = brotli.Decompressor()
        return SimpleNamespace(process=new.process, is_finished=new.is_finished)

    old = SimpleNamespace(Decompressor=before_version_1_2, error=brotli.error)
    monkeypatch.setitem(sys.modules, "brotlicffi", old)
    assert list(sp.parse(response(*BODIES["br"]))) == EVENTS
    source = response(*bomb("br"))
    with stopped_within(32 * MIB) as parser:
        list(sp.parse(source, parser))


def test_layers_that_hold_nothing_are_refused():
    padding = gzip.compress(bytes(20 * MIB))
    assert "far larger" in str(failure(response("gzip, gzip", padding)))
    assert "layers" in str(failure(response("gzip," * 5000, padding)))


@pytest.mark.parametrize("coding", ["gzip", "deflate", "br", "zstd"])
def test_damaged_and_cut_data(coding):
    assert f"not valid {coding}" in str(failure(response(coding, b"\xff" * 99)))
    data, whole, cut = BODIES[coding][1], Inflater(coding), Inflater(coding)
    assert b"".join(whole.feed(data)) == BODY
    whole.finish()
    list(cut.feed(data[:-9]))
    with pytest.raises(sp.TruncatedError):
        cut.finish()


def test_a_coding_whose_library_is_missing(monkeypatch):
    for module in "brotli", "brotlicffi":
        monkeypatch.setitem(sys.modules, module, None)
    assert "pip install brotli" in str(failure(response(*BODIES["br"])))
    assert list(sp.parse(response("br", BODY))) == EVENTS


def test_an_error_keeps_its_status_though_its_body_cannot_be_inflated():
    headers = {"content-encoding": "gzip", "retry-after": "3"}
    error = failure(httpx.Response(529, headers=headers, content=iter([b"Overloaded"])))
    assert isinstance(error, sp.APIError)
    assert (error.status, error.retryable, error.retry_after) == (529, True, 3)
    assert "not valid gzip" in str(error.__cause__)
