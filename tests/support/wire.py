"""A real gateway, in process, between a raw HTTP client and a scriptable loopback service.

async with open_wire({"kind": "rate_limit", "times": 1}, service=answering(ok(b"hi"))) as wire:
    assert [(await wire.request()).status for _ in range(2)] == [429, 200]
    assert [each.ok for each in await wire.exchanges()] == [False, True]

Both ends parse HTTP by themselves, so that they share no mistake with the gateway.
"""

import json
import subprocess
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

import trio

from hardknock_chaos.common.loopback import LOOPBACK
from hardknock_chaos.faults.registry import FAULTS
from hardknock_chaos.faults.schedule import Schedule
from hardknock_chaos.gateway.backends.scripted import ScriptedModel
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.gateway import Gateway, handler
from hardknock_chaos.gateway.injection.lifetimes import Lifetimes
from hardknock_chaos.gateway.pipeline.pipeline import PipelineSettings
from hardknock_chaos.gateway.recovery.driver import Reflexes
from hardknock_chaos.redaction.redactor import Redactor

PATIENCE = 60


class Closed(Exception):
    """The other end closed the connection."""


@dataclass
class Message:
    first_line: str
    headers: dict
    """By lower-case name."""
    raw_head: bytes
    body: bytes = b""

    @property
    def status(self):
        return int(self.first_line.split()[1])

    @property
    def json(self):
        return json.loads(self.body)


class Peer:
    """One end of a connection."""

    def __init__(self, stream):
        self.stream = stream
        self._unread = bytearray()

    async def send(self, data):
        await self.stream.send_all(data)

    async def close(self):
        await self.stream.aclose()

    async def _fill(self):
        with suppress(trio.BrokenResourceError, trio.ClosedResourceError):
            if data := await self.stream.receive_some():
                self._unread += data
                return
        raise Closed

    async def take(self, size):
        while len(self._unread) < size:
            await self._fill()
        taken = bytes(self._unread[:size])
        del self._unread[:size]
        return taken

    async def until(self, marker):
        while marker not in self._unread:
            await self._fill()
        return await self.take(self._unread.index(marker) + len(marker))

    async def until_closed(self):
        with suppress(Closed):
            while True:
                await self._fill()
        return await self.take(len(self._unread))

    async def head(self):
        raw = await self.until(b"\r\n\r\n")
        first, *lines = raw.decode("latin-1").split("\r\n")[:-2]
        pairs = (line.partition(":") for line in lines)
        return Message(first, {name.lower(): value.strip() for name, _, value in pairs}, raw)

    async def chunk(self):
        """The next chunk of a chunked body; empty at its end."""
        if size := int(await self.until(b"\r\n"), 16):
            return (await self.take(size + 2))[:-2]
        while await self.until(b"\r\n") != b"\r\n":  # trailers
            pass
        return b""

    async def message(self, *, bodiless=False):
        message = await self.head()
        is_reply = message.first_line.startswith("HTTP/")
        if bodiless or (is_reply and message.status in (100, 204, 304)):
            return message
        if "transfer-encoding" in message.headers:
            while piece := await self.chunk():
                message.body += piece
        elif "content-length" in message.headers:
            message.body = await self.take(int(message.headers["content-length"]))
        elif is_reply:
            message.body = await self.until_closed()
        return message

    async def ask(self, method="GET", target="/", body=b"", headers=None):
        """Send a request without waiting for its reply. A body that is not bytes goes as JSON."""
        host = "{}:{}".format(*self.stream.socket.getpeername())
        await self.send(_encode(f"{method} {target} HTTP/1.1", {"host": host, **(headers or {})}, body))

    async def request(self, method="GET", target="/", body=b"", headers=None):
        await self.ask(method, target, body, headers)
        return await self.message(bodiless=method == "HEAD")


def _encode(first_line, headers, body):
    if not isinstance(body, bytes):
        headers, body = {"content-type": "application/json", **headers}, json.dumps(body).encode()
    lines = "".join(f"{key}: {value}\r\n" for key, value in {"content-length": len(body), **headers}.items())
    return f"{first_line}\r\n{lines}\r\n".encode("latin-1") + body


def ok(body=b"ok", headers=None, *, status=200):
    """The bytes of a whole reply."""
    return _encode(f"HTTP/1.1 {status} Status", headers or {}, body)


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


STREAM_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"


def answering(*replies, then_close=False):
    """A service that sends these bytes in turn, and the last from then on."""
    left = list(replies)

    async def service(request, peer):
        await peer.send(left.pop(0) if len(left) > 1 else left[0])
        if then_close:
            await peer.close()

    return service


def fault(**settings):
    return FAULTS[settings["kind"]](**{"service": "api", **settings})


class Wire:
    def __init__(self, gateway, cleanup):
        self.gateway = gateway
        self.history = gateway.recorder.history
        self.port = self.service_port = None
        self.received = []
        """The requests that reached the service."""
        self.service_connections = 0
        self._cleanup = cleanup

    async def connect(self):
        stream = await trio.open_tcp_stream(LOOPBACK, self.port)
        return Peer(await self._cleanup.enter_async_context(stream))

    async def request(self, *args, **options):
        """One request on a connection of its own."""
        return await (await self.connect()).request(*args, **options)

    async def until(self, kind, count=1):
        """Wait until the history holds that many events of a kind, and return them."""
        while len(events := list(self.history.of(kind))) < count:
            await trio.sleep(0.002)
        return events

    async def exchanges(self):
        """Wait until every request has ended."""
        while not all(each.reply for each in self.history.exchanges()):
            await trio.sleep(0.002)
        return self.history.exchanges()

    async def _serve(self, service, stream):
        self.service_connections += 1
        peer = Peer(stream)
        with suppress(Closed, trio.BrokenResourceError, trio.ClosedResourceError):
            while True:
                self.received.append(request := await peer.message())
                await service(request, peer)


@asynccontextmanager
async def _open(faults, seed, safe_to_repeat=None, reflexes=None):
    schedules = [Schedule(index, fault(**each), seed) for index, each in enumerate(faults)]
    with trio.fail_after(PATIENCE):
        async with AsyncExitStack() as cleanup, trio.open_nursery() as nursery:
            wire = Wire(Gateway(Recorder(Redactor()), nursery, cleanup), cleanup)
            settings = PipelineSettings("api", schedules, safe_to_repeat, reflexes=reflexes or Reflexes())
            if lifetimes := Lifetimes(schedules, wire.gateway.recorder):
                settings = replace(settings, lifetimes=partial(lifetimes.handle, "api"))
            yield wire, settings, nursery
            nursery.cancel_scope.cancel()


@asynccontextmanager
async def open_wire(
    *faults,
    service=None,
    script=None,
    on_tool_error="continue",
    url=None,
    down=False,
    protocol=None,
    is_ours=False,
    seed=1,
    safe_to_repeat=None,
    reflexes=None,
    stages=lambda recorder: {},
):
    """An armed gateway with these faults (dicts, as in a campaign) on the service `api`.

    That is `script` (a list of `Turn`), `url`, `async service(request, peer)`, or a dead port if `down`.
    `stages(recorder)` gives further settings of the pipeline.
    """
    async with _open(faults, seed, safe_to_repeat, reflexes) as (wire, pipeline, nursery):
        pipeline = replace(pipeline, **stages(wire.gateway.recorder))
        if script:
            origin = ScriptedModel(script, wire.gateway.recorder, on_tool_error)
        elif url:
            origin = wire.gateway.upstream(pipeline.service, url, is_ours=is_ours, is_live=True)
        else:
            sock = wire._cleanup.enter_context(trio.socket.socket())
            await sock.bind((LOOPBACK, 0))
            wire.service_port = sock.getsockname()[1]
            if not down:
                sock.listen()
                serve = partial(wire._serve, service or answering(ok()))
                nursery.start_soon(trio.serve_listeners, serve, [trio.SocketListener(sock)])
            url = f"http://{LOOPBACK}:{wire.service_port}"
            origin = wire.gateway.upstream(pipeline.service, url, is_ours=is_ours, is_live=True)
        wire.port = wire.gateway.listen_http(handler(wire.gateway.add_pipeline(pipeline), origin, protocol))
        wire.gateway.start_injecting()
        yield wire


class _Server:
    def __init__(self, process):
        self.stdin, self.stdout, self.stderr = process.stdin, process.stdout, process.stderr
        self.wait, self._process = process.wait, process

    async def kill(self):
        self._process.kill()


@asynccontextmanager
async def _started(argv, folder=None):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = await trio.lowlevel.open_process(argv, cwd=folder, **pipes)
    try:
        yield _Server(process)
    finally:
        process.kill()
        with trio.CancelScope(shield=True):
            await process.wait()
            for stream in (process.stdin, process.stdout, process.stderr):
                await stream.aclose()


@asynccontextmanager
async def open_stdio_gateway(folder, argv, *faults, seed=1):
    """The same before the stdio server `argv`, for a client that runs `folder / "server"` itself."""
    async with _open(faults, seed) as (wire, pipeline, _):
        wire.gateway.add_stdio(pipeline, partial(_started, argv), folder / "server", {})
        wire.gateway.start_injecting()
        yield wire


@asynccontextmanager
async def open_stdio_wire(folder, argv, *faults, seed=1):
    """With the shim running: `wire.shim` is the agent's process; `wire.peer`, its pipes."""
    async with (
        open_stdio_gateway(folder, argv, *faults, seed=seed) as wire,
        _started([folder / "server"]) as wire.shim,
    ):
        wire.peer = Peer(trio.StapledStream(wire.shim.stdin, wire.shim.stdout))
        yield wire
