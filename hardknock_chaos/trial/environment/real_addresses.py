"""Points at the gateway each real address of a declared service that the agent is given."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.variables import service_variable
from hardknock_chaos.common.loopback import LOOPBACK
from hardknock_chaos.gateway.net.dialer import Address
from hardknock_chaos.trial.environment.variables import Variables

_THIS_MACHINE = {"localhost", "127.0.0.1", "::1", "0.0.0.0"}
_USUAL_PORTS = {
    "http": 80,
    "https": 443,
    "ws": 80,
    "postgres": 5432,
    "postgresql": 5432,
    "mysql": 3306,
    "redis": 6379,
    "mongodb": 27017,
    "amqp": 5672,
    "nats": 4222,
}
_ADDRESS = re.compile(
    r"(?<![\w.+-])(?:(?P<scheme>[a-z][\w+.-]*)://(?P<user>[^\s/@\"']*@)?)?"
    r"(?P<host>\[[0-9a-f:]+\]|[\w.-]+)(?::(?P<port>\d{1,5})(?!\w))?(?=(?P<path>/[^\s\"'?#,;<>]*)?)",
    re.IGNORECASE | re.ASCII,
)
_HOST_AND_PORT = re.compile(
    r"""(\b\w*host(?:name)?["']?\s*[=:]\s*["']?)([\w.-]+)(["']?[\s,;]+["']?\w*port["']?\s*[=:]\s*["']?)(\d+)""",
    re.IGNORECASE,
)


class _Way(NamedTuple):
    scheme: str | None
    """None for a `tcp` service."""
    host: str
    port: int
    path: str
    gateway_port: int


class RealAddresses:
    def __init__(self, campaign: Campaign, variables: Mapping[str, str]) -> None:
        self._ways = sorted(_ways(campaign, variables), key=lambda way: -len(way.path))

    def in_text(self, text: str) -> str:
        if not self._ways:
            return text
        return _HOST_AND_PORT.sub(self._pair, _ADDRESS.sub(self._address, text))

    def in_variables(self, env: Variables, names: Collection[str]) -> Variables:
        """The new value of each of those variables that needs one."""
        own = {name: env[name] for name in names if name in env} if self._ways else {}
        moved = {name: self.in_text(value) for name, value in own.items()}
        for name, port in own.items():
            stem = name.removesuffix("PORT")
            if name.endswith("PORT") and port.isascii() and port.isdigit():
                hosts = [each for each in (f"{stem}HOST", f"{stem}HOSTNAME") if each in own]
                if way := self._way_to(None, own[hosts[0]] if hosts else LOOPBACK, int(port), ""):
                    moved |= {name: str(way.gateway_port), **dict.fromkeys(hosts, LOOPBACK)}
        return {name: value for name, value in moved.items() if value != own[name]}

    def _address(self, found: re.Match[str]) -> str:
        scheme = found["scheme"] and found["scheme"].lower().partition("+")[0]
        port = int(found["port"]) if found["port"] else _USUAL_PORTS.get(scheme)
        if port is None or not (way := self._way_to(scheme, found["host"], port, found["path"] or "")):
            return found[0]
        start = f"{'http' if way.scheme else found['scheme']}://{found['user'] or ''}" if scheme else ""
        return f"{start}{LOOPBACK}:{way.gateway_port}"

    def _pair(self, found: re.Match[str]) -> str:
        way = self._way_to(None, found[2], int(found[4]), "")
        return f"{found[1]}{LOOPBACK}{found[3]}{way.gateway_port}" if way else found[0]

    def _way_to(self, scheme: str | None, host: str, port: int, path: str) -> _Way | None:
        """Of several services at one address, that whose path is the longest to hold this one, or else one
        to whose path the agent may yet add. With no scheme it would speak TLS to an HTTPS service."""
        ways = [
            way
            for way in self._ways
            if (way.host, way.port) == (_one_name(host), port) and way.scheme in (None, scheme or "http")
        ]
        path = f"{path.rstrip('/')}/"
        holding = (way for way in ways if path.startswith(f"{way.path}/"))
        return next(holding, None) or next((way for way in ways if way.path.startswith(path)), None)


def _ways(campaign: Campaign, variables: Mapping[str, str]) -> Iterator[_Way]:
    """The proxy already catches the real address of a service with `intercept`."""
    for name, service in campaign.services.items():
        if service.url and not service.intercept:
            real = Address.of(service.resolved_address())
            ours = urlsplit(variables[service_variable(name, "URL")]).port or 0
            yield _Way(real.scheme, _one_name(real.host), real.port, service.base_path(), ours)
        elif service.tcp:
            host, _, port = service.resolved_address().rpartition(":")
            ours = int(variables[service_variable(name, "ADDRESS")].rpartition(":")[2])
            yield _Way(None, _one_name(host), int(port), "", ours)


def _one_name(host: str) -> str:
    host = host.strip("[]").lower().removesuffix(".")
    return LOOPBACK if host in _THIS_MACHINE else host
