"""Links in a reply that name the service itself, and so would lead around its faults and `forbid`."""

import re
from collections.abc import Callable

from hardknock_chaos.gateway.core.replies import Substituter
from hardknock_chaos.gateway.core.sink import Backend, Head, Relay, Sink
from hardknock_chaos.gateway.net.dialer import Address
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Headers, Request, header

_LINKING_HEADERS = ("location", "content-location", "link", "operation-location")
_SOURCE_HEADERS = ("origin", "referer")
_LOOPBACK_NAMES = ("127.0.0.1", "localhost")


def with_links_to_gateway(headers: Headers, request: Request, service: Address) -> Headers:
    """A reply's headers, with their links to the service turned into links to the gateway."""
    if not any(name.lower() in _LINKING_HEADERS for name, _ in headers):
        return headers
    if (gateway := header(request.headers, "host")) in (None, service.authority):
        return headers
    own = re.compile(rf"(?:^|(?<=<)){re.escape(service.url)}(?=[/?#>]|$)")
    return tuple(
        (name, own.sub(lambda _: f"http://{gateway}", value) if name.lower() in _LINKING_HEADERS else value)
        for name, value in headers
    )


def origin_pattern(service: Address) -> str:
    """A pattern for a server's own origin, as it may write it. Behind a proxy, it may mistake its scheme."""
    hosts = _LOOPBACK_NAMES if service.host in _LOOPBACK_NAMES else ()
    names = {service.authority, service.host_and_port, *(f"{host}:{service.port}" for host in hosts)}
    return rf"(?i:https?://(?:{'|'.join(map(re.escape, sorted(names)))}))(?![\w.:@-])"


def at_gateway(url: str, request: Request, service: Address) -> str:
    """An address, turned into the gateway's if it is the service's own."""
    if (gateway := header(request.headers, "host")) in (None, service.authority):
        return url
    return re.sub(f"^{origin_pattern(service)}", lambda _: f"http://{gateway}", url)


def with_service_as_origin(headers: Headers, service: Address) -> Headers:
    """A request's headers, with the service in place of the gateway as where it came from."""
    if not any(name.lower() in _SOURCE_HEADERS for name, _ in headers):
        return headers
    gateway = re.compile(rf"^http://{re.escape(header(headers, 'host') or '')}(?=[/?#]|$)")
    return tuple(
        (name, gateway.sub(lambda _: service.url, value) if name.lower() in _SOURCE_HEADERS else value)
        for name, value in headers
    )


async def hide_port(port: int, onward: Backend, call: Call, sink: Sink) -> None:
    """Middleware that puts the gateway's port in place of that of a service which the harness started."""
    ours = (header(call.request.headers, "host") or "").rpartition(":")[2]
    # Both nearly always have five digits, and then no length changes.
    fits = ours.isascii() and ours.isdigit() and len(ours) == len(str(port))
    swaps = {f"{name}:{port}".encode(): f"{name}:{ours}".encode() for name in _LOOPBACK_NAMES if fits}
    await onward(call, _Swapping(sink, swaps) if swaps else sink)


async def notice_links(
    service: str, on_link: Callable[[], object], onward: Backend, call: Call, sink: Sink
) -> None:
    """Middleware that reports links to `service`, a host and a path, and leaves the reply as it is."""
    await onward(call, sink if call.info.generates else _Noticing(sink, f"//{service}".encode(), on_link))


class _Swapping(Substituter):
    async def start(self, head: Head) -> None:
        if header(head.headers, "content-encoding") not in (None, "identity"):
            self.swaps = {}
        await super().start(head)


class _Noticing(Relay):
    def __init__(self, onward: Sink, address: bytes, on_link: Callable[[], object]) -> None:
        super().__init__(onward)
        self._address = address
        self._on_link = on_link
        self._tail = b""

    async def send(self, piece: bytes) -> None:
        if self._address in piece or self._address in self._tail + piece[: len(self._address)]:
            self._on_link()
        self._tail = piece[-len(self._address) :]
        await self.onward.send(piece)
