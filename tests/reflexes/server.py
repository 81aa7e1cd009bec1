"""A small service: MCP on stdio or at /mcp, and elsewhere an echo of what it was sent."""

import json
import os
import sys
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer

NAME = sys.argv[1]
ready = set()


def answer(message, session):
    method = message["method"]
    if method == "notifications/initialized":
        ready.add(session)
        return None
    if method != "initialize" and session not in ready:
        return {"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32600, "message": "No handshake"}}
    tools = [{"name": "search", "annotations": {"readOnlyHint": True}}, {"name": "refund"}]
    result = {"tools": tools} if method == "tools/list" else {"content": [{"type": "text", "text": NAME}]}
    return {"jsonrpc": "2.0", "id": message["id"], "result": result}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, session = self.rfile.read(int(self.headers["content-length"])), self.headers["mcp-session-id"]
        reply = {"name": NAME, "path": self.path, "sent": [each[::-1] for each in self.headers.values()]}
        if self.path == "/mcp":
            reply = answer(json.loads(body), session)
        data = json.dumps(reply).encode() if reply else b""
        self.send_response(200 if reply else 202)
        self.send_header("mcp-session-id", session or uuid.uuid4().hex)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


if "HK_PORT" in os.environ:
    HTTPServer(("127.0.0.1", int(os.environ["HK_PORT"])), Handler).serve_forever()
for line in sys.stdin:
    if reply := answer(json.loads(line), None):
        print(json.dumps(reply), flush=True)
