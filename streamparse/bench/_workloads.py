"""What the contestants read, and the ways in which it is cut into chunks."""

import json
import random
import re
from collections.abc import Callable

from msgspec import Struct

from .._model.wire import JSONObject
from ..recording._reading.loader import File, load
from ..recording._replaying.answers import as_asked
from ..recording._replaying.faults import FRAME
from ._generator import NON_LATIN, Generator

Chunking = Callable[[bytes], list[bytes]]


class Workload(Struct, frozen=True):
    """Responses that are checked and timed together."""

    name: str
    """What the report calls it."""
    bodies: list[bytes]
    """The event stream of each response."""
    expected: list[JSONObject | None] | None = None
    """Each body's message, or None where raising is right. Not known for a user's file."""


def by_event(body: bytes) -> list[bytes]:
    return FRAME.findall(body)


def by_size(body: bytes, size: int = 64 * 1024) -> list[bytes]:
    return [body[at : at + size] for at in range(0, len(body), size)]


def at_random(body: bytes) -> list[bytes]:
    rng, most, chunks, at = random.Random(0), max(len(body) // 2000, 64), [], 0
    while at < len(body):
        chunks.append(body[at : (at := at + rng.randint(1, most))])
    return chunks


TIMED_CHUNKINGS: dict[str, Chunking] = {"live": by_event, "bulk": by_size}
CHECKED_CHUNKINGS: dict[str, Chunking] = {**TIMED_CHUNKINGS, "random": at_random}


def _typical(g: Generator) -> list[list[JSONObject]]:
    """The commonest shapes in recordings of the API, with 11 events at the median."""

    def call(length: int) -> JSONObject:
        return g.call("lookup", query=g.prose(length)) | {"caller": {"type": "direct"}}

    return [
        *([g.text(length)] for length in (4, 12, 20, 30, 40, 50, 60, 70, 80, 100, 130, 250, 600)),
        *([call(length)] for length in (2, 4, 8, 12, 20)),
        *([g.thinking(length), g.text(length // 2)] for length in (40, 120, 300)),
        *([g.text(length), call(12)] for length in (30, 60, 90)),
        [call(8), call(8)],
    ]


def long_contents(g: Generator, scale: int = 1) -> list[list[JSONObject]]:
    """Long text, then a long tool input."""
    text = g.text(40_000 * scale)
    return [[text, g.call("write_file", path="a.py", content=g.code(24_000 * scale))]]


# What today's API adds to each `message_start`. It counts only where responses are short.
_FULL_USAGE = {
    "cache_creation": {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 0},
    "inference_geo": "not_available",
}

_CONTENTS: dict[str, Callable[[Generator], list[list[JSONObject]]]] = {
    "short-chat": lambda g: [[g.text(250)] for _ in range(8)],
    "long-text": lambda g: [[g.text(40_000)]],
    "thinking": lambda g: [[g.thinking(16_000), g.text(3_000)]],
    "tool-input": lambda g: [
        [g.text(200), g.call("write_file", path="a.py", content=g.code(16_000))]
    ],
    "search": lambda g: [[g.text(80), *g.search(), *g.search(), *g.search()]],
    "large-result": lambda g: [[*g.fetch(4_000_000), g.text(300)]],
    "many-responses": lambda g: [
        [g.text(60), g.call("lookup", query=g.prose(40))] for _ in range(20)
    ],
    "non-latin": lambda g: [[g.text(16_000, NON_LATIN)]],
    "typical": _typical,
    "long": long_contents,
}
NAMES = tuple(_CONTENTS)


def synthetic(seed: int = 0) -> list[Workload]:
    """The generated workloads, whose messages are known. The same seed gives the same bytes."""
    return [named(name, seed) for name in NAMES]


def named(name: str, seed: int = 0) -> Workload:
    return generated(name, _CONTENTS[name], seed)


def generated(
    name: str, contents: Callable[[Generator], list[list[JSONObject]]], seed: int = 0
) -> Workload:
    generator = Generator((name, seed))
    messages = [generator.message(*content) for content in contents(generator)]
    if contents is _typical:
        messages = [message | {"usage": message["usage"] | _FULL_USAGE} for message in messages]
    return Workload(name, [generator.body(message) for message in messages], [*messages])


def from_file(file: File, name: str) -> Workload:
    """A workload of your own responses. With no known answers, the report says who disagrees.

    Args:
        file: A file in any format that `streamparse.recording.load` reads.
        name: What the report calls it.
    """
    return Workload(name, [as_asked(response, streamed=True).body for response in load(file)])


def _respelled(body: bytes, **options: bool) -> bytes:
    def spell(found: re.Match[bytes]) -> bytes:
        return b"data: " + json.dumps(json.loads(found[1]), **options).encode()  # type: ignore[arg-type]

    return re.sub(rb"(?m)^data: (.*)", spell, body)


DIALECTS: dict[str, Callable[[bytes], bytes]] = {
    "CRLF": lambda body: body.replace(b"\n", b"\r\n"),
    "no event lines": lambda body: re.sub(rb"(?m)^event: .*\n", b"", body),
    "spaced JSON": _respelled,
    "reordered JSON": lambda body: _respelled(body, sort_keys=True),
}
