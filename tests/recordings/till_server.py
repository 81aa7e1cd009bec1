"""An MCP server on stdio that notes its starts and refunds in the file that it is given."""

import sys
from pathlib import Path

from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("till")


def note(text):
    with Path(sys.argv[1]).open("a", encoding="utf-8") as log:
        print(text, file=log)


@server.tool()
async def refund(order: int, pings: bool, ctx: Context) -> str:
    note(f"refund {order}")
    await ctx.report_progress(1, 2)
    if pings:
        await ctx.session.send_ping()
    return f"refunded {order}"


note("start")
server.run()
