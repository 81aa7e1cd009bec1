"""Decides each connection that a watched process tries: it goes ahead, is refused, or goes to the proxy."""

import errno
import ipaddress
import os
import socket
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import TYPE_CHECKING

import trio

from hardknock_chaos.common.loopback import LOOPBACK, is_loopback
from hardknock_chaos.gateway.core.outside import Outside
from hardknock_chaos.gateway.gateway import Gateway
from hardknock_chaos.gateway.net.dialer import Address
from hardknock_chaos.gateway.net.names import made_up_answer
from hardknock_chaos.gateway.transports.proxy import Diverted, Proxy, Route
from hardknock_chaos.processes.client import Supervisor
from hardknock_chaos.processes.connect_attempt import ConnectAttempt, Destination, Endpoint
from hardknock_chaos.processes.listeners import owner_of_path, owner_of_port

if TYPE_CHECKING:
    from hardknock_chaos.gateway.net.authority import Authority

_DNS, _WEB = 53, (80, 443)
_RESOLVERS = ("/run/nscd/socket", "/run/systemd/resolve/io.systemd.Resolve")
_USER_DATABASES = ("/run/systemd/userdb/", "/var/lib/sss/pipes/nss")
_PATIENCE = 1.0
"""How long a process may be held to see whether an address answers. Its event loop stands still meanwhile."""


async def refuse_for_faults(gateway: Gateway, attempt: ConnectAttempt) -> None:
    """The whole decision in a trial that has only `unreachable` to watch for."""
    with suppress(PermissionError):
        if any(_is_refused_by_a_fault(gateway, each) for each in attempt.destinations()):
            attempt.refuse()


def _is_refused_by_a_fault(gateway: Gateway, to: Destination) -> bool:
    return isinstance(to, Endpoint) and to.host == LOOPBACK and gateway.refuses(to.port)


@dataclass
class Boundary:
    """The edge of a trial that is sealed, or that intercepts or discovers addresses."""

    gateway: Gateway
    supervisor: Supervisor
    started_ports: Collection[int]
    """Those of the services with `start`, which a container's runtime may hold for them."""
    outside: Outside
    routes: list[Route]
    discover: Callable[[Address], Route]
    ca_file: str = ""
    makes_up_names: bool = False
    """Answer DNS queries here, since a replayed service's name does not resolve on this machine."""
    _port: int = 0
    _datagram_port: int = 0
    _diverted: dict[int, Diverted] = field(default_factory=dict)
    _datagrams_for: dict[int, Endpoint] = field(default_factory=dict)
    """Like `_diverted`, by the port that they come from."""

    @cached_property
    def authority(self) -> "Authority":
        """A CA that is made for this trial and never stored."""
        from hardknock_chaos.gateway.net.authority import Authority

        return Authority()

    @cached_property
    def proxy(self) -> Proxy:
        tls_for = cache(lambda host: self.authority.server_context(host))
        return Proxy(self.gateway, self.routes, tls_for, self.outside, self.is_inside, self.discover)

    async def run(self, task_status: trio.TaskStatus[None]) -> None:
        """Take what is diverted. No datagram is passed on."""
        self._port = self.gateway.listen(self._serve, fault_free=True)
        with trio.socket.socket(type=socket.SOCK_DGRAM) as inbox:
            await inbox.bind((LOOPBACK, 0))
            self._datagram_port = inbox.getsockname()[1]
            task_status.started()
            try:
                while True:
                    data, sender = await inbox.recvfrom(512)
                    if (meant := self._datagrams_for.get(sender[1])) and meant.port == _DNS:
                        await inbox.sendto(made_up_answer(data), sender)
                    elif meant:
                        self.outside.note_refused(str(meant))
            finally:
                for far_end in filter(None, (each.far_end for each in self._diverted.values())):
                    await trio.aclose_forcefully(far_end)

    def is_inside(self, address: Address) -> bool:
        hosts = (LOOPBACK, "::1") if address.host == "localhost" else (address.host,)
        with suppress(ValueError):  # It is a name.
            owners = {self._owner(Endpoint(host, address.port)) for host in hosts}
            return owners - {"nobody"} == {"trial"}
        return False

    async def decide(self, attempt: ConnectAttempt) -> None:
        try:
            destinations = attempt.destinations()
        except PermissionError:
            if self.outside.is_sealed:
                self.outside.note_refused("an unknown address", "its process does not let itself be read")
                attempt.refuse()
            return
        for to in destinations:
            if attempt.is_answered:
                break
            if isinstance(to, str):
                self._decide_path(attempt, to)
            elif attempt.connects and _is_refused_by_a_fault(self.gateway, to):
                attempt.refuse()
            elif attempt.has_own_network:
                continue
            elif "TCP" in attempt.protocol:
                await self._decide_stream(attempt, to)
            elif self.outside.is_sealed:
                self._decide_datagram(attempt, to)

    def _owner(self, to: Endpoint) -> str:
        if to.host == LOOPBACK and (to.port in self.gateway.ports or to.port in self.started_ports):
            return "trial"
        return owner_of_port(self.supervisor, to)

    def _decide_path(self, attempt: ConnectAttempt, path: str) -> None:
        if not self.outside.is_sealed and not self.outside.discovers:
            return
        if (usual := path.replace("/var/run/", "/run/")) in _RESOLVERS:
            if self.makes_up_names:  # The C library then asks by DNS.
                attempt.refuse()
        elif not usual.startswith(_USER_DATABASES):
            if owner_of_path(self.supervisor, path, attempt.process) != "other":
                return
            if self.outside.is_sealed:
                self._refuse(attempt, path)
            else:
                self.outside.note_unreached(path, "it is a Unix socket")

    def _decide_datagram(self, attempt: ConnectAttempt, to: Endpoint) -> None:
        if to.port == _DNS and not (self.makes_up_names and attempt.connects):
            return
        if to.port != _DNS and owner_of_port(self.supervisor, to, "udp") == "trial":
            return
        if attempt.connects and attempt.protocol.startswith("UDP"):
            # Programs connect such a socket just to learn a route, so only a datagram counts as refused.
            attempt.divert(self._datagram_port, lambda port: self._datagrams_for.update({port: to}))
        else:
            self._refuse(attempt, to)

    async def _decide_stream(self, attempt: ConnectAttempt, to: Endpoint) -> None:
        outside, owner = self.outside, self._owner(to)
        if owner == "trial" or to.port == _DNS:
            outside.found_answering(*to)
            return
        routes = [each for each in self.routes if each.address.port == to.port]
        refusers = [each.refuser for each in routes if each.refuser and each.is_at(*to)]
        is_named = any(each.is_at(*to) or _is_a_name(each.address.host) for each in routes)
        if not attempt.connects:  # TCP Fast Open
            if outside.is_sealed:
                attempt.refuse(errno.EOPNOTSUPP)
        # A client tries both of localhost's addresses, which must count as one attempt.
        elif refusers and (to.host == "::1" != routes[0].address.host or any(each() for each in refusers)):
            attempt.refuse()
        elif is_named:
            self._divert(attempt, to)
        elif owner == "nobody" and outside.is_sealed:  # There is no listener, but a firewall may forward it.
            attempt.refuse()
        elif outside.is_sealed and to.port in _WEB and not is_loopback(to.host):
            self._divert(attempt, to)  # to be refused by name, as its IP address may differ in each trial
        elif outside.is_sealed:
            self._refuse(attempt, to)
        elif outside.discovers:
            await self._divert_if_it_answers(attempt, to)
        elif owner == "other":
            outside.note_untouched(str(to))

    async def _divert_if_it_answers(self, attempt: ConnectAttempt, to: Endpoint) -> None:
        sock = trio.socket.socket(socket.AF_INET6 if ":" in to.host else socket.AF_INET)
        try:
            with self.outside.recorder.clock.outside(), trio.move_on_after(_PATIENCE) as wait:  # noqa: TID251
                await sock.connect(to)
        except OSError as error:
            sock.close()
            self.outside.found_silent(*to, os.strerror(error.errno or 0).lower())
            attempt.refuse(error.errno or errno.ECONNREFUSED)
            return
        if wait.cancelled_caught:  # Trio has closed the socket. The proxy will try for longer.
            self.outside.found_silent(*to, "no connection was made")
            self._divert(attempt, to)
        else:
            self.outside.found_answering(*to)
            self._divert(attempt, to, trio.SocketStream(sock))

    def _refuse(self, attempt: ConnectAttempt, to: Destination) -> None:
        self.outside.note_refused(str(to))
        attempt.refuse()

    def _divert(self, attempt: ConnectAttempt, to: Endpoint, far_end: trio.abc.Stream | None = None) -> None:
        meant = Diverted(*to, attempt.has_in_environment(self.ca_file), far_end)
        attempt.divert(self._port, lambda port: self._diverted.update({port: meant}))

    async def _serve(self, stream: trio.SocketStream) -> None:
        with suppress(OSError):
            if meant := self._diverted.pop(stream.socket.getpeername()[1], None):
                await self.proxy.serve_diverted(stream, meant)


def _is_a_name(host: str) -> bool:
    """Whether it may stand for any IP address."""
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return host != "localhost"
    return False
