"""Calls tools of the bank with the real mcp client, and prints the results. Usage: URL SESSION...

A session is the names of its tools, with commas between them.
"""

import sys

import anyio
from mcp import Client
from mcp.client.sse import sse_client

URL, *SESSIONS = sys.argv[1:]
ARGUMENTS = {"pay": {"to": "ada"}, "pay_later": {"to": "bob"}, "count": {}, "get_rate": {"city": "Oslo"}}


async def show_progress(done, total, message):
    print(int(done), end=" ")


async def main():
    for session in SESSIONS:
        async with Client(sse_client(URL) if URL.endswith("/sse") else URL, mode="legacy") as client:
            for tool in session.split(","):
                result = await client.call_tool(tool, ARGUMENTS[tool], progress_callback=show_progress)
                print(result.content[0].text, end=" ")


anyio.run(main)
