"""A trial's own proxies on the Toxiproxy server."""

import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import trio

from hardknock_chaos.common.loopback import LOOPBACK
from hardknock_chaos.errors import HarnessError
from hardknock_chaos.gateway.net.toxiproxy import Toxiproxy

_PATIENCE = 30.0


@dataclass(eq=False)
class TcpProxy:
    """One proxy on the Toxiproxy server. It can be used again if it never had a toxic."""

    name: str
    behind: trio.SocketListener
    """The listener to which the proxy forwards its connections."""
    port: int = 0
    is_clean: bool = True


class TcpProxies:
    """A pool of proxies. A toxic strikes all of a proxy's traffic, so each has one connection at a time."""

    def __init__(self, server: Toxiproxy) -> None:
        self.server = server
        self._all: list[TcpProxy] = []
        self._idle: list[TcpProxy] = []

    async def prepare(self) -> None:
        self._idle.append(await self._create())

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[tuple[TcpProxy, trio.SocketStream, trio.SocketStream]]:
        """A proxy, and the client's and the server's end of a connection through it."""
        proxy = self._idle.pop() if self._idle else await self._create()
        try:
            with trio.fail_after(_PATIENCE):
                front = await trio.open_tcp_stream(LOOPBACK, proxy.port)
                back = await proxy.behind.accept()
        except (OSError, trio.TooSlowError) as error:
            fix = "The server must be running, and share this machine's loopback (Docker: --network host)."
            raise HarnessError("No connection could be made through Toxiproxy.", fix) from error
        async with front, back:
            yield proxy, front, back
        if proxy.is_clean:
            self._idle.append(proxy)
        else:
            await self._destroy(proxy)

    async def aclose(self) -> None:
        for proxy in list(self._all):
            await self._destroy(proxy)

    async def _create(self) -> TcpProxy:
        listening = socket.create_server((LOOPBACK, 0))
        port = listening.getsockname()[1]
        behind = trio.SocketListener(trio.socket.socket(fileno=listening.detach()))
        self._all.append(proxy := TcpProxy(f"hardknock-chaos-{secrets.token_hex(8)}", behind))
        proxy.port = await self.server.create_proxy(proxy.name, LOOPBACK, port)
        return proxy

    async def _destroy(self, proxy: TcpProxy) -> None:
        self._all.remove(proxy)
        with trio.CancelScope(shield=True), suppress(HarnessError), proxy.behind.socket:
            await self.server.destroy_proxy(proxy.name)
