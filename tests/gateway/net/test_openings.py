"""The first bytes of a connection tell its kind and its host."""

import contextlib
import ssl

import pytest

from hardknock_chaos.gateway.net.openings import Opening, opening_in


def hello(host, protocols):
    context, sent = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
    context.set_alpn_protocols(protocols)
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname=host).do_handshake()
    return sent.read()


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (hello("Shop.example", ["h2", "http/1.1"]), Opening("https", "shop.example")),
        (hello("shop.example", []), Opening("https", "shop.example")),
        (hello("127.0.0.1", []), Opening("https")),
        (hello("grpc.example", ["h2"]), Opening("other", "grpc.example")),
        (hello("shop.example", [])[:50], None),
        (b"\x16\x03\x01\x00\x01\x01", Opening("https")),
        (b"POST /a HTTP/1.1\r\nHOST: Shop.example:81\r\n\r\nhost: b", Opening("http", "shop.example")),
        (b"GET / HTTP/1.1\r\nHost: [::1]:81\r\n\r\n", Opening("http", "::1")),
        (b"GET / HTTP/1.0\r\n\r\n", Opening("http")),
        (b"GET / HTTP/1.1\r\nHost: sho", None),
        (b"GET /a HT", None),
        (b"GET key\r\n", Opening("other")),
        (b"*1\r\n$4\r\nPING\r\n", Opening("other")),
        (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", Opening("other")),
    ],
    ids=lambda value: "data" if isinstance(value, bytes) else None,
)
def test_openings(data, expected):
    assert opening_in(data) == expected
