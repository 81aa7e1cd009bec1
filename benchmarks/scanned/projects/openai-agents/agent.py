"""Handles a refund request with the shop's MCP server."""

import asyncio
import json
import os
import sys
from pathlib import Path

from agents import Agent, Runner
from agents.mcp import MCPServerStdio
from dotenv import load_dotenv

load_dotenv()


async def main():
    servers = json.loads(os.path.expandvars(Path(".mcp.json").read_text()))["mcpServers"]
    async with MCPServerStdio(servers["shop"], client_session_timeout_seconds=None) as shop:
        clerk = Agent(name="clerk", instructions="Handle refunds.", model="gpt-4o-mini", mcp_servers=[shop])
        print((await Runner.run(clerk, sys.argv[1])).final_output)


asyncio.run(main())
