"""Refunds an order with the real MCP client, and starts over in a new session after any trouble."""

import os
import sys
import time

import anyio
from mcp import Client, StdioServerParameters


async def refund():
    progress = []

    async def on_progress(done, total, message):
        progress.append(done)

    server = StdioServerParameters(command=os.environ["HK_TILL_COMMAND"])
    async with Client(server, mode=sys.argv[1], read_timeout_seconds=60) as client:
        await client.list_tools()
        result = await client.call_tool("refund", {"order": 7}, progress_callback=on_progress)
        assert not result.is_error and progress == [1]
        print(result.content[0].text)


try:
    anyio.run(refund)
except Exception:
    time.sleep(30)
    anyio.run(refund)
