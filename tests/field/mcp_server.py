"""The least of an MCP server with sessions, on HK_PORT."""

import json
import os
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.send_response(200)
        if asked["method"] == "initialize":
            self.send_header("mcp-session-id", uuid.uuid4().hex)
        self.end_headers()
        self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": {}}).encode())


HTTPServer(("127.0.0.1", int(os.environ["HK_PORT"])), Handler).serve_forever()
