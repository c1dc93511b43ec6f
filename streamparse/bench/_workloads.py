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
    name: str
    bodies: list[bytes]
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
}


def synthetic(seed: int = 0) -> list[Workload]:
    return [generated(name, contents, seed) for name, contents in _CONTENTS.items()]


def generated(
    name: str, contents: Callable[[Generator], list[list[JSONObject]]], seed: int = 0
) -> Workload:
    generator = Generator((name, seed))
    messages = [generator.message(*content) for content in contents(generator)]
    return Workload(name, [generator.body(message) for message in messages], [*messages])


def from_file(file: File, name: str) -> Workload:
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


def awkward(seed: int = 0) -> list[Workload]:
    """Small streams that are legal, or that gateways send, and that parsers get wrong."""
    g = Generator(("awkward", seed))
    plain = g.message(
        {"type": "text", "text": "a\u2028b 😀 " + g.prose(60)}, g.call("f", q=g.prose(40))
    )
    body, events = g.body(plain), list(g.events(plain))

    split = g.message({"type": "text", "text": "😀"})
    *before, delta, stop, end, last = g.events(split)
    halves = [delta | {"delta": {"type": "text_delta", "text": half}} for half in "\ud83d\ude00"]
    split_body = b"".join(
        g.frame(e, ensure_ascii=True) for e in [*before, *halves, stop, end, last]
    )

    mcp = g.message(g.call("find", q=g.prose(40)) | {"type": "mcp_tool_use", "server_name": "docs"})
    prefilled = g.message(g.call("f", q=1))
    overload = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    opening = b"".join(map(g.frame, events[:4]))
    cases: dict[str, tuple[bytes, JSONObject | None]] = {
        **{name: (respell(body), plain) for name, respell in DIALECTS.items()},
        "BOM and comments": (b"\xef\xbb\xbf" + body.replace(b"\n\n", b"\n\n: alive\n\n"), plain),
        "split surrogate pair": (split_body, split),
        "MCP call, no beta API": (g.body(mcp), mcp),
        "prefilled call": (
            g.frame({"type": "message_start", "message": prefilled}) + g.frame(last),
            prefilled,
        ),
        "cut in text": (opening, None),
        "cut in a tool input": (b"".join(map(g.frame, events[:-5])), None),
        "error in mid-stream": (opening + g.frame(overload), None),
        "spliced generations": (opening + g.body(g.message(g.text(40))), None),
    }
    return [Workload(name, [body], [message]) for name, (body, message) in cases.items()]
