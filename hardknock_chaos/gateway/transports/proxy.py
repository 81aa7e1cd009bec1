"""An HTTP proxy, for agents with a hard-coded address. Only declared services are looked into."""

import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Protocol
from urllib.parse import urlsplit

import trio

from hardknock_chaos.common.loopback import LOOPBACK
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.sink import Backend, Handler, Sink, deliver
from hardknock_chaos.gateway.net.dialer import Address, DialFailed, dial
from hardknock_chaos.gateway.net.http_reader import BadMessage, HttpReader
from hardknock_chaos.gateway.net.transfer import STREAM_ERRORS, HungUp, splice
from hardknock_chaos.history import Noted
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Request, Response
from hardknock_chaos.protocols.recognise import HTTP

_ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"


class ProxyHost(Protocol):
    """What the proxy needs of its gateway."""

    recorder: Recorder

    def listens_on(self, port: int, *, for_sandbox: bool) -> bool: ...
    def upstream(self, service: str, url: str, *, is_ours: bool, is_live: bool) -> Backend: ...
    async def serve_http(self, stream: trio.abc.Stream, handle: Handler) -> None: ...


@dataclass(frozen=True)
class Route:
    """The address and base path at which a declared service is intercepted."""

    service: str
    address: Address
    path: str
    handle: Handler


@dataclass
class Proxy:
    """The proxy server. It intercepts its routes, and passes other addresses on unless `sandboxed`."""

    gateway: ProxyHost
    routes: list[Route]
    tls_for: Callable[[str], ssl.SSLContext]
    sandboxed: bool = False
    _others: dict[Address, Backend] = field(default_factory=dict)
    _noted: set[str] = field(default_factory=set)

    async def serve(self, stream: trio.SocketStream) -> None:
        with suppress(OSError, BadMessage, HungUp, *STREAM_ERRORS):
            # Of the methods that a proxy is sent, only CONNECT starts with a C.
            if await stream.socket.recv(1, socket.MSG_PEEK) == b"C":
                await self._connect(stream, (await HttpReader(stream, of_requests=True).head()).target)
            else:
                await self.gateway.serve_http(stream, self._forward)

    async def _connect(self, stream: trio.SocketStream, target: str) -> None:
        if (address := _address_of(f"https://{target}")) is None:
            await stream.send_all(b"HTTP/1.1 400 Bad Request\r\ncontent-length: 0\r\n\r\n")
            return
        routes = [route for route in self.routes if route.address.host_and_port == address.host_and_port]
        if not routes:
            await self._tunnel(stream, address)
            return
        await stream.send_all(_ESTABLISHED)
        inner: trio.abc.Stream = stream
        if routes[0].address.scheme == "https":
            inner = trio.SSLStream(
                stream, self.tls_for(address.host), server_side=True, https_compatible=True
            )
            try:
                await inner.do_handshake()
            except STREAM_ERRORS:
                self._note_once(
                    f"The agent does not trust the trial's CA, so it could not reach {routes[0].service}."
                )
                return
        await self.gateway.serve_http(
            inner, lambda request, sink: _best(routes, request).handle(request, sink)
        )

    async def _tunnel(self, stream: trio.SocketStream, address: Address) -> None:
        if not self._admits(address):
            await stream.send_all(b"HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\n\r\n")
            return
        reason = f"The agent had a connection to {address.host_and_port}, which is not a declared service."
        with self.gateway.recorder.clock.outside(reason):
            await self._pass_on(stream, address)

    async def _pass_on(self, stream: trio.SocketStream, address: Address) -> None:
        try:
            far_end = await dial(address, secured=False)
        except DialFailed:
            await stream.send_all(b"HTTP/1.1 502 Bad Gateway\r\ncontent-length: 0\r\n\r\n")
            return
        async with far_end:
            await stream.send_all(_ESTABLISHED)
            await splice(stream, far_end)

    async def _forward(self, request: Request, sink: Sink) -> None:
        if (address := _address_of(request.target)) is None:
            await deliver(Response(400, body=b"This address is a proxy.\n"), sink, "gateway")
            return
        rest = request.target.partition("://")[2].removeprefix(urlsplit(request.target).netloc)
        request = replace(request, target=rest if rest.startswith("/") else f"/{rest}")
        if routes := [route for route in self.routes if route.address == address]:
            await _best(routes, request).handle(request, sink)
            return
        if not self._admits(address):
            await deliver(Response(403, body=b"This address is not a declared service.\n"), sink, "gateway")
            return
        if address not in self._others:
            # `is_ours`, so that an undeclared host's errors are not reported as a service's failure.
            is_live = not (address.is_loopback and self.gateway.listens_on(address.port, for_sandbox=False))
            self._others[address] = self.gateway.upstream(
                address.host, address.url, is_ours=True, is_live=is_live
            )
        await self._others[address](Call(0, request, HTTP, HTTP.describe(request), step=0, attempt=1), sink)

    def _admits(self, address: Address) -> bool:
        """Whether an address that is not intercepted may be reached. The history names undeclared ones."""
        is_own_port = self.gateway.listens_on(address.port, for_sandbox=self.sandboxed)
        if not self.sandboxed:
            if not (address.is_loopback and is_own_port):
                self._note_once(
                    f"{address.host_and_port} is not a declared service: it was reached untouched."
                )
            return True
        if address.host == LOOPBACK and is_own_port:
            return True
        self._note_once(f"{address.host_and_port} is not a declared service: the sandbox refused it.")
        return False

    def _note_once(self, text: str) -> None:
        if text not in self._noted:
            self._noted.add(text)
            self.gateway.recorder.add(Noted(text=text))


def _address_of(url: str) -> Address | None:
    try:
        address = Address.of(url)
    except ValueError:
        return None
    return address if address.scheme in ("http", "https") and address.host else None


def _best(routes: list[Route], request: Request) -> Route:
    """Of several services at one address, the one whose path fits best."""
    return max(
        routes, key=lambda route: (len(route.path) + 1) * f"{request.path}/".startswith(f"{route.path}/")
    )
