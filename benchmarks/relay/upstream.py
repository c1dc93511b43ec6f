"""A paced Messages API. The text of each delta is the time at which it was written."""

import asyncio
import json
import re
from dataclasses import dataclass, field
from time import perf_counter

import httptools

QUESTION = re.compile(rb"Question (\d+)")
HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"


def frame(kind, **fields):
    data = json.dumps({"type": kind, **fields}, separators=(",", ":"))
    return f"event: {kind}\ndata: {data}\n\n".encode()


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


MESSAGE = {
    "model": "claude-sonnet-4-6",
    "id": "msg_%d",
    "type": "message",
    "role": "assistant",
    "content": [],
    "stop_reason": None,
    "stop_sequence": None,
    "usage": {"input_tokens": 12, "output_tokens": 1},
}
OPENING = frame("message_start", message=MESSAGE) + frame(
    "content_block_start", index=0, content_block={"type": "text", "text": ""}
)
DELTA = frame("content_block_delta", index=0, delta={"type": "text_delta", "text": "%b"})
CLOSING = (
    frame("content_block_stop", index=0)
    + frame(
        "message_delta",
        delta={"stop_reason": "end_turn", "stop_sequence": None},
        usage={"output_tokens": 600},
    )
    + frame("message_stop")
)


@dataclass
class Answer:
    """What to send for one question, and what has been sent."""

    deltas: int
    gap: float
    sent: list[bytes] = field(default_factory=list)


class Upstream:
    def __init__(self):
        self.answers = []
        self.open = self.most_open = 0

    def expect(self, deltas, gap):
        """A question, and the answer that it will get."""
        answer = Answer(deltas, gap)
        self.answers.append(answer)
        return f"Question {len(self.answers) - 1}", answer


class Connection(asyncio.Protocol):
    def __init__(self, upstream):
        self.upstream, self.body = upstream, bytearray()
        self.on_body = self.body.extend
        self.parser = httptools.HttpRequestParser(self)
        self.loop = asyncio.get_running_loop()

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.parser.feed_data(data)

    def on_message_complete(self):
        upstream = self.upstream
        number = int(QUESTION.match(self.body, self.body.rindex(b"Question "))[1])
        self.body.clear()
        upstream.open += 1
        upstream.most_open = max(upstream.most_open, upstream.open)
        self.transport.write(HEAD + chunk(OPENING % number))
        self.write(upstream.answers[number], perf_counter())

    def write(self, answer, due):
        if self.transport.is_closing():
            self.upstream.open -= 1
        elif len(answer.sent) == answer.deltas:
            self.upstream.open -= 1
            self.transport.write(chunk(CLOSING) + chunk(b""))
        else:
            now = perf_counter()
            text = b" %.6f" % now
            answer.sent.append(text)
            self.transport.write(chunk(DELTA % text))
            due += answer.gap
            self.loop.call_later(due - now, self.write, answer, due)
