"""A model on loopback, for the runs that record."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Long enough for its cassette to take several writes.
_MESSAGE = {"role": "assistant", "content": " ".join(map(str, range(5000))) + " done"}
_REPLY = json.dumps({"model": "m", "choices": [{"message": _MESSAGE, "finish_reason": "stop"}]}).encode()


class _Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response_only(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(_REPLY)))
        self.end_headers()
        self.wfile.write(_REPLY)

    def handle(self) -> None:
        with suppress(ConnectionError):  # Its client was killed.
            super().handle()


@contextmanager
def serving_a_model() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
