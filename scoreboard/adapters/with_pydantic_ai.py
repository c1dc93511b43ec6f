"""pydantic-ai's `model_request_stream`, which leaves out the work of an `Agent`."""

from pydantic_ai import messages as m
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.native_tools import WebFetchTool, WebSearchTool
from pydantic_ai.providers.anthropic import AnthropicProvider

from .common import MODEL, Upstream, makes_response, whole

upstream = Upstream()
model = AnthropicModel(
    MODEL, provider=AnthropicProvider(anthropic_client=upstream.async_sdk_client())
)
# It drops the calls of a server tool that was not asked for.
parameters = ModelRequestParameters(native_tools=[WebSearchTool(), WebFetchTool()])
prompt = [m.ModelRequest.user_text_prompt("Go")]


@makes_response
async def read(chunks, on_event):
    upstream.chunks = chunks
    async with model_request_stream(model, prompt, model_request_parameters=parameters) as stream:
        async for event in stream:
            on_event(event)
        response = stream.get()
    usage = response.usage.details
    return whole(
        {
            "type": "message",
            "role": "assistant",
            "id": response.provider_response_id,
            "model": response.model_name,
            "content": [_block(part) for part in response.parts],
            "stop_reason": (response.provider_details or {}).get("finish_reason"),
            "usage": usage,
        }
    )


def _block(part):
    match part:
        case m.TextPart():
            citations = (part.provider_details or {}).get("citations")
            return {"type": "text", "text": part.content, "citations": citations}
        case m.ThinkingPart(id="redacted_thinking"):
            return {"type": "redacted_thinking", "data": part.signature}
        case m.ThinkingPart():
            return {"type": "thinking", "thinking": part.content, "signature": part.signature}
        case m.NativeToolReturnPart():
            kind = f"{part.tool_name}_tool_result"
            return {"type": kind, "tool_use_id": part.tool_call_id, "content": part.content}
    arguments = part.args_as_dict()
    call = {"id": part.tool_call_id, "name": part.tool_name, "input": arguments}
    if isinstance(part, m.ToolCallPart):
        return call | {"type": "tool_use"}
    kind, _, server = part.tool_name.partition(":")
    if kind == "mcp_server":
        named = {"name": arguments["tool_name"], "input": arguments["tool_args"]}
        return call | named | {"type": "mcp_tool_use", "server_name": server}
    return call | {"type": "server_tool_use"}
