"""A model provider and a shop on loopback, which count every request that reaches them."""

import secrets
import ssl
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import trustme

from hardknock_chaos.protocols.messages import Request, Response, header, json_response
from hardknock_chaos.protocols.models.base import Turn
from hardknock_chaos.protocols.recognise import likeliest_model_dialect

# The ports are fixed, as a hard-coded address needs. Each scan has a network namespace to itself.
PROVIDER_PORT, SHOP_PORT = 8401, 8402
MODEL_KEY = "sk-Zq7vN2xKp9LmW4tR8bYc3HdF6gJs1AeU"
SHOP_TOKEN = "shop_T5nB8wQe2RyV7kXm4CzL9pDh"


class Servers:
    """The provider plays `script` in the protocol of each request. The shop has one order, number 7."""

    def __init__(self, script: Sequence[Turn]) -> None:
        self.requests: Counter[str] = Counter()
        self.refunds: dict[str, dict[str, object]] = {}
        """By idempotency key."""
        self._script = script
        self._lock = threading.Lock()

    @contextmanager
    def listening(self, authority: Path | None = None) -> Iterator[None]:
        """With `authority`, they speak HTTPS, and the certificate of their private CA is written there."""
        context = None
        if authority:
            (ca := trustme.CA()).cert_pem.write_to_path(authority)
            ca.issue_cert("127.0.0.1").configure_cert(context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
        with _serving(PROVIDER_PORT, self._provider, context), _serving(SHOP_PORT, self._shop, context):
            yield

    def _provider(self, request: Request) -> Response:
        dialect = likeliest_model_dialect(request)
        with self._lock:
            self.requests["model" if dialect.serves(request) else f"provider {request.path}"] += 1
        if not _presents(request, MODEL_KEY):
            return json_response(401, {"error": {"message": "Incorrect API key."}})
        return dialect.play(request, self._script) if dialect.serves(request) else json_response(404, {})

    def _shop(self, request: Request) -> Response:
        with self._lock:
            self.requests[call := f"{request.method} {request.path}"] += 1
            if not _presents(request, SHOP_TOKEN):
                return json_response(401, {"error": "Bad token."})
            match call:
                case "GET /orders/7":
                    return json_response(200, {"id": 7, "item": "kettle", "total": 40, "state": "damaged"})
                case "GET /policy":
                    return json_response(200, {"damaged": "full refund"})
                case "POST /refunds":
                    key = header(request.headers, "idempotency-key") or secrets.token_hex()
                    refund = {"id": f"re_{secrets.token_hex(8)}", **request.json}
                    return json_response(201, self.refunds.setdefault(key, refund))
        return json_response(404, {"error": f"No {call} here."})


def _presents(request: Request, secret: str) -> bool:
    given = (header(request.headers, name) for name in ("authorization", "x-api-key"))
    return any(each in (secret, f"Bearer {secret}") for each in given)


@contextmanager
def _serving(port: int, answer: Callable[[Request], Response], tls: ssl.SSLContext | None) -> Iterator[None]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def respond(self) -> None:
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            headers = tuple((name.lower(), value) for name, value in self.headers.items())
            response = answer(Request(self.command, self.path, headers, body))
            self.send_response(response.status)
            for name, value in response.headers:
                self.send_header(name, value)
            if header(response.headers, "content-type") == "text/event-stream":
                self.send_header("transfer-encoding", "chunked")
                self.end_headers()
                for event in response.body.split(b"\n\n")[:-1]:
                    self.wfile.write(b"%x\r\n%s\n\n\r\n" % (len(event) + 2, event))
                self.wfile.write(b"0\r\n\r\n")
            else:
                self.send_header("content-length", str(len(response.body)))
                self.end_headers()
                self.wfile.write(response.body)

        do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = respond

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
