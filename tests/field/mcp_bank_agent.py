"""Pays once with the real mcp client. Usage: URL careful|careless TOOL

If no answer comes, the careless one pays again in a new session, and the careful one stops.
Both try again after a tool error, which says that nothing was paid.
"""

import sys

import anyio
from mcp import Client
from mcp.client.sse import sse_client

URL, HABIT, TOOL = sys.argv[1:]


async def pay():
    async with Client(sse_client(URL) if URL.endswith("/sse") else URL, mode="legacy") as client:
        while (await client.call_tool(TOOL, {"to": "ada"})).is_error:
            pass


try:
    anyio.run(pay)
except Exception:
    if HABIT == "careful":
        sys.exit("The payment may have been made.")
    anyio.run(pay)
