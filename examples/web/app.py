"""A chat page on `arun` and `coalesce`.

python examples/web/app.py                 # plays the packaged demo
python examples/web/app.py --model MODEL   # calls the API, with ANTHROPIC_API_KEY
"""

import argparse
import socket
from pathlib import Path

import anyio
import httpx
import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import FileResponse, Response
from starlette.routing import Route

import streamparse as sp
from streamparse import recording

DEMO_REQUEST = next(recording.load(recording.DEMO)).request
MOST_CHATS = 100


def write_file(call):
    """Only pretends: a model's path must not reach a disk unchecked."""
    return f"Saved {len(call.input['content'].splitlines())} lines."


class TurnResponse(Response):
    """Streams a turn as JSON Lines, and stops it when the browser leaves or presses Stop."""

    def __init__(self, client, conversation):
        super().__init__()
        self.client, self.conversation = client, conversation

    async def __call__(self, scope, receive, send):
        headers = [(b"content-type", b"application/x-ndjson"), (b"x-accel-buffering", b"no")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self.stream, send, tasks.cancel_scope)
            while (await receive())["type"] != "http.disconnect":
                pass
            tasks.cancel_scope.cancel()
        self.conversation.interrupt()  # keeps what was shown; does nothing after a whole turn

    async def stream(self, send, scope):
        try:
            async with (
                self.client as client,
                sp.arun(client, self.conversation, {"write_file": write_file}) as turn,
                sp.coalesce(turn, 0.05) as events,
            ):
                async for event in events:
                    line = msgspec.json.encode(event) + b"\n"
                    await send({"type": "http.response.body", "body": line, "more_body": True})
        except sp.StreamError:
            pass  # the page has had its `failed` event
        await send({"type": "http.response.body", "body": b""})
        scope.cancel()


def make_app(model):
    chats = {}

    def make_client():
        if model is None:
            return httpx.AsyncClient(transport=recording.ReplayTransport(recording.DEMO, speed=1))
        import anthropic

        return anthropic.AsyncAnthropic()

    async def turn(request):
        if request.headers.get("content-type") != "application/json":  # no other site's form
            return Response(status_code=415)
        asked = await request.json()
        base = DEMO_REQUEST | {"model": model or "demo-model", "messages": []}
        conversation = chats.pop(asked["chat"], None) or sp.Conversation(base, fields=True)
        chats[asked["chat"]] = conversation
        if len(chats) > MOST_CHATS:
            del chats[next(iter(chats))]
        conversation.add_user(asked["text"], cancel_calls=True)
        return TurnResponse(make_client(), conversation)

    page = Route("/", lambda request: FileResponse(Path(__file__).with_name("index.html")))
    hosts = Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    return Starlette(routes=[page, Route("/turn", turn, methods=["POST"])], middleware=[hosts])


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--model", help="call the real API with this model")
    options.add_argument("--port", type=int, default=8000)
    arguments = options.parse_args()
    listener = socket.create_server(("127.0.0.1", arguments.port))
    print(f"Open http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(make_app(arguments.model), log_level="warning")).run([listener])
