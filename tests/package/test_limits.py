"""Endless input meets the default limits, in a process whose memory and CPU time are capped."""

import resource
import zlib
from itertools import chain, count, repeat
from multiprocessing import get_context

import httpx
import pytest

import streamparse as sp
from streamparse import recording

from .. import wire as w

OPENING = w.sse(w.start(), w.text(0)[0])


def deflated(chunks, wbits=31):
    deflater = zlib.compressobj(wbits=wbits)
    return (deflater.compress(chunk) + deflater.flush(zlib.Z_SYNC_FLUSH) for chunk in chunks)


def line():
    return chain([OPENING, b"data: "], repeat(b"x" * 65536))


def compressed(coding, layers):
    chunks = line()
    for wbits in layers:
        chunks = deflated(chunks, wbits)
    return httpx.Response(200, headers={"content-encoding": coding}, content=chunks)


ENDLESS = {
    "line": line,
    "blank lines": lambda: repeat(b"\n" * 65536),
    "deltas": lambda: chain([OPENING], repeat(w.frame(w.delta(0, "text_delta", text="ab")) * 500)),
    "blocks": lambda: chain([OPENING], (w.sse(w.text(n)) for n in count(1))),
    "open calls": lambda: (
        w.reply(*[w.server_call(n, f"s{k}_{n}") for n in range(999)]) for k in count()
    ),
    "nesting": lambda: [OPENING + b"data: " + b"[" * 10**7 + b"\n\n"],
    "gzip": lambda: compressed("gzip", [31]),
    "deflate in gzip": lambda: compressed("deflate, gzip", [15, 31]),
    "deflate": lambda: compressed("deflate", [15]),
}
ENDLESS_FILES = {
    "SSE file": lambda: deflated(line()),
    "JSON file": lambda: deflated(chain([b'{"a":"'], repeat(b"x" * 65536))),
    "blank file": lambda: deflated(repeat(b"\n" * 65536)),
}


def read_under_a_cap(name):
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
    events = (
        sp.parse(ENDLESS[name]()) if name in ENDLESS else recording.events(ENDLESS_FILES[name]())
    )
    with pytest.raises(sp.LimitError):
        for _ in events:
            pass


@pytest.mark.parametrize("name", [*ENDLESS, *ENDLESS_FILES])
def test_endless_input_is_refused(name):
    process = get_context("spawn").Process(target=read_under_a_cap, args=[name])
    process.start()
    process.join()
    assert process.exitcode == 0
