"""Driving a turn to its end in the same way with every kind of client and loop."""

import anthropic
import anyio
import httpx

import streamparse as sp

from .. import wire as w
from ..strict_api import REQUEST

TOOLS = {"lookup": lambda call: f"found {call.input}"}
HELLO = w.reply(w.text(0, "Hello"))
OPENING = w.sse(w.start(), w.text(0, "Hel")[:-1])
ASK = w.reply(w.call(0, "t1", '{"q":1}'), reason="tool_use")
WAYS = [
    *(f"{loop}-{kind}" for loop in ("sync", "asyncio", "trio") for kind in ("sdk", "httpx")),
    "asyncio-aiohttp",
]


def client_for(url, kind, is_async=False, key="k", **options):
    """None of them loads certificates, which takes longer than most tests do."""
    if kind == "sdk":
        sdk = anthropic.AsyncAnthropic if is_async else anthropic.Anthropic
        http = anthropic.DefaultAsyncHttpxClient if is_async else anthropic.DefaultHttpxClient
        usual = {"max_retries": 0, "http_client": http(verify=False)}
        return sdk(base_url=url, api_key=key, **usual | options)
    if kind == "aiohttp":
        import aiohttp

        return aiohttp.ClientSession(url, headers={"x-api-key": key}, **options)
    http = httpx.AsyncClient if is_async else httpx.Client
    return http(base_url=url, headers={"x-api-key": key}, verify=False, **options)


class Player:
    def __init__(self, way, url):
        self.loop, self.kind = way.split("-")
        self.is_async = self.loop != "sync"
        self.url = url
        self.turn = None

    def __call__(
        self, given=REQUEST, tools=TOOLS, url=None, client_options=(), on_event=None, **options
    ):
        """The turn's events, its conversation and its error."""
        outcome = w.Outcome([], None)

        def client():
            return client_for(url or self.url, self.kind, self.is_async, **dict(client_options))

        def begin(turn):
            self.turn, outcome.parser = turn, turn.conversation

        def see(event):
            outcome.events.append(event)
            if on_event:
                on_event(event)

        async def drive():
            async with client() as opened, sp.arun(opened, given, tools, **options) as turn:
                begin(turn)
                async for event in turn:
                    see(event)

        try:
            if self.is_async:
                anyio.run(drive, backend=self.loop)
            else:
                with client() as opened, sp.run(opened, given, tools, **options) as turn:
                    begin(turn)
                    for event in turn:
                        see(event)
        except sp.StreamError as error:
            outcome.error = error
            assert outcome.of(sp.Failed) == [outcome.events[-1]]
        return outcome

    def stop(self):
        self.turn.stop()

    def stop_at(self, kind):
        return lambda event: isinstance(event, kind) and self.stop()
