"""An agent on the real mcp package: calls `where` on the named servers of a configuration file."""

import asyncio
import json
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared._httpx_utils import create_mcp_http_client


def transport(entry):
    if "command" in entry:
        return StdioServerParameters(command=entry["command"], args=entry["args"], env=entry.get("env"))
    if entry.get("type") == "sse":
        return sse_client(entry["url"])
    return streamable_http_client(entry["url"], http_client=create_mcp_http_client(entry.get("headers")))


async def main(file, *names):
    servers = json.loads(Path(file).expanduser().resolve().read_text())["mcpServers"]
    for name in names:
        async with Client(transport(servers[name])) as client:
            result = await client.call_tool("where", {})
        if result.is_error:
            sys.exit(f"{name} failed")
        print(name, result.content[0].text)


asyncio.run(main(*sys.argv[1:]))
