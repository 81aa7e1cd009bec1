import gzip
import random
import socket
import struct

import pytest
import trio

from hardknock_chaos.history import Fired, Noted, Requested
from tests.support.wire import STREAM_HEAD, Closed, answering, chunk, ok, open_wire

CHUNKED = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n"
BINARY = random.Random(1).randbytes(3_000_000)
ZIPPED = gzip.compress(b'{"a": 1}')


@pytest.mark.parametrize("head", [STREAM_HEAD, CHUNKED], ids=["events", "plain"])
async def test_each_piece_arrives_before_the_next_is_sent(head):
    pieces, read = [b"data: 1\n\n", b": ping\r\n\r\n", b"data: \xff\n\n", b""], trio.Semaphore(0)

    async def service(request, peer):
        await peer.send(head)
        for piece in pieces:
            await read.acquire()
            await peer.send(chunk(piece))

    async with open_wire(service=service) as wire:
        agent = await wire.connect()
        await agent.ask()
        assert (await agent.head()).status == 200
        for piece in pieces:
            read.release()
            assert await agent.chunk() == piece


@pytest.mark.parametrize(
    ("reply", "body"),
    [
        (ok(BINARY), BINARY),
        (ok(ZIPPED, {"content-encoding": "gzip"}), ZIPPED),
        (CHUNKED + chunk(b"a") + chunk(b"\r\n") + b"0\r\nx-trailer: 1\r\n\r\n", b"a\r\n"),
        (b"HTTP/1.0 200 OK\r\n\r\nuntil the end", b"until the end"),
        (b"HTTP/1.1 103 Early Hints\r\n\r\n" + ok(b"late"), b"late"),
        (STREAM_HEAD + chunk(b"data: 1\r") + chunk(b"\n\r\ndata: 2") + chunk(b""), b"data: 1\r\n\r\ndata: 2"),
    ],
    ids=["large", "gzip", "chunked", "until-close", "early-hints", "unfinished-event"],
)
async def test_bodies_pass_intact(reply, body):
    async with open_wire(service=answering(reply, then_close=True)) as wire:
        got = await wire.request("POST", "/a%20b?c=%2F", BINARY)
        assert got.body == body
        assert ("content-encoding" in got.headers) == (body == ZIPPED)
        assert wire.received[0].first_line == "POST /a%20b?c=%2F HTTP/1.1"
        assert wire.received[0].body == BINARY
        assert (await wire.exchanges())[0].ok


async def test_headers_pass_and_the_host_is_the_services():
    reply = b"HTTP/1.1 200 OK\r\nSet-Cookie: a=1\r\nSet-Cookie: b=\xe9\r\ncontent-length: 0\r\n\r\n"
    async with open_wire(service=answering(reply)) as wire:
        assert (await wire.request(headers={"X-Name": "Zo\xeb"})).raw_head == reply
        assert b"\r\nX-Name: Zo\xeb\r\n" in wire.received[0].raw_head
        assert wire.received[0].headers["host"] == f"127.0.0.1:{wire.service_port}"


async def test_connections_are_kept_alive_on_both_sides():
    async with open_wire() as wire:
        agent = await wire.connect()
        assert [(await agent.request()).body for _ in range(3)] == [b"ok"] * 3
        assert wire.service_connections == 1


async def test_replies_without_a_body_leave_the_connection_usable():
    replies = (
        b"HTTP/1.1 200 OK\r\ncontent-length: 42\r\n\r\n",
        b"HTTP/1.1 204 No Content\r\n\r\n",
        b"HTTP/1.1 304 Not Modified\r\n\r\n",
    )
    async with open_wire(service=answering(*replies, ok())) as wire:
        agent = await wire.connect()
        assert tuple([(await agent.request(each)).raw_head for each in ("HEAD", "DELETE", "GET")]) == replies
        assert (await agent.request()).body == b"ok"
        assert all(each.ok for each in await wire.exchanges())


async def test_a_chunked_upload_is_invited_only_after_the_reply_before_it():
    async with open_wire({"kind": "latency", "delay": "20ms", "times": 1}) as wire:
        agent = await wire.connect()
        await agent.ask()
        await agent.send(b"PUT / HTTP/1.1\r\nexpect: 100-continue\r\ntransfer-encoding: chunked\r\n\r\n")
        assert [(await agent.message()).status for _ in range(2)] == [200, 100]
        await agent.send(chunk(b"up") + chunk(b"load") + chunk(b""))
        assert (await agent.message()).status == 200
        assert wire.received[1].body == b"upload"


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("http://{service}/next?a=1", "http://{gateway}/next?a=1"),
        ("http://{service}", "http://{gateway}"),
        ("http://{service}0/next", "http://{service}0/next"),
        ("/next", "/next"),
    ],
)
async def test_a_redirect_to_the_service_leads_back_to_the_gateway(location, expected):
    async def service(request, peer):
        await peer.send(ok(b"", {"location": location.format(**hosts)}, status=302))

    async with open_wire(service=service) as wire:
        hosts = {"service": f"127.0.0.1:{wire.service_port}", "gateway": f"127.0.0.1:{wire.port}"}
        assert (await wire.request()).headers["location"] == expected.format(**hosts)


@pytest.mark.parametrize(("offer", "status"), [("websocket", 426), ("h2c", 200), ("TLS/1.2", 200)])
async def test_websocket_is_refused_and_other_upgrades_are_declined(offer, status):
    async with open_wire() as wire:
        reply = await wire.request("POST", "/", b"body", {"connection": "Upgrade", "upgrade": offer})
        assert reply.status == status
        assert [each.body for each in wire.received] == [b"body"] * (status == 200)


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (b"\x16\x03\x01 hello", 400),
        (b"POST / HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\nnot a size\r\n", 400),
        (b"POST / HTTP/1.1\r\ncontent-length: 99999999999\r\n\r\n", 413),
    ],
)
async def test_a_bad_request_is_refused_at_once(sent, status):
    async with open_wire() as wire:
        agent = await wire.connect()
        await agent.send(sent)
        assert (await agent.message()).status == status
        assert not wire.received


@pytest.mark.parametrize(
    ("options", "status", "said"),
    [
        ({"down": True}, 502, "connection refused"),
        ({"service": answering(b"SSH-2.0\r\n")}, 502, "did not answer in HTTP"),
        (
            {"service": answering(b"HTTP/1.1 101 S\r\nconnection: upgrade\r\nupgrade: x\r\n\r\n")},
            502,
            "unasked",
        ),
        ({"service": answering(ok(status=503))}, 503, "really answered 503"),
        ({"service": answering(ok(status=429))}, 429, "really answered 429"),
    ],
)
async def test_a_failing_service_is_trouble(options, status, said):
    async with open_wire(**options) as wire:
        assert (await wire.request()).status == status
        assert (await wire.exchanges())[0].reply.upstream_trouble
        assert said in next(wire.history.of(Noted)).text


@pytest.mark.parametrize(("status", "is_ours"), [(404, False), (503, True)])
async def test_a_refusal_that_is_part_of_the_trial_is_no_trouble(status, is_ours):
    async with open_wire(service=answering(ok(status=status)), is_ours=is_ours) as wire:
        assert (await wire.request()).status == status
        assert not (await wire.exchanges())[0].reply.upstream_trouble


@pytest.mark.parametrize(
    ("service", "ending"),
    [
        (answering(b"", then_close=True), "lost"),
        (answering(ok(b"whole")[:-1], then_close=True), "cut"),
        (answering(STREAM_HEAD + chunk(b"data: 1\n\n"), then_close=True), "cut"),
        (answering(CHUNKED + chunk(b"a") + b"not a size\r\n"), "cut"),
    ],
)
async def test_a_broken_reply_breaks_for_the_agent_too(service, ending):
    async with open_wire(service=service) as wire:
        with pytest.raises(Closed):
            await wire.request()
        reply = (await wire.exchanges())[0].reply
        assert (reply.ending, reply.ok, reply.upstream_trouble) == (ending, False, True)


async def test_a_reset_does_not_pass_for_the_end_of_a_body():
    read = trio.Event()

    async def service(request, peer):
        await peer.send(b"HTTP/1.0 200 OK\r\n\r\nhalf")
        await read.wait()
        peer.stream.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        await peer.close()

    async with open_wire(service=service) as wire:
        agent = await wire.connect()
        await agent.ask()
        await agent.until(b"half\r\n")
        read.set()
        assert await agent.until_closed() == b""
        assert not (await wire.exchanges())[0].ok


@pytest.mark.parametrize(
    "end", [lambda wire, agent: agent.close(), lambda wire, agent: wire.gateway.stop_injecting()]
)
async def test_a_hold_ends_with_the_agent(end):
    async with open_wire({"kind": "latency", "delay": "1h"}) as wire:
        agent = await wire.connect()
        await agent.ask("POST")
        await wire.until(Fired)
        assert len(wire.received) == 1
        await end(wire, agent)
        reply = (await wire.exchanges())[0].reply
        assert (reply.ending, reply.ok, reply.upstream_trouble) == ("abandoned", False, False)


async def test_once_disarmed_nothing_is_struck_or_recorded():
    async with open_wire({"kind": "rate_limit"}) as wire:
        await wire.gateway.stop_injecting()
        assert (await wire.request()).status == 200
        assert not wire.history.events


def call(number, name):
    return {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": {"name": name}}


@pytest.mark.parametrize(
    ("first", "second", "status", "expected"),
    [
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, 400, (1, 2)),
        (call(1, "x"), call(2, "x"), 400, (1, 2)),
        (call(1, "x"), call(1, "y"), 400, (2, 1)),
        ({"id": 1}, {"id": 2}, 400, (2, 1)),
        ({"a": 1}, {"a": 1}, 200, (2, 1)),
    ],
)
async def test_only_an_equal_request_that_has_not_succeeded_is_a_retry(first, second, status, expected):
    async with open_wire(service=answering(ok(status=status))) as wire:
        for body in (first, second):
            await wire.request("POST", "/", body)
        last = list(wire.history.of(Requested))[-1]
        assert (last.step, last.attempt) == expected
