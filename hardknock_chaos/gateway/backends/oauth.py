"""OAuth through the gateway's addresses.

A client checks that a server's metadata names the address that it was fetched from, and an authorization
server checks the `resource` for which a token is asked. So each side is shown the addresses that it knows."""

import re
from dataclasses import dataclass, replace
from functools import partial
from urllib.parse import urlsplit

from hardknock_chaos.gateway.backends.links import origin_pattern
from hardknock_chaos.gateway.core.replies import ReplyEditor
from hardknock_chaos.gateway.core.sink import Backend, Head, Sink
from hardknock_chaos.gateway.net.dialer import Address
from hardknock_chaos.protocols import oauth_flow
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import encode_json, header, json_object
from hardknock_chaos.recordings.places import with_texts

_ORIGIN = re.compile(r"https?://[^/?#]+", re.IGNORECASE)
_MAX_METADATA_BYTES = 2**18


@dataclass
class _Server:
    name: str
    address: Address
    gateway: str | None
    """The origin at which the agent reaches it. None if that is its real one."""
    resource: str | None
    """Its own origin, as its authorization server expects it. None if it may know itself by the gateway's."""
    metadata_path: str | None = None
    is_issuer: bool = False
    """An MCP server has named it as its authorization server."""

    def __post_init__(self) -> None:
        self.pattern = re.compile(origin_pattern(self.address))


class OAuthAddresses:
    """The middleware for a trial's HTTP services. They share one, since one may issue another's tokens."""

    def __init__(self) -> None:
        self.has_replays = False
        """A recording may name an authorization server, and this middleware does not see recordings."""
        self._servers: dict[str, _Server] = {}
        self._by_gateway: dict[str, _Server] = {}

    def add(self, name: str, address: Address, gateway: str | None, *, is_ours: bool) -> None:
        """A service that the harness starts (`is_ours`) is told both addresses, and may go by either."""
        self._servers[name] = server = _Server(name, address, gateway, None if is_ours else address.url)
        if gateway:
            self._by_gateway[gateway] = server

    async def handle(self, name: str, onward: Backend, call: Call, sink: Sink) -> None:
        if not call.info.generates:
            if oauth_flow.asks_for_access(call.request):
                call = replace(call, request=oauth_flow.with_resource(call.request, self._real))
            sink = _Readdressing(sink, call, self, self._servers[name])
        await onward(call, sink)

    def _real(self, url: str) -> str:
        found = _ORIGIN.match(url)
        server = self._by_gateway.get(found[0]) if found else None
        return server.resource + url[found.end() :] if found and server and server.resource else url

    def shown(self, own: _Server, host: str | None, text: str) -> str:
        """A text from `own`, for a client that asked it at `host`."""
        if host not in (None, own.address.authority):
            self._by_gateway.setdefault(f"http://{host}", own)  # a check has a port of its own
            text = own.pattern.sub(lambda _: f"http://{host}", text)
        for other in self._servers.values():
            if other.gateway and other.address != own.address:
                text = other.pattern.sub(other.gateway, text)
        return text

    def server_at(self, url: str) -> _Server | None:
        if (found := _ORIGIN.match(url)) and found[0] in self._by_gateway:
            return self._by_gateway[found[0]]
        return next((each for each in self._servers.values() if each.pattern.match(url)), None)


class _Readdressing(ReplyEditor):
    """A sink that edits a challenge, the issuer in a redirect, and metadata."""

    def __init__(self, onward: Sink, call: Call, addresses: OAuthAddresses, server: _Server) -> None:
        super().__init__(onward, call)
        self.limit = _MAX_METADATA_BYTES
        self._addresses = addresses
        self._server = server
        self._shown = partial(addresses.shown, server, header(call.request.headers, "host"))

    async def start(self, head: Head) -> None:
        if 300 <= head.status < 404:
            if url := oauth_flow.metadata_url_in(head.headers):
                self._server.metadata_path = urlsplit(_ORIGIN.sub("", url, 1)).path
            head.headers = tuple((name, self._header(name.lower(), value)) for name, value in head.headers)
        await super().start(head)

    def _header(self, name: str, value: str) -> str:
        if name == "www-authenticate" and oauth_flow.metadata_url_in(((name, value),)):
            return self._shown(value)
        if name == "location":
            place, mark, query = value.partition("?")
            return place + mark + oauth_flow.with_parameter(query, "iss", self._shown)
        return value

    def applies_to(self, head: Head) -> bool:
        """Other OpenID clients compare the issuer with that in a signed token, so they get it unchanged."""
        request, server = self.call.request, self._server
        if request.method != "GET" or head.status != 200 or head.is_stream:
            return False
        if request.path == server.metadata_path or "/.well-known/oauth-protected-resource" in request.path:
            return True
        is_for_mcp = self.call.info.signs_in or server.is_issuer or self._addresses.has_replays
        return is_for_mcp and oauth_flow.asks_for_metadata(request)

    async def edit(self, data: bytes, head: Head) -> bytes | None:
        document = json_object(head.headers, data)
        listed = document.get("authorization_servers")
        issuers = list(map(str, listed)) if isinstance(listed, list) else []
        for server in filter(None, map(self._addresses.server_at, issuers)):
            server.is_issuer = True
        resource = str(document.get("resource"))
        if own := self._server.pattern.match(resource):
            self._server.resource = own[0]
        if issuers and self._shown(resource) != resource and not self._addresses.server_at(issuers[0]):
            name = self._server.name
            self.blame_service(
                f"The authorization server of {name}, {issuers[0][:200]}, is not a declared service. So it "
                "is asked for tokens to the gateway's address, and may refuse. Declare it as a `url` "
                f"service, or give {name} `intercept: true`."
            )
        shown = with_texts(document, self._shown)
        return None if shown == document else encode_json(shown)
