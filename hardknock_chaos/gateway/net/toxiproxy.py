"""A Toxiproxy server's API, and a trial's own proxies on that server.

Only toxiproxy-python's `APIConsumer` is used: the classes above it share one address across the process,
wait for ever, obey `http_proxy` and hide the server's errors.
"""

import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import trio

from hardknock_chaos.common.loopback import LOOPBACK
from hardknock_chaos.errors import HarnessError
from hardknock_chaos.faults.network import Toxic
from hardknock_chaos.protocols.messages import dig, parse_json

_TIMEOUT = 30.0


class Toxiproxy:
    """A client of one Toxiproxy server."""

    def __init__(self, host: str, port: int) -> None:
        from toxiproxy.api import APIConsumer  # type: ignore[import-untyped,unused-ignore]

        self._api: Any = type("Api", (APIConsumer,), {"host": host, "port": port})
        self._address = f"{host}:{port}"

    async def check(self) -> None:
        if not isinstance(await self._call("get", "/proxies"), dict):
            raise HarnessError(f"What listens at {self._address} is not Toxiproxy.")

    async def create_proxy(self, name: str, upstream_port: int) -> int:
        """Create a proxy, and return the port that it listens on."""
        settings = {"name": name, "listen": f"{LOOPBACK}:0", "upstream": f"{LOOPBACK}:{upstream_port}"}
        made = await self._call("post", "/proxies", json=settings)
        return int(made["listen"].rpartition(":")[2])

    async def destroy_proxy(self, name: str) -> None:
        await self._call("delete", f"/proxies/{name}")

    async def add_toxic(self, proxy: str, name: str, toxic: Toxic) -> None:
        """The server ignores an attribute that it does not know, so the toxic is read back."""
        wanted = {"type": toxic.type, "stream": toxic.stream, "toxicity": 1, "attributes": toxic.attributes}
        await self._call("post", f"/proxies/{proxy}/toxics", json={"name": name, **wanted})
        held = await self._call("get", f"/proxies/{proxy}/toxics/{name}")
        if any(dig(held, key) != value for key, value in wanted.items()):
            raise HarnessError(f"Toxiproxy was asked for {wanted} and holds {held}.", "Use Toxiproxy 2.11.")

    async def remove_toxic(self, proxy: str, name: str) -> None:
        await self._call("delete", f"/proxies/{proxy}/toxics/{name}")

    async def _call(self, method: str, path: str, **options: Any) -> Any:
        send = partial(getattr(self._api, method), path, timeout=_TIMEOUT, allow_redirects=False, **options)
        try:
            response = await trio.to_thread.run_sync(partial(send, proxies={"http": None, "all": None}))
        except OSError as error:
            raise HarnessError(f"Toxiproxy does not answer at {self._address}.") from error
        except Exception as error:  # the library's errors share no base
            raise HarnessError(f"Toxiproxy at {self._address} refused {path}: {str(error)[:200]}") from error
        if not response.ok:
            raise HarnessError(f"Toxiproxy at {self._address} failed {path}: {response.text[:200]}")
        return parse_json(response.content)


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
            with trio.fail_after(_TIMEOUT):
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
        proxy.port = await self.server.create_proxy(proxy.name, port)
        return proxy

    async def _destroy(self, proxy: TcpProxy) -> None:
        self._all.remove(proxy)
        with trio.CancelScope(shield=True), suppress(HarnessError), proxy.behind.socket:
            await self.server.destroy_proxy(proxy.name)
