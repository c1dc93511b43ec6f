"""Endless input meets a limit, and until then takes memory in proportion to that limit.

The limits are scaled down here, since the defaults take many seconds to reach.
"""

import sys
import zlib
from itertools import chain, count, repeat

import httpx
import pytest

import streamparse as sp
from streamparse import recording
from streamparse.bench._measuring import peak_bytes

from .. import wire as w

MIB = 2**20
DEFAULTS = {
    "event_bytes": 64 * MIB,
    "message_bytes": 256 * MIB,
    "blocks": 100_000,
    "open_calls": 100_000,
}
SCALE = 128
LIMITS = sp.Limits(**{name: limit // SCALE for name, limit in DEFAULTS.items()})
OPENING = w.sse(w.start(), w.text(0)[0])


def watched(chunks):
    """With no limit at work, the test must fail and not hang."""
    size = 0
    for chunk in chunks:
        size += len(chunk)
        assert size < 2 * LIMITS.message_bytes, "nothing stopped it"
        yield chunk


def deflated(chunks, wbits=31):
    deflater = zlib.compressobj(wbits=wbits)
    return (deflater.compress(chunk) + deflater.flush(zlib.Z_SYNC_FLUSH) for chunk in chunks)


def endless(opening, piece):
    return watched(chain([opening], repeat(piece * (4096 // len(piece)))))


def line():
    return endless(OPENING + b"data: ", b"x")


def compressed(coding, layers):
    chunks = line()
    for wbits in layers:
        chunks = deflated(chunks, wbits)
    return httpx.Response(200, headers={"content-encoding": coding}, content=chunks)


def open_calls():
    for response in count():
        yield w.reply(*[w.server_call(n, f"s{response}_{n}") for n in range(99)])


ENDLESS = {
    "line": (line, "event_bytes"),
    "blank lines": (lambda: endless(b"", b"\n"), "message_bytes"),
    "deltas": (lambda: endless(OPENING, w.frame(w.text(0, "ab")[1])), "message_bytes"),
    "blocks": (lambda: watched(chain([OPENING], (w.sse(w.text(n)) for n in count(1)))), "blocks"),
    "open calls": (lambda: watched(open_calls()), "open_calls"),
    "nesting": (lambda: [OPENING + b"data: " + b"[" * 10**5 + b"\n\n"], "nested"),
    "gzip": (lambda: compressed("gzip", [31]), "event_bytes"),
    "deflate in gzip": (lambda: compressed("deflate, gzip", [15, 31]), "event_bytes"),
}
ENDLESS_FILES = {
    "SSE": line,
    "JSON": lambda: endless(b'{"a":"', b"x"),
    "blank": lambda: endless(b"", b"\n"),
}


def check_refused(events, words):
    def read():
        with pytest.raises(sp.LimitError, match=words):
            for _ in events:
                pass

    assert peak_bytes(read) * SCALE < 1024 * MIB


@pytest.mark.parametrize("name", ENDLESS)
def test_endless_input_is_refused(name):
    source, words = ENDLESS[name]
    check_refused(sp.parse(source(), sp.Parser(limits=LIMITS)), words)


@pytest.mark.parametrize("name", ENDLESS_FILES)
def test_an_endless_file_is_refused(name, monkeypatch):
    for module in [module for name, module in sys.modules.items() if "streamparse." in name]:
        for limit in vars(module).keys() & {"MOST_HELD", "_LONGEST_FRAME"}:  # the loader's own
            monkeypatch.setattr(module, limit, getattr(module, limit) // SCALE)
    check_refused(recording.events(deflated(ENDLESS_FILES[name]()), limits=LIMITS), "larger|longer")


def test_the_defaults_apply_unasked():
    assert sp.Limits() == sp.Limits(**DEFAULTS)
    with pytest.raises(sp.LimitError, match="event_bytes"):
        list(sp.parse([b"data: ", *[b"x" * MIB] * 65]))
