"""Calls a slow tool with the real mcp client, which times out on the stream and resumes it. Usage: URL"""

import sys

import anyio
import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def main():
    async with (
        httpx2.AsyncClient(timeout=3) as http,
        Client(streamable_http_client(sys.argv[1], http_client=http), mode="legacy") as client,
    ):
        for name in ("ada", "bob"):
            print((await client.call_tool("look_up", {"name": name})).content[0].text, end=" ")


anyio.run(main)
