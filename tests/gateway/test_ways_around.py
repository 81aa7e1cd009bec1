"""Requests that could reach a service without the history showing them, or show there twice."""

import os
from functools import partial

import pytest
import trio

from hardknock_chaos.gateway import gateway
from hardknock_chaos.gateway.backends.links import hide_port, notice_links, with_links_to_gateway
from hardknock_chaos.gateway.core.sink import Head, Sink
from hardknock_chaos.gateway.net.dialer import Address
from hardknock_chaos.history import Forwarded, Noted, Requested
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.recognise import HTTP
from tests.support.wire import ok, open_wire

THROUGH_THE_GATEWAY = Request("GET", "/", (("Host", "127.0.0.1:40000"),))


@pytest.mark.parametrize("size", [10, 1_000_000])
async def test_a_request_sent_just_before_the_end_is_recorded(size):
    async with open_wire() as wire:
        agent = await wire.connect()
        await agent.ask("PUT", "/users/7", b"x" * size)
        agent.stream.socket.close()
        await wire.gateway.stop_injecting()
        assert [each.path for each in wire.history.of(Requested)] == ["/users/7"]
        assert list(wire.history.of(Forwarded))
        assert not list(wire.history.of(Noted))


async def test_a_request_that_never_ends_spoils_the_trial(monkeypatch):
    monkeypatch.setattr(gateway, "_DRAIN_LIMIT", 0.2)
    async with open_wire() as wire:
        caller = await wire.connect()
        await caller.request()
        os.write(caller.stream.socket.fileno(), b"PUT / HTTP/1.1\r\ncontent-length: 9\r\n\r\nhalf")
        await wire.gateway.stop_injecting()
        assert [note.spoils for note in wire.history.of(Noted)] == ["inconclusive"]


async def test_the_gateways_own_resend_is_one_call():
    async def service(request, peer):
        await (peer.close() if len(wire.received) == 2 else peer.send(ok()))

    async with open_wire(service=service) as wire:
        assert [(await wire.request(target=path)).status for path in ("/a", "/b")] == [200, 200]
        assert len(wire.received) == 3
        assert [len(each.forwards) for each in await wire.exchanges()] == [1, 1]


def test_links_in_headers_lead_back():
    links = '<https://api.test/x?page=2>; rel="next", <https://api.test.example/>; rel="other"'
    headers = (("Link", links), ("Content-Location", "https://api.test"), ("X-Said", "https://api.test/"))
    assert [
        value
        for _, value in with_links_to_gateway(headers, THROUGH_THE_GATEWAY, Address.of("https://api.test"))
    ] == [
        links.replace("https://api.test/x", "http://127.0.0.1:40000/x"),
        "http://127.0.0.1:40000",
        "https://api.test/",
    ]


class Kept(Sink):
    body = b""

    async def send(self, piece):
        self.body += piece


async def passed_on(middleware, body, cut, length=None):
    async def backend(call, sink):
        await sink.start(Head(200, (), length))
        for piece in (body[:cut], body[cut:]):
            await sink.send(piece)
        await sink.finish()

    call = Call(1, THROUGH_THE_GATEWAY, HTTP, HTTP.describe(THROUGH_THE_GATEWAY), step=1, attempt=1)
    await middleware(backend, call, sink := Kept())
    await trio.lowlevel.checkpoint()
    return sink.body


async def test_a_started_services_port_is_hidden_wherever_the_reply_is_cut():
    body = b"15000 http://127.0.0.1:15000/a localhost:15000 127.0.0.1:15001 127.0"
    for cut in range(1, len(body)):
        for length in (None, len(body)):
            passed = await passed_on(partial(hide_port, 15000), body, cut, length)
            assert passed == body.replace(b":15000", b":40000")


async def test_a_link_in_another_services_body_is_noticed_and_left():
    body, seen = b'{"next": "https://api.test/x"}', set()
    for cut in range(1, len(body)):
        assert await passed_on(partial(notice_links, "api.test", partial(seen.add, cut)), body, cut) == body
    assert len(seen) == len(body) - 1


async def test_a_sandbox_reaches_neither_a_fault_free_port_nor_the_hosts_proxy():
    async def serve(stream):
        pass

    async with open_wire() as wire:
        listen, listens_on = wire.gateway.listen, wire.gateway.listens_on
        ports = usual, _, proxy = (
            listen(serve),
            listen(serve, fault_free=True),
            listen(serve, in_sandbox=serve),
        )
        assert [listens_on(port, for_sandbox=False) for port in ports] == [True, True, True]
        assert [listens_on(port, for_sandbox=True) for port in ports] == [True, False, False]
        assert wire.gateway.sandbox_ports.keys() == {wire.port, usual, proxy}
