"""A server built on the real mcp package: on stdio, or with `http` on a port that it prints."""

import socket
import sys

import anyio
from mcp.server import MCPServer

server = MCPServer("notes", log_level="ERROR")
meetings = {}


@server.tool()
async def meet(place: str, name: str) -> str:
    """Returns only once a second call to the same place has arrived."""
    if place in meetings:
        meetings.pop(place).set()
    else:
        await meetings.setdefault(place, anyio.Event()).wait()
    return name


@server.tool()
def echo(text: str) -> str:
    return text


for name in ("flaky", "broken", "fatal", "search"):
    server.add_tool(echo, name=name)

if sys.argv[1:] == ["http"]:
    import uvicorn

    listening = socket.create_server(("127.0.0.1", 0))
    print(listening.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run([listening])
else:
    server.run()
