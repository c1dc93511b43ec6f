"""A chat page on `streamparse.chat.Chat`.

python examples/web/app.py                 # plays the packaged demo
python examples/web/app.py --model MODEL   # calls the API, with ANTHROPIC_API_KEY
"""

import argparse
import json
import secrets
import socket
from contextlib import suppress
from pathlib import Path

import httpx
import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import FileResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from streamparse import recording
from streamparse.chat import Chat

PAGE = Path(__file__).with_name("page")
POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"
COOKIE = "streamparse_user"
YEAR = 365 * 24 * 3600
DEMO_CALLS, DEMO_ANSWER = recording.load(recording.DEMO)


def write_file(call):
    """Only pretends: a model's path must not reach a disk unchecked."""
    return f"Saved {len(call.input['content'].splitlines())} lines."


def who_is_asking(request):
    """Each browser is a user. Your own sign-in goes here."""
    return request.cookies.get(COOKIE)


def home(request):
    response = FileResponse(PAGE / "index.html", headers={"content-security-policy": POLICY})
    response.headers["cache-control"] = "no-store"  # a cached page would come with no cookie
    user = who_is_asking(request) or secrets.token_urlsafe()
    response.set_cookie(COOKIE, user, max_age=YEAR, httponly=True, samesite="lax")
    return response


def demo_client(speed):
    """Stands in for the API. All chats share it, so it goes by the request, not by their order."""

    async def answer(request):
        content = json.loads(request.content)["messages"][-1]["content"]
        has_result = isinstance(content, list) and content[-1]["type"] == "tool_result"
        replay = recording.ReplayTransport(DEMO_ANSWER if has_result else DEMO_CALLS, speed=speed)
        return await replay.handle_async_request(request)

    return httpx.AsyncClient(transport=httpx.MockTransport(answer))


def make_app(model, store, ask, speed):
    chat = Chat(
        {"model": model or "demo-model", "max_tokens": 4096, "tools": DEMO_CALLS.request["tools"]},
        {"write_file": write_file},
        store=store,
        user=who_is_asking,
        client=None if model else demo_client(speed),
        defer=lambda call: ask,
    )
    return Starlette(
        routes=[Route("/", home), Mount("/page", StaticFiles(directory=PAGE)), *chat.routes],
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])],
        lifespan=chat.lifespan,
    )


if __name__ == "__main__":
    options = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    options.add_argument("--model", help="call the real API with this model")
    options.add_argument("--port", type=int, default=8000, help="8000 by default")
    options.add_argument(
        "--store",
        default=":memory:",
        help="an SQLite file or a redis:// URL; without it, chats last until the app ends",
    )
    options.add_argument("--ask", action="store_true", help="ask before a tool runs")
    options.add_argument(
        "--speed",
        type=float,
        default=1,
        help="how fast the demo plays: 1 by default, and 0 for at once",
    )
    arguments = options.parse_args()
    try:
        app = make_app(arguments.model, arguments.store, arguments.ask, arguments.speed)
        listener = socket.create_server(("127.0.0.1", arguments.port))
    except (RuntimeError, OSError) as error:  # no API key, or the port is taken
        raise SystemExit(error) from None
    print(f"Open http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    config = uvicorn.Config(app, log_level="warning")
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
