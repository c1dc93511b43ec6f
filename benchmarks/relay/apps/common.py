"""What the Python relays share."""

from starlette.applications import Starlette
from starlette.routing import Route

REQUEST = {"model": "claude-sonnet-4-6", "max_tokens": 4096}


def app_of(endpoint):
    return Starlette(routes=[Route("/api/chat", endpoint, methods=["POST"])])


async def api_request(request):
    messages = [
        {
            "role": message["role"],
            "content": "".join(part["text"] for part in message["parts"] if part["type"] == "text"),
        }
        for message in (await request.json())["messages"]
    ]
    return REQUEST | {"messages": messages}
