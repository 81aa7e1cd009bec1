"""A bank built on the real mcp package, on a port that it prints or on HK_PORT.

/sse is HTTP+SSE. /mcp is streamable HTTP, with resumable streams. Each payment is a line in LEDGER, if set.
"""

import os
import socket
from pathlib import Path
from typing import Annotated

import anyio
import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.streamable_http import EventMessage, EventStore
from pydantic import Field

server = MCPServer("bank", log_level="CRITICAL")
meetings = {}


class Events(EventStore):
    def __init__(self):
        self.kept = []

    async def store_event(self, stream_id, message):
        self.kept.append((stream_id, message))
        return str(len(self.kept))

    async def replay_events_after(self, last_event_id, send_callback):
        own = self.kept[int(last_event_id) - 1][0]
        for number, (stream_id, message) in enumerate(self.kept, 1):
            if number > int(last_event_id) and stream_id == own and message:
                await send_callback(EventMessage(message, str(number)))
        return own


@server.tool()
def pay(to: str) -> str:
    with Path(os.environ.get("LEDGER", os.devnull)).open("a") as ledger:
        ledger.write(f"{to}\n")
    return "paid"


@server.tool()
async def pay_later(to: str, ctx: Context) -> str:
    """Closes its stream, and answers on the one that resumes it."""
    await ctx.close_sse_stream()
    return pay(to)


@server.tool()
async def count(ctx: Context) -> str:
    for done in (1, 2, 3):
        await ctx.report_progress(done, 3)
    return "counted"


@server.tool()
async def meet(place: str, name: str) -> str:
    """Returns only once a second call to the same place has arrived."""
    if place in meetings:
        meetings.pop(place).set()
    else:
        await meetings.setdefault(place, anyio.Event()).wait()
    return name


@server.tool()
def get_rate(city: Annotated[str, Field(json_schema_extra={"x-mcp-header": "City"})]) -> str:
    return f"5% in {city}"


if __name__ == "__main__":
    app = server.streamable_http_app(event_store=Events(), retry_interval=10)
    app.router.routes += server.sse_app().routes
    listening = socket.create_server(("127.0.0.1", int(os.environ.get("HK_PORT", 0))))
    print(listening.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listening])
