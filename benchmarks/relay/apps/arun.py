"""`arun` on the SDK's client and `AISDKEncoder`, by hand, with or without `coalesce`."""

from contextlib import nullcontext

import anthropic
from starlette.responses import StreamingResponse

import streamparse as sp
from streamparse.ui import AISDKEncoder

from .common import api_request, app_of


def make_app(interval=None):
    client = anthropic.AsyncAnthropic()

    async def chunks(request):
        encoder = AISDKEncoder()
        async with (
            sp.arun(client, request) as turn,
            sp.coalesce(turn, float(interval)) if interval else nullcontext(turn) as events,
        ):
            async for event in events:
                if data := encoder.feed(event):
                    yield data
        yield encoder.finish()

    async def chat(request):
        return StreamingResponse(chunks(await api_request(request)), headers=AISDKEncoder.HEADERS)

    return app_of(chat)
