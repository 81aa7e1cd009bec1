"""A shop that honours idempotency keys, and notes each refund that it makes in the trial's folder."""

import os
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

keys = set()


class Shop(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        if (key := self.headers["Idempotency-Key"]) is None or key not in keys:
            with Path(os.environ["HK_TRIAL_DIR"], "refunds").open("a") as refunds:
                refunds.write("refund\n")
        keys.add(key)
        self.send_response(204)
        self.end_headers()


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", int(os.environ["HK_PORT"])), Shop).serve_forever()
