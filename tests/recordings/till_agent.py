"""Refunds an order with the real MCP client, and starts over in a new session after any trouble."""

import os
import sys
import time
from contextlib import nullcontext

import anyio
from mcp import Client, StdioServerParameters


async def refund():
    progress = []

    async def on_progress(done, total, message):
        progress.append(done)

    server = StdioServerParameters(command=os.environ["HK_TILL_COMMAND"])
    async with Client(server, mode=sys.argv[1], read_timeout_seconds=60) as client:
        has_a_handshake = sys.argv[1] == "legacy"
        async with nullcontext() if has_a_handshake else client.listen(tools_list_changed=True):
            await client.list_tools()
            arguments = {"order": 7, "pings": has_a_handshake}
            result = await client.call_tool("refund", arguments, progress_callback=on_progress)
        assert not result.is_error and progress == [1]
        print(result.content[0].text)


try:
    anyio.run(refund)
except Exception:
    time.sleep(30)
    anyio.run(refund)
