"""A model to record: it streams one answer, a word at a time, in the form of OpenAI's chat completions."""

import json
import os
from http.server import BaseHTTPRequestHandler, HTTPServer

_WORDS = ("The", " order", " was", " refunded", " in", " full.")


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for delta, reason in [*(({"content": word}, None) for word in _WORDS), ({}, "stop")]:
            choice = {"index": 0, "delta": delta, "finish_reason": reason}
            chunk = {"id": "c", "object": "chat.completion.chunk", "model": "m", "choices": [choice]}
            self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n")


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", int(os.environ["HK_PORT"])), _Handler).serve_forever()
