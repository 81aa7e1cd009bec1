"""A server on the real mcp package that tells where it runs: on stdio, or on a port and a Unix socket."""

import os
import socket
import sys
from pathlib import Path

from mcp.server import MCPServer

server = MCPServer("where", log_level="ERROR")


@server.tool()
def where() -> str:
    return " ".join([Path("here.txt").read_text(), *sys.argv[1:], os.environ.get("SETTING", "")])


if sys.argv[1:] == ["http"]:
    import uvicorn
    from mcp.server.transport_security import TransportSecuritySettings

    anyone = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    modern, older = server.streamable_http_app(transport_security=anyone), server.sse_app(sse_path="/events")

    async def app(scope, receive, send):
        if scope["type"] == "http":
            with Path("requests.log").open("ab") as log:
                seen = [
                    scope["raw_path"],
                    scope["query_string"],
                    dict(scope["headers"]).get(b"x-api-key", b""),
                ]
                log.write(b" ".join(seen) + b"\n")
        await (modern if scope.get("path", "/mcp") == "/mcp" else older)(scope, receive, send)

    sockets = [socket.create_server(("127.0.0.1", 0)), socket.create_server("s", family=socket.AF_UNIX)]
    print(sockets[0].getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run(sockets)
else:
    server.run()
