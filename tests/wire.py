"""Builders for small synthetic streams, and a driver that feeds them in several chunkings."""

import json
import random

import msgspec

import streamparse as sp

STOP = {"type": "message_stop"}
PING = {"type": "ping"}
OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}


def start(id="msg_1", **fields):
    usage = {"input_tokens": 9, "output_tokens": 1}
    head = {"id": id, "type": "message", "role": "assistant", "model": "model-a", "content": []}
    return {
        "type": "message_start",
        "message": head | {"stop_reason": None, "usage": usage} | fields,
    }


def begin(index, block):
    return {"type": "content_block_start", "index": index, "content_block": block}


def delta(index, kind, **fields):
    return {"type": "content_block_delta", "index": index, "delta": {"type": kind, **fields}}


def stop(index, **fields):
    return {"type": "content_block_stop", "index": index, **fields}


def end(reason="end_turn", usage=None, **fields):
    usage = usage or {"output_tokens": 7}
    return [
        {"type": "message_delta", "delta": {"stop_reason": reason, **fields}, "usage": usage},
        STOP,
    ]


def whole(index, block):
    return [begin(index, block), stop(index)]


def text(index, *pieces):
    deltas = [delta(index, "text_delta", text=piece) for piece in pieces]
    return [begin(index, {"type": "text", "text": ""}), *deltas, stop(index)]


def thinking(index, *pieces):
    deltas = [delta(index, "thinking_delta", thinking=piece) for piece in pieces]
    signed = delta(index, "signature_delta", signature="sig")
    return [begin(index, {"type": "thinking", "thinking": ""}), *deltas, signed, stop(index)]


def call(index, id, *fragments, type="tool_use", name="lookup", **fields):
    deltas = [delta(index, "input_json_delta", partial_json=piece) for piece in fragments]
    block = {"type": type, "id": id, "name": name, "input": {}, **fields}
    return [begin(index, block), *deltas, stop(index)]


def server_call(index, id, *fragments, name="web_search", **fields):
    return call(index, id, *fragments, type="server_tool_use", name=name, **fields)


def result(index, id, content=(), type="web_search_tool_result", **fields):
    return whole(index, {"type": type, "tool_use_id": id, "content": content, **fields})


def fallback(index):
    return whole(
        index, {"type": "fallback", "from": {"model": "model-a"}, "to": {"model": "model-b"}}
    )


def from_code(id):
    return {"type": "code_execution_20260120", "tool_id": id}


def flat(*parts):
    return [event for part in parts for event in (part if isinstance(part, list) else [part])]


def frame(event):
    if isinstance(event, bytes):
        return event
    data = json.dumps(event, separators=(",", ":"))
    return f"event: {event.get('type')}\ndata: {data}\n\n".encode()


def sse(*parts):
    return b"".join(map(frame, flat(*parts)))


def reply(*blocks, reason="end_turn", id="msg_1", **fields):
    return sse(start(id), *blocks, end(reason, **fields))


def split(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


def by_event(data):
    *frames, rest = data.split(b"\n\n")
    return [piece + b"\n\n" for piece in frames] + [rest]


def at_random(data, seed=0, most=300):
    rng, at, chunks = random.Random(seed), 0, []
    while at < len(data):
        chunks.append(data[at : (at := at + rng.randint(1, most))])
    return chunks


class Outcome:
    """What one parser made of consecutive bodies, each given as a list of chunks."""

    def __init__(self, bodies, parser):
        self.parser, self.events, self.error = parser, [], None
        for chunks in bodies:
            for chunk in chunks:
                self.events += parser.feed(chunk)
            try:
                self.events += parser.finish()
            except sp.StreamError as error:
                self.error = error
                self.events += error.events

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def ids(self, kind):
        return [event.call.id for event in self.of(kind)]

    @property
    def message(self):
        return self.of(sp.MessageDone)[-1].message

    @property
    def content(self):
        return self.message.to_dict()["content"]

    @property
    def text(self):
        return "".join(event.text for event in self.of(sp.TextDelta))

    @property
    def notices(self):
        return [event.code for event in self.of(sp.Notice)]

    @property
    def dropped(self):
        return [(event.call.id, event.reason) for event in self.of(sp.CallDropped)]

    @property
    def pending(self):
        return [call.id for call in self.parser.pending]


def read(*bodies, **options):
    """Parse under four chunkings, check what must hold for every stream, and return the outcome."""
    chunkings = (lambda body: [body], lambda body: split(body, 1), by_event, at_random)
    first, *others = [Outcome(map(cut, bodies), sp.Parser(**options)) for cut in chunkings]
    for other in others:
        assert other.events == first.events
        assert repr(other.error) == repr(first.error)
    encoded = msgspec.json.encode(first.events)
    assert msgspec.json.decode(encoded, type=list[sp.Event]) == first.events
    assert len(first.of(sp.BlockStarted)) == len(first.of(sp.BlockDone))
    return first
