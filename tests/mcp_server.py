"""A real MCP server on standard input and output."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("tides")


@server.tool()
def low_tide(port: str) -> str:
    """The time of low tide."""
    return f"Noon at {port}."


server.run()
