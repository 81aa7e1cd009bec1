"""A WebSocket reaches the real service under guard."""

import contextlib
import socket
import ssl
import sys
import threading
from queue import Queue

import pytest
import trustme
from websockets.sync.server import serve

from hardknock_chaos.gateway.net import dialer
from tests.guard.parts import campaign, reflex

CLIENT = """
import os, sys
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

key = {"authorization": "Bearer " + os.environ.get("API_KEY", "")}
try:
    with connect("ws" + sys.argv[1][4:], additional_headers=key, max_size=None) as link:
        print(link.recv())
        link.send(noise := os.urandom(3_000_000))
        print(link.recv() == noise, flush=True)
        os._exit(0)
except InvalidStatus as error:
    print(error.response.status_code)
"""


@contextlib.contextmanager
def echoing(context=None, statuses=()):
    left, ended = list(statuses), Queue()

    def echo(link):
        link.send(f"{link.request.path} {link.request.headers['authorization'][-6:]}")
        with contextlib.suppress(Exception):
            for message in link:
                link.send(message)
        ended.put(True)

    def admit(link, request):
        return link.respond(left.pop(0), "") if left else None

    with serve(echo, "127.0.0.1", 0, ssl=context, max_size=None, process_request=admit) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.socket.getsockname()[1], ended


def client(lab, url="$HK_API_URL/live"):
    return f"{sys.executable} {lab.write('client.py', CLIENT)} {url}"


def test_a_handshake_gets_the_real_secret_and_a_reflex(lab, guarded, monkeypatch):
    monkeypatch.setenv("API_KEY", "the-real-secret")
    with echoing(statuses=[429]) as (port, _):
        file = campaign(
            lab, {"api": {"url": f"http://127.0.0.1:{port}/v1", "auth": {"secret_env": "API_KEY"}}}
        )
        out, told = guarded(file, client(lab), reflex(file))
    assert out == "/v1/live secret\nTrue\n"
    assert "No reflex acts on what passes inside it" in told and "x-1 fired 1 time" in told


def test_a_service_behind_tls_learns_at_once_that_the_client_died(lab, guarded, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(trust := ssl.create_default_context())
    monkeypatch.setattr(dialer, "_tls_context", lambda: trust)
    with echoing(context) as (port, ended):
        threading.Thread(target=lambda: ended.get() and lab.write("ended", ""), daemon=True).start()
        file = campaign(lab, {"api": {"url": f"https://127.0.0.1:{port}"}})
        out, _ = guarded(file, f"{client(lab)}; until [ -e ended ]; do sleep 0.02; done")
    assert out.split()[-1] == "True"


def test_bytes_that_come_with_a_handshake_are_not_lost(lab, guarded):
    switching = b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n"
    script = """
import os, socket
link = socket.create_connection(("127.0.0.1", int(os.environ["HK_API_URL"].rpartition(":")[2])))
link.sendall(b"GET / HTTP/1.1\\r\\nConnection: Upgrade\\r\\nUpgrade: websocket\\r\\n\\r\\n\\xffearly")
link.shutdown(socket.SHUT_WR)
print(link.makefile("rb").read())
"""

    def answer():
        with listener.accept()[0] as link, link.makefile("rb") as asked:
            while asked.readline().strip():
                pass
            link.sendall(switching + b"\xfefirst")
            link.sendall(asked.read())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        file = campaign(lab, {"api": {"url": f"http://127.0.0.1:{listener.getsockname()[1]}"}})
        out, _ = guarded(file, f"{sys.executable} {lab.write('raw.py', script)}")
    assert out.strip() == repr(switching + b"\xfefirst\xffearly")


@pytest.mark.parametrize(
    ("pattern", "last"),
    [({"tool": "drop"}, "426"), ({"path": "/live"}, "426"), ({"method": "DELETE"}, "True")],
)
def test_a_websocket_is_no_way_around_a_rule(lab, guarded, pattern, last):
    with echoing() as (port, _):
        file = campaign(lab, {"api": {"url": f"http://127.0.0.1:{port}"}}, [{"call": pattern}])
        out, _ = guarded(file, client(lab))
    assert out.split()[-1] == last
