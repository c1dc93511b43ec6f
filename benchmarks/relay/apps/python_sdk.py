"""The Python SDK by hand. It reads raw events, which cost less than `messages.stream()`."""

import json

import anthropic
from starlette.responses import StreamingResponse

from .common import api_request, app_of

HEADERS = {"content-type": "text/event-stream", "x-vercel-ai-ui-message-stream": "v1"}


def frame(chunk):
    return f"data: {json.dumps(chunk)}\n\n"


def make_app(transport=None):
    http_client = anthropic.DefaultAioHttpClient() if transport == "aiohttp" else None
    messages = anthropic.AsyncAnthropic(http_client=http_client).messages

    async def chunks(request):
        yield frame({"type": "start"})
        async with await messages.create(**request, stream=True) as events:
            async for event in events:
                if event.type == "content_block_delta" and event.delta.type == "text_delta":
                    text = event.delta.text
                    yield frame({"type": "text-delta", "id": str(event.index), "delta": text})
                elif event.type == "content_block_start":
                    yield frame({"type": "text-start", "id": str(event.index)})
                elif event.type == "content_block_stop":
                    yield frame({"type": "text-end", "id": str(event.index)})
        yield frame({"type": "finish"}) + "data: [DONE]\n\n"

    async def chat(request):
        return StreamingResponse(chunks(await api_request(request)), headers=HEADERS)

    return app_of(chat)
