"""The SDK's MCP helpers, with a real server in another process."""

import sys

import anyio
import pytest
from anthropic.lib.tools.mcp import async_mcp_tool, mcp_tool
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

import streamparse as sp

from .. import wire as w
from ..paths import ROOT
from ..strict_api import REQUEST
from .playing import HELLO, client_for

SERVER = StdioServerParameters(command=sys.executable, args=[str(ROOT / "tests" / "mcp_server.py")])


@pytest.mark.parametrize("helper", [async_mcp_tool, mcp_tool])
def test_the_helpers_work_as_they_are(helper, server):
    calls = [
        w.call(n, f"t{n}", given, name="low_tide") for n, given in enumerate(['{"port":"A"}', "{}"])
    ]
    server.replies = [w.reply(*calls, reason="tool_use"), HELLO]

    async def main():
        async with stdio_client(SERVER) as streams, ClientSession(*streams) as session:
            await session.initialize()
            tools = [helper(tool, session) for tool in (await session.list_tools()).tools]
            async with client_for(server.url, "sdk", True) as client:
                async with sp.arun(client, REQUEST | {"tools": []}, tools) as turn:
                    return [event async for event in turn]

    assert anyio.run(main)[-1].message.text == "Hello"
    [definition], (good, bad) = (
        server.requests[0]["tools"],
        server.requests[1]["messages"][-1]["content"],
    )
    assert (definition["name"], definition["input_schema"]["required"]) == ("low_tide", ["port"])
    assert good["content"] == [{"type": "text", "text": "Noon at A."}]
    assert bad["is_error"] and "port" in str(bad["content"])
