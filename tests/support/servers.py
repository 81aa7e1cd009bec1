"""A real HTTP or HTTPS server on loopback, for `url` services."""

import contextlib
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


@contextlib.contextmanager
def serving(answer, authority=None):
    """`answer(request)` returns a status and a body, and maybe headers. With a trustme CA, it speaks TLS.

    If the headers give a content-length that is too great, the rest of the body never comes."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            seen.append(
                request := SimpleNamespace(
                    method=self.command, path=self.path, headers=self.headers, body=body
                )
            )
            status, text, *headers = answer(request)
            body = text if isinstance(text, bytes) else text.encode()
            self.send_response(status)
            for name, value in {"content-length": len(body), **dict(*headers)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_PUT = do_DELETE = do_GET

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        if authority:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert("localhost").configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        start = "https://localhost" if authority else "http://127.0.0.1"
        try:
            yield SimpleNamespace(url=f"{start}:{server.server_port}", seen=seen)
        finally:
            server.shutdown()
