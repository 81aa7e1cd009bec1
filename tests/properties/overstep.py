"""Oversteps the gateway's limits, and prints what came of each. test_limits.py runs it under its caps."""

import gzip
import json
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import trio

from hardknock_chaos.history import Noted
from tests.support.wire import STREAM_HEAD, answering, chunk, ok, open_stdio_wire, open_wire

MIB = 2**20


async def request_headers():
    async with open_wire() as wire:
        peer = await wire.connect()
        with suppress(trio.BrokenResourceError):
            await peer.send(b"GET / HTTP/1.1\r\nx: " + b"a" * (320 * 1024))
        reply = await peer.message()
        return f"{reply.status} {reply.body}"


async def reply_headers():
    async with open_wire(service=answering(ok(headers={"x": "a" * MIB}))) as wire:
        reply = await wire.request()
        return f"{reply.status} {reply.body}"


async def request_body():
    async with open_wire() as wire:
        reply = await wire.request("POST", headers={"content-length": 10**12})
        return f"{reply.status} {reply.body}"


async def packed_json():
    body = gzip.compress(b'{"model": "m", "a": "' + b"a" * 65 * MIB + b'"}', 1)
    async with open_wire({"kind": "rate_limit", "match": {"model": "m"}}, protocol="openai") as wire:
        reply = await wire.request("POST", "/v1/chat/completions", body, {"content-encoding": "gzip"})
        return f"{reply.status} unchanged: {wire.received[0].body == body}"


async def event():
    async def service(request, peer):
        for piece in (STREAM_HEAD, chunk(b"data: "), *[chunk(b"a" * MIB)] * 33):
            await peer.send(piece)
        await trio.sleep_forever()

    async with open_wire(service=service, protocol="openai") as wire:
        peer = await wire.connect()
        await peer.ask("POST", "/v1/chat/completions", {"stream": True})
        await peer.head()
        return f"before its end: {(await peer.chunk())[:8]}"


async def mcp_line():
    with tempfile.TemporaryDirectory() as folder:
        async with open_stdio_wire(Path(folder), ["cat", "/dev/zero"]) as wire:
            return (await wire.until(Noted))[0].text


if __name__ == "__main__":
    print(json.dumps({name: trio.run(globals()[name]) for name in sys.argv[1:]}))
