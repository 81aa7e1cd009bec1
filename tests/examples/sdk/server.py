"""An MCP server built on the real mcp package."""

from mcp.server import MCPServer

server = MCPServer("arithmetic")


@server.tool()
def add(a: int, b: int) -> int:
    return a + b


@server.tool()
def negate(a: int) -> int:
    return -a


server.run()
