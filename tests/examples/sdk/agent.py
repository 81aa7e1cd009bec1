"""An agent built on the real openai and mcp packages, with their default settings."""

import asyncio
import json
import os
from pathlib import Path

from mcp import Client, MCPError, StdioServerParameters
from openai import OpenAI


async def main():
    model = OpenAI()
    messages = [{"role": "user", "content": os.environ["HK_PROMPT"]}]
    async with Client(StdioServerParameters(command=os.environ["HK_TOOLS_COMMAND"])) as server:
        listed = (await server.list_tools()).tools
        print("listed:", *sorted(tool.name for tool in listed), flush=True)
        try:
            await server.call_tool("add", {"a": 0, "b": 0})
        except MCPError as error:
            print("calling it anyway:", error, flush=True)

        tools = [
            {"type": "function", "function": {"name": tool.name, "parameters": tool.input_schema}}
            for tool in listed
        ]
        while True:
            reply = model.chat.completions.create(model="test", messages=messages, tools=tools)
            message = reply.choices[0].message
            if not message.tool_calls:
                print(message.content)
                return
            messages.append(message)
            for call in message.tool_calls:
                result = await server.call_tool(call.function.name, json.loads(call.function.arguments))
                Path("answer.txt").write_text(result.content[0].text)
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result.content[0].text})


asyncio.run(main())
