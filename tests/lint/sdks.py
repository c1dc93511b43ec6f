"""What the official SDKs make of a response."""

import json
import warnings
from base64 import b64encode
from typing import NamedTuple

import anthropic
import httpx2

from ..processes import node

REQUEST = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Go"}]}
KEPT = {
    "text": ("text", "citations"),
    "thinking": ("thinking", "signature"),
    "redacted_thinking": ("data",),
    "tool_use": ("id", "name", "input"),
    "server_tool_use": ("id", "name", "input"),
    "web_search_tool_result": ("tool_use_id", "content"),
}


class Reply(NamedTuple):
    body: bytes
    status: int = 200
    type: str = "text/event-stream"
    breaks: bool = False

    def response(self):
        def chunks():
            yield self.body
            if self.breaks:
                raise httpx2.ReadError("the connection was reset")

        return httpx2.Response(self.status, headers={"content-type": self.type}, content=chunks())


def client_for(replies):
    replies = iter(replies)
    transport = httpx2.MockTransport(lambda request: next(replies).response())
    return anthropic.Anthropic(
        api_key="unused",
        base_url="http://127.0.0.1:1",
        max_retries=0,
        http_client=httpx2.Client(transport=transport),
    )


def by_python(replies):
    """The gist of each final message, or None where the SDK raises."""
    client, results = client_for(replies), []
    for _ in replies:
        with warnings.catch_warnings(action="ignore"):
            try:
                with client.messages.stream(**REQUEST) as stream:
                    message = stream.get_final_message()
            except Exception:
                results.append(None)
            else:
                results.append(gist(message.to_dict()))
    return results


def by_typescript(replies):
    given = [reply._asdict() | {"body": b64encode(reply.body).decode()} for reply in replies]
    messages = node("tests/node/read_with_sdk.js", stdin=json.dumps(given).encode())
    return [message and gist(message) for message in messages]


def gist(message):
    """What must survive: the role, the stop reason, and what the known blocks hold."""
    blocks = message.get("content")
    if isinstance(blocks, list):
        blocks = [_held(block) for block in blocks]
    return message.get("role"), message.get("stop_reason"), blocks


def _held(block):
    kind = str(block.get("type")) if isinstance(block, dict) else ""
    return {name: block.get(name) or None for name in KEPT.get(kind, ())}
