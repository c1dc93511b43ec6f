"""`ChatAnthropic.stream()`. The chunks are merged once, since adding them one by one is slower."""

import json

from langchain_anthropic import ChatAnthropic
from langchain_core.messages.ai import add_ai_message_chunks
from langsmith import configure

from .common import MODEL, URL, Upstream, makes_response, whole

configure(enabled=False)
upstream = Upstream()
chat = ChatAnthropic(model=MODEL, api_key="unused", base_url=URL, client=upstream.sdk_client())
# With a tool bound it keeps blocks apart, and with a beta it reads the SDK's beta types.
model = chat.bind_tools([{"name": "f", "input_schema": {"type": "object"}}], betas=["any"])


@makes_response
def read(chunks, on_event):
    upstream.chunks = chunks
    pieces = []
    for piece in model.stream("Go"):
        on_event(piece.content)
        pieces.append(piece)
    merged = add_ai_message_chunks(*pieces)
    about, usage = merged.response_metadata, merged.usage_metadata or {}
    cache = usage.get("input_token_details", {})
    read, written = cache.get("cache_read"), cache.get("cache_creation")
    total = usage.get("input_tokens")
    return whole(
        {
            "type": "message",
            "role": "assistant",
            "model": about.get("model_name"),
            "content": [_block(block) for block in merged.content],
            "stop_reason": about.get("stop_reason"),
            "stop_sequence": about.get("stop_sequence"),
            "usage": {
                # It says 0 where it saw no count, and no request has 0 tokens.
                "input_tokens": total - (read or 0) - (written or 0) if total else None,
                "output_tokens": usage.get("output_tokens"),
                "cache_read_input_tokens": read,
                "cache_creation_input_tokens": written,
            },
        }
    )


def _block(block):
    if text := block.get("partial_json"):
        return block | {"input": json.loads(text)}
    return block
