"""An HTTP proxy, for agents with a hard-coded address. It also serves the connections that were diverted."""

import socket
import ssl
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Protocol
from urllib.parse import urlsplit

import trio

from hardknock_chaos.clock.clock import Clock
from hardknock_chaos.common.loopback import LOOPBACK
from hardknock_chaos.gateway.core.outside import Outside
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.sink import Backend, Handler, Severed, Sink, deliver
from hardknock_chaos.gateway.net.dialer import Address, DialFailed, dial, proxy_for
from hardknock_chaos.gateway.net.http_reader import BadMessage, HttpReader
from hardknock_chaos.gateway.net.names import leads_to
from hardknock_chaos.gateway.net.openings import Opening, Rewound, read_opening
from hardknock_chaos.gateway.net.transfer import STREAM_ERRORS, HungUp, splice
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Request, Response, header
from hardknock_chaos.protocols.recognise import HTTP

_ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"
_THIS_MACHINE = (LOOPBACK, "localhost", "::1", "0.0.0.0")
_NOT_HTTP = "it was not spoken to in HTTP/1.1"
_DISTRUST = "the agent does not trust the trial's CA"
_SILENCE = 1.0
"""A client that says nothing for this long may be waiting for the server to speak first."""


class ProxyHost(Protocol):
    """What the proxy needs of its gateway."""

    recorder: Recorder

    def listens_on(self, port: int, *, for_sandbox: bool) -> bool: ...
    def upstream(self, service: str, url: str, *, is_ours: bool, is_live: bool) -> Backend: ...
    async def serve_http(self, stream: trio.abc.Stream, handle: Handler) -> None: ...


@dataclass(frozen=True)
class Route:
    """The address and base path at which a service is intercepted."""

    service: str
    address: Address
    path: str
    handle: Handler
    refuser: Callable[[], bool] | None = None
    """Says whether a fault refuses the connection that is being tried."""

    def is_at(self, host: str, port: int) -> bool:
        own = self.address
        return own.port == port and (own.host == host or {own.host, host} <= {*_THIS_MACHINE})


class Diverted(NamedTuple):
    """A connection that was meant for an IP address."""

    ip: str
    port: int
    has_the_ca: bool
    """Whether its process has the variables that name the trial's CA."""
    far_end: trio.abc.Stream | None = None
    """A connection to that address, if one was made to see whether it answers."""


@dataclass
class Proxy:
    """The proxy server. It intercepts its routes, and treats other addresses as `outside` says."""

    gateway: ProxyHost
    routes: list[Route]
    tls_for: Callable[[str], ssl.SSLContext]
    outside: Outside
    is_inside: Callable[[Address], bool]
    """Whether the gateway or one of the trial's processes listens at an address."""
    discover: Callable[[Address], Route]
    sandboxed: bool = False
    _others: dict[Address, Backend] = field(default_factory=dict)
    _distrusting: set[Address] = field(default_factory=set)

    @property
    def _clock(self) -> Clock:
        return self.gateway.recorder.clock

    async def serve(self, stream: trio.SocketStream) -> None:
        with suppress(OSError, BadMessage, HungUp, *STREAM_ERRORS):
            # Of the methods that a proxy is sent, only CONNECT starts with a C.
            if await stream.socket.recv(1, socket.MSG_PEEK) == b"C":
                await self._connect(stream, (await HttpReader(stream, of_requests=True).head()).target)
            else:
                await self.gateway.serve_http(stream, self._forward)

    async def serve_diverted(self, stream: trio.SocketStream, meant: Diverted) -> None:
        """The client knows of no proxy, so the host's name comes from its first bytes."""
        with suppress(OSError, BadMessage, HungUp, DialFailed, *STREAM_ERRORS):
            async with AsyncExitStack() as stack:
                await self._serve_diverted(stream, meant, stack)

    async def _serve_diverted(
        self, stream: trio.SocketStream, meant: Diverted, stack: AsyncExitStack
    ) -> None:
        outside, far_end, opening = self.outside, meant.far_end, None
        by_ip = Address("http", meant.ip, meant.port)
        if not far_end:
            with self._clock.timeout(_SILENCE) as silence:
                opening = await read_opening(self._clock, stream)
            if silence.cancelled_caught and not (outside.is_sealed or self._routes_at(by_ip)):
                far_end = await self._dial(by_ip)
        if far_end:
            stack.push_async_callback(trio.aclose_forcefully, far_end)
        if not (opening := opening or await read_opening(self._clock, stream, far_end)):
            return
        scheme = "https" if opening.kind == "https" else "http"
        address = Address(scheme, opening.host or meant.ip, meant.port)
        lacks_trust = scheme == "https" and not meant.has_the_ca
        routes = self._routes_at(address) or self._routes_at(by_ip)
        if routes and opening.kind != "other" and (outside.is_sealed or not lacks_trust):
            if far_end:
                await far_end.aclose()
            await self._serve_routes(stream, address, routes)
        elif outside.is_sealed:
            outside.note_refused(address.host_and_port, _NOT_HTTP if routes else None)
        else:
            far_end = far_end or await self._dial_either(by_ip, address)
            if lacks_trust and (routes or outside.discovers):
                why = "its client was started without the variables that name the trial's CA"
                outside.note_unreached(address.host_and_port, why)
                await self._pass_on(stream, far_end, address, opening)
            elif outside.discovers and not await leads_to(address.host, meant.ip):
                outside.note_unreached(by_ip.host_and_port, f"it was asked under the name {address.host}")
                await self._pass_on(stream, far_end, address, opening)
            else:
                await self._serve_undeclared(stream, far_end, address, opening)

    async def _connect(self, stream: trio.SocketStream, target: str) -> None:
        if (address := _address_of(f"https://{target}")) is None:
            await stream.send_all(b"HTTP/1.1 400 Bad Request\r\ncontent-length: 0\r\n\r\n")
        elif routes := self._routes_at(address):
            await stream.send_all(_ESTABLISHED)
            await self._serve_routes(stream, replace(address, scheme=routes[0].address.scheme), routes)
        elif self._admits(address):
            await self._tunnel(stream, address)
        else:
            await stream.send_all(b"HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\n\r\n")

    async def _tunnel(self, stream: trio.SocketStream, address: Address) -> None:
        try:
            far_end = await self._dial(address)
        except DialFailed:
            await stream.send_all(b"HTTP/1.1 502 Bad Gateway\r\ncontent-length: 0\r\n\r\n")
            return
        async with far_end:
            await stream.send_all(_ESTABLISHED)
            if self.is_inside(address):
                await self._pass_on(stream, far_end, address, Opening("other"))
            elif opening := await read_opening(self._clock, stream, far_end):
                address = replace(address, scheme="http") if opening.kind == "http" else address
                await self._serve_undeclared(stream, far_end, address, opening)

    async def _serve_routes(self, stream: trio.SocketStream, address: Address, routes: list[Route]) -> None:
        inner = await self._accept_tls(stream, address) if address.scheme == "https" else stream
        if inner:
            await self.gateway.serve_http(inner, partial(self._handle, routes[0].address))

    async def _serve_undeclared(
        self, stream: trio.SocketStream, far_end: trio.abc.Stream, address: Address, opening: Opening
    ) -> None:
        """Look into the connection if it may be of a new service, and else pass it on."""
        if opening.kind == "other" or not self.outside.discovers or address in self._distrusting:
            self.outside.note_untouched(
                address.host_and_port, _NOT_HTTP if opening.kind == "other" else _DISTRUST
            )
            await self._pass_on(stream, far_end, address, opening)
            return
        await far_end.aclose()  # A server may serve one connection at a time.
        if opening.kind == "http":
            await self.gateway.serve_http(stream, partial(self._handle, address))
            return
        with suppress(DialFailed):
            await self._look_into_tls(stream, address, opening)

    async def _look_into_tls(self, stream: trio.SocketStream, address: Address, opening: Opening) -> None:
        try:
            far_end = await self._dial(address, secured=True)
        except DialFailed as error:  # The agent may know its CA, or not care.
            self.outside.note_unreached(address.host_and_port, str(error))
            await self._pass_on(stream, await self._dial(address), address, opening)
            return
        try:
            inner = await self._accept_tls(stream, address)
            if not inner or not (within := await read_opening(self._clock, inner, far_end)):
                return
            client = Rewound(inner, within.taken)
            if within.kind != "http":
                self.outside.note_unreached(address.host_and_port, _NOT_HTTP)
                await self._pass_on(client, far_end, address, within)
                return
        finally:
            await trio.aclose_forcefully(far_end)
        await self.gateway.serve_http(client, partial(self._handle, address))

    async def _accept_tls(self, stream: trio.SocketStream, address: Address) -> trio.abc.Stream | None:
        inner = trio.SSLStream(stream, self.tls_for(address.host), server_side=True, https_compatible=True)
        try:
            await inner.do_handshake()
        except STREAM_ERRORS:
            self._distrusting.add(address)
            if self.outside.is_sealed:
                self.outside.note_refused(address.host_and_port, _DISTRUST)
            else:
                self.outside.note_unreached(address.host_and_port, _DISTRUST)
            return None
        return inner

    async def _pass_on(
        self, client: trio.abc.Stream, far_end: trio.abc.Stream, address: Address, opening: Opening
    ) -> None:
        reason = f"The agent had a connection to {address.host_and_port}, which is not a declared service."
        with self._clock.outside(reason):
            async with far_end:
                await client.send_all(opening.greeting)
                await splice(client, far_end)

    async def _dial(self, address: Address, *, secured: bool = False) -> trio.abc.Stream:
        try:
            with self._clock.outside():
                far_end = await dial(address, secured=secured)
        except DialFailed as error:
            self.outside.found_silent(address.host, address.port, str(error))
            raise
        self.outside.found_answering(address.host, address.port)
        return far_end

    async def _dial_either(self, by_ip: Address, by_name: Address) -> trio.abc.Stream:
        """The client takes its connection for made, so it will not try the name's other addresses itself."""
        try:
            return await self._dial(by_ip)
        except DialFailed:
            if by_name.host == by_ip.host or not await leads_to(by_name.host, by_ip.host):
                raise
            return await self._dial(by_name)

    async def _forward(self, request: Request, sink: Sink) -> None:
        if (address := _address_of(request.target)) is None:
            await deliver(Response(400, body=b"This address is a proxy.\n"), sink, "gateway")
            return
        rest = request.target.partition("://")[2].removeprefix(urlsplit(request.target).netloc)
        request = replace(request, target=rest if rest.startswith("/") else f"/{rest}")
        if not self._routes_at(address):
            if not self._admits(address):
                if self.outside.is_sealed:  # An agent could take a status for the answer of the address.
                    raise Severed("gateway")
                await deliver(
                    Response(403, body=b"This address is not a declared service.\n"), sink, "gateway"
                )
                return
            if self.outside.discovers and not (proxy_for(address) or self.is_inside(address)):
                try:
                    await (await self._dial(address)).aclose()
                except DialFailed as error:
                    raise Severed("gateway") from error
        await self._handle(address, request, sink)

    async def _handle(self, address: Address, request: Request, sink: Sink) -> None:
        outside, routes = self.outside, self._routes_at(address)
        is_new = not routes and not self.is_inside(address)
        if outside.discovers and (routes or is_new) and header(request.headers, "sec-websocket-key"):
            outside.note_unreached(address.host_and_port, "the agent asked it for a WebSocket")
        elif is_new and outside.discovers:
            self.routes.append(route := self.discover(address))
            routes = [route]
        elif is_new:
            outside.note_untouched(address.host_and_port)
        if routes:
            await _best(routes, request).handle(request, sink)
            return
        if address not in self._others:
            # `is_ours`, so that an undeclared host's errors are not reported as a service's failure.
            self._others[address] = self.gateway.upstream(
                address.host, address.url, is_ours=True, is_live=is_new
            )
        await self._others[address](Call(0, request, HTTP, HTTP.describe(request), step=0, attempt=1), sink)

    def _routes_at(self, address: Address) -> list[Route]:
        return [route for route in self.routes if route.is_at(address.host, address.port)]

    def _admits(self, address: Address) -> bool:
        """Whether an address that is not intercepted may be reached. The history names those that may not."""
        if self.sandboxed:
            if address.host == LOOPBACK and self.gateway.listens_on(address.port, for_sandbox=True):
                return True
        elif not self.outside.is_sealed or self.is_inside(address):
            return True
        if self.outside.is_sealed:
            self.outside.note_refused(address.host_and_port)
        else:
            self.outside.note(f"{address.host_and_port} is not a declared service: the sandbox refused it.")
        return False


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
