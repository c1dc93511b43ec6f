"""A raw client that posts what `useChat` posts. It reads what came only after the measurement."""

import asyncio
from time import perf_counter
from uuid import uuid4

import httptools
import msgspec

HEAD = (
    b"POST /api/chat HTTP/1.1\r\nhost: 127.0.0.1:%d\r\n"
    b"content-type: application/json\r\ncontent-length: %d\r\n\r\n"
)


class BrokenStreamError(Exception):
    pass


class Exchange(asyncio.Protocol):
    """One request, and each piece of its response with the time at which it was read."""

    def __init__(self, request, answer):
        self.request, self.answer = request, answer
        self.parser = httptools.HttpResponseParser(self)
        self.pieces, self.complete = [], False
        self.closed = asyncio.Event()

    def connection_made(self, transport):
        self.transport, self.sent_at = transport, perf_counter()
        transport.write(self.request)

    def data_received(self, data):
        self.read_at = perf_counter()
        self.parser.feed_data(data)

    def on_message_begin(self):
        self.first_byte = self.read_at - self.sent_at

    def on_body(self, data):
        self.pieces.append((self.read_at, data))

    def on_message_complete(self):
        self.complete = True
        self.transport.close()

    def connection_lost(self, error):
        self.closed.set()

    def chunks(self):
        rest = b""
        for at, data in self.pieces:
            *lines, rest = (rest + data).split(b"\n")
            for line in lines:
                if line.startswith(b"data: {"):
                    yield at, msgspec.json.decode(line[6:])

    def texts(self):
        """Each text with its time, if together they are all that the upstream sent."""
        chunks = list(self.chunks())
        texts = [(at, chunk["delta"]) for at, chunk in chunks if chunk["type"] == "text-delta"]
        sent = self.answer.sent
        if not (
            self.complete
            and len(sent) == self.answer.deltas
            and "".join(text for _, text in texts).encode() == b"".join(sent)
            and any(chunk["type"] == "finish" for _, chunk in chunks)
        ):
            end = b"".join(data for _, data in self.pieces)[-300:]
            raise BrokenStreamError(f"status {self.parser.get_status_code()}, ending in {end}")
        return texts

    def delays(self):
        """One for each of the upstream's deltas, also where the relay merged them."""
        return [at - float(written) for at, text in self.texts() for written in text.split()]

    def first_text(self):
        return self.texts()[0][0] - self.sent_at


class Tab:
    """One chat. Like `useChat`, it sends the whole history with each question."""

    def __init__(self, port, upstream):
        self.port, self.upstream = port, upstream
        self.id, self.messages = uuid4().hex, []

    async def ask(self, deltas, gap):
        question, answer = self.upstream.expect(deltas, gap)
        self.add("user", question)
        body = msgspec.json.encode(
            {"id": self.id, "messages": self.messages, "trigger": "submit-message"}
        )
        exchange = Exchange(HEAD % (self.port, len(body)) + body, answer)
        await asyncio.get_running_loop().create_connection(lambda: exchange, "127.0.0.1", self.port)
        try:
            await exchange.closed.wait()
        finally:
            exchange.transport.close()
        return exchange

    def keep(self, exchange):
        text = "".join(text for _, text in exchange.texts())
        _, start = next(exchange.chunks())
        self.add("assistant", text, start.get("messageId"))

    def add(self, role, text, message_id=None):
        parts = [{"type": "text", "text": text}]
        self.messages.append({"id": message_id or uuid4().hex, "role": role, "parts": parts})
