"""Fuzz targets for what is written to a recording, and seeds for the newer readers."""

import json
import random

from streamparse.recording._anonymising.items import anonymised
from streamparse.recording._blanker import Blanker
from streamparse.recording._items import Chunk, Head
from streamparse.recording._reading.formats import sse
from streamparse.recording._reading.loader import responses
from streamparse.recording._secrets import RequestSecrets

from .. import wire as w
from ..recording import test_archives, test_claude_code
from ..recording.test_anonymise import behaviour, exchange, sizes

FILES = [
    test_claude_code.TURN,
    *(test_archives.ARCHIVES[name] for name in ("Ruby", "R", "pydantic-ai", "events alone")),
]
BODIES = [
    w.reply(w.thinking(0, "Hm"), w.text(1, "Hé", "llo\n")),
    w.reply(w.call(0, "t1", '{"a": [1.5, "x', '\\n"], "b": true}'), reason="tool_use"),
    w.reply(w.server_call(0, "s1", "{}"), w.result(1, "s1", [{"type": "web_search_result"}])),
    w.sse(w.start(), w.text(0, "Hel"))[:-70] + w.reply(id="msg_2").replace(b"\n", b"\r\n"),
    w.sse(w.start(), w.OVERLOADED) + b"\n" + w.reply(),
]
PLANTED = ["gw-NOTREAL/7+x=", "sk-ant-api03-NOTREAL0123"]


def anonymise(data):
    """The same events and the same failure, from chunks of the same sizes."""
    found = exchange(data or b"\n", 1 + len(data) // 3)
    masked = list(anonymised(found))
    assert sizes(masked) == sizes(found)
    assert behaviour(masked) == behaviour(found)


def blanked(chunks):
    blanker = Blanker(RequestSecrets([("x-api-key", PLANTED[0])]), is_error=False)
    written = [out for chunk in chunks for out in blanker.feed(Chunk(chunk))] + blanker.flush()
    return b"".join(chunk.data for chunk in written)


def blanker(data):
    """A secret is never written, wherever it stands and however deltas and chunks cut it."""
    rng = random.Random(data)
    secret, at = rng.choice(PLANTED), rng.randint(0, len(data))
    data = data.replace(b"NOTREAL", b"")
    before, after = (part.decode(errors="replace") for part in (data[:at][-40:], data[at:][:40]))
    pieces = w.at_random(before + secret + after, at, most=9)
    source = w.at_random(json.dumps({"a": before + secret + after}), at, most=9)
    for body in (data[:at] + secret.encode() + data[at:], w.reply(w.text(0, *pieces))):
        written = blanked(w.at_random(body, at, most=rng.choice([2, 40, 400])))
        assert b"NOTREAL" not in written
    assert "NOTREAL" not in (text := w.Outcome([[written]], w.sp.Parser()).text)
    assert "[redacted" in text
    written = blanked(w.at_random(w.reply(w.call(0, "t1", *source), reason="tool_use"), at))
    assert "NOTREAL" not in w.Outcome([[written]], w.sp.Parser()).content[0]["input"]["a"]


def splitting(data):
    """A stream is split into the same responses however it is chunked, and no byte is lost."""

    def bodies(chunks, **options):
        return [r.body for r in responses(sse.read(map(Chunk, chunks), Head(), **options))]

    whole = bodies([data])
    assert b"".join(whole) == data
    for most in (3, 90):
        assert bodies(w.at_random(data, len(data), most), keeps_chunks=most == 3) == whole


TARGETS = {
    "anonymise": (anonymise, BODIES),
    "blanker": (blanker, BODIES[4:]),
    "splitting": (splitting, BODIES[3:]),
}
