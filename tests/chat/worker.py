"""A worker process: `worker.py SOCKET STORE FILE SETTINGS`.

It serves on the inherited socket and notes each call in the file. The settings are JSON.
`pay` needs approval. A call whose id has "hangs" in it never returns.
"""

import asyncio
import json
import socket
import sys

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount

from streamparse.chat import Chat, _chats, _turn
from streamparse.chat._stores import redis


async def tool(call):
    with open(sys.argv[3], "a") as ran:
        print(call.id, file=ran)
    if "hangs" in call.id:
        await asyncio.Event().wait()
    return "Done."


def serve(dead_after_ms=60_000, beat_ms=1000, shutdown_timeout=60, draft_seconds=60, mounted=False):
    """Unless a test waits for a limit, it is so long that a busy machine cannot reach it."""
    vars(redis).update(_DEAD_AFTER_MS=dead_after_ms, _BEAT_MS=beat_ms)
    vars(_chats).update(_SECONDS_TO_SAVE_AT_SHUTDOWN=60)
    vars(_turn).update(_SECONDS_BETWEEN_ATTEMPTS=0.1, _SECONDS_BETWEEN_DRAFTS=draft_seconds)
    tools = [{"name": name, "input_schema": {"type": "object"}} for name in ("lookup", "pay")]
    app = Chat(
        {"model": "claude-test", "max_tokens": 99, "tools": tools},
        {"lookup": tool, "pay": tool},
        store=sys.argv[2],
        user=lambda request: request.headers.get("x-user"),
        defer=lambda call: call.name == "pay",
        shutdown_timeout=shutdown_timeout,
    )
    if mounted:  # so its lifespan never runs
        app = Starlette(routes=[Mount("/", app)])
    config = uvicorn.Config(app, lifespan="on", access_log=False)
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])


if __name__ == "__main__":
    serve(**json.loads(sys.argv[4]))
