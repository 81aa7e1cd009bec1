"""Replaces the real addresses of services with the gateway's, in what the agent is started with."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.variables import service_variable
from hardknock_chaos.common.loopback import LOOPBACK
from hardknock_chaos.common.settings import Command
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


class _Forward(NamedTuple):
    scheme: str | None
    """None for a `tcp` service."""
    host: str
    port: int
    path: str
    gateway_port: int


class RealAddresses:
    """The real address of each declared service, with the gateway's port for it."""

    def __init__(self, campaign: Campaign, variables: Mapping[str, str]) -> None:
        self._forwards = sorted(_forwards(campaign, variables), key=lambda forward: -len(forward.path))

    def in_text(self, text: str) -> str:
        if not self._forwards:
            return text
        return _HOST_AND_PORT.sub(self._pair, _ADDRESS.sub(self._address, text))

    def in_command(self, command: Command) -> Command:
        return self.in_text(command) if isinstance(command, str) else tuple(map(self.in_text, command))

    def in_variables(self, env: Variables, names: Collection[str]) -> Variables:
        """The new values of those named variables that hold a real address."""
        own = {name: env[name] for name in names if name in env} if self._forwards else {}
        moved = {name: self.in_text(value) for name, value in own.items()}
        for name, port in own.items():
            stem = name.removesuffix("PORT")
            if name.endswith("PORT") and port.isascii() and port.isdigit():
                hosts = [each for each in (f"{stem}HOST", f"{stem}HOSTNAME") if each in own]
                if forward := self._find(None, own[hosts[0]] if hosts else LOOPBACK, int(port), ""):
                    moved |= {name: str(forward.gateway_port), **dict.fromkeys(hosts, LOOPBACK)}
        return {name: value for name, value in moved.items() if value != own[name]}

    def _address(self, found: re.Match[str]) -> str:
        scheme = found["scheme"] and found["scheme"].lower().partition("+")[0]
        port = int(found["port"]) if found["port"] else _USUAL_PORTS.get(scheme)
        if port is None or not (forward := self._find(scheme, found["host"], port, found["path"] or "")):
            return found[0]
        start = f"{'http' if forward.scheme else found['scheme']}://{found['user'] or ''}" if scheme else ""
        return f"{start}{LOOPBACK}:{forward.gateway_port}"

    def _pair(self, found: re.Match[str]) -> str:
        forward = self._find(None, found[2], int(found[4]), "")
        return f"{found[1]}{LOOPBACK}{found[3]}{forward.gateway_port}" if forward else found[0]

    def _find(self, scheme: str | None, host: str, port: int, path: str) -> _Forward | None:
        """The service at this address. The longest base path that holds `path` wins, or else one that the
        agent may yet extend `path` to. An address with no scheme never matches HTTPS: it would get TLS."""
        address, schemes = (_canonical(host), port), (None, scheme or "http")
        here = [
            each for each in self._forwards if (each.host, each.port) == address and each.scheme in schemes
        ]
        path = f"{path.rstrip('/')}/"
        holding = (each for each in here if path.startswith(f"{each.path}/"))
        return next(holding, None) or next((each for each in here if each.path.startswith(path)), None)


def _forwards(campaign: Campaign, variables: Mapping[str, str]) -> Iterator[_Forward]:
    """A service with `intercept` needs none, since the proxy catches its real address."""
    for name, service in campaign.services.items():
        if service.url and not service.intercept:
            real = Address.of(service.resolved_address())
            ours = urlsplit(variables[service_variable(name, "URL")]).port or 0
            if not real.socket:
                yield _Forward(real.scheme, _canonical(real.host), real.port, service.base_path(), ours)
        elif service.tcp:
            host, _, port = service.resolved_address().rpartition(":")
            ours = int(variables[service_variable(name, "ADDRESS")].rpartition(":")[2])
            yield _Forward(None, _canonical(host), int(port), "", ours)


def _canonical(host: str) -> str:
    host = host.strip("[]").lower().removesuffix(".")
    return LOOPBACK if host in _THIS_MACHINE else host
