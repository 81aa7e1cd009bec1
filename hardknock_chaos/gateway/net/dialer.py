"""Connections to real services: TCP, the host's proxy if it has one, and verified TLS."""

import base64
import ipaddress
import os
import ssl
import urllib.request
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from urllib.parse import unquote, urlsplit

import trio

from hardknock_chaos.common.loopback import is_loopback
from hardknock_chaos.gateway.net.http_reader import BadMessage, HttpReader, encode_head
from hardknock_chaos.gateway.net.transfer import STREAM_ERRORS, HungUp
from hardknock_chaos.protocols.messages import Headers

CONNECT_TIMEOUT = 10.0
TRUST_VARIABLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "AWS_CA_BUNDLE"),
    *("NODE_EXTRA_CA_CERTS", "DENO_CERT"),
)
also_trusted: ContextVar[tuple[Path, ...]] = ContextVar("also_trusted", default=())
"""The certificates that a campaign's .env files name, for the tasks that serve its agent."""


class DialFailed(Exception):
    """A failure to connect. Its message tells the user why."""


@dataclass(frozen=True)
class Address:
    """The scheme, host and port of a URL."""

    scheme: str
    host: str
    port: int
    socket: str | None = None
    """The path of the Unix socket to dial in their place."""

    @classmethod
    def of(cls, url: str) -> "Address":
        parts = urlsplit(url)
        if parts.scheme == "http+unix":
            return cls("http", "localhost", 80, unquote(parts.netloc))
        host = (parts.hostname or "").encode("idna").decode()
        return cls(parts.scheme, host, parts.port or (443 if parts.scheme == "https" else 80))

    @property
    def host_and_port(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @cached_property
    def authority(self) -> str:
        """The host and port as they stand in a URL or a Host header."""
        return self.host_and_port.removesuffix(":443" if self.scheme == "https" else ":80")

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.authority}"

    @property
    def speaks_http(self) -> bool:
        return self.scheme in ("http", "https")

    @property
    def is_loopback(self) -> bool:
        return is_loopback(self.host)


def trusted_files(*others: Path) -> list[Path]:
    """The certificates that the user's variables have their programs trust, and `others`."""
    named = dict.fromkeys([*map(Path, filter(None, map(os.environ.get, TRUST_VARIABLES))), *others])
    return [each for each in named if os.access(each, os.R_OK) and each.is_file()]


def proxy_for(address: Address) -> str | None:
    """The proxy that the host's variables name for an address."""
    if address.is_loopback:
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(address.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(address.host_and_port):
        return None
    for entry in proxies.get("no", "").split(","):
        with suppress(ValueError):
            if ipaddress.ip_address(address.host) in ipaddress.ip_network(entry.strip(), strict=False):
                return None
    return proxy if "://" in proxy else f"http://{proxy}"


def proxy_credentials(proxy: str) -> Headers:
    parts = urlsplit(proxy)
    if parts.username is None:
        return ()
    pair = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
    return (("proxy-authorization", "Basic " + base64.b64encode(pair.encode()).decode()),)


async def dial(address: Address, *, secured: bool = True, tunnelled: bool = True) -> trio.abc.Stream:
    """Connect. Without `secured`, TLS is left to the caller. Without `tunnelled`, no proxy is used."""
    if not address.speaks_http:
        raise DialFailed(
            f"a {address.scheme} proxy is not supported; name an HTTP one, or list the host in NO_PROXY"
        )
    try:
        with trio.fail_after(CONNECT_TIMEOUT):
            return await _open(address, secured=secured, tunnelled=tunnelled)
    except trio.TooSlowError:
        raise DialFailed(f"no connection within {CONNECT_TIMEOUT:.0f}s") from None
    except (OSError, BadMessage, HungUp, *STREAM_ERRORS) as error:
        raise DialFailed(_reason(error)) from error


async def _open(address: Address, *, secured: bool, tunnelled: bool) -> trio.abc.Stream:
    if proxy := proxy_for(address) if tunnelled and address.scheme == "https" else None:
        stream = await dial(Address.of(proxy), tunnelled=False)
    elif address.socket:
        stream = await trio.open_unix_socket(address.socket)
    else:
        stream = await trio.open_tcp_stream(address.host, address.port)
    try:
        if proxy:
            headers = (("host", address.host_and_port), *proxy_credentials(proxy))
            await stream.send_all(encode_head(f"CONNECT {address.host_and_port} HTTP/1.1", headers))
            if (status := (await HttpReader(stream, of_requests=False).head()).status) != 200:
                raise DialFailed(f"the proxy in HTTPS_PROXY answered {status}")
        if secured and address.scheme == "https":
            stream = trio.SSLStream(
                stream, _tls_context(*also_trusted.get()), server_hostname=address.host, https_compatible=True
            )
            await stream.do_handshake()
    except BaseException:
        await trio.aclose_forcefully(stream)
        raise
    return stream


@cache
def _tls_context(*others: Path) -> ssl.SSLContext:
    context = ssl.create_default_context()
    # Python 3.13 sets it. It refuses the CAs of many company proxies, which curl and Node accept.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    for file in trusted_files(*others):
        with suppress(ssl.SSLError):
            context.load_verify_locations(file)
    context.set_alpn_protocols(["http/1.1"])
    return context


def _reason(error: BaseException) -> str:
    while cause := (error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__):
        error = cause
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}); name its CA in SSL_CERT_FILE"
    if isinstance(error, ssl.SSLError):
        return f"the TLS handshake failed ({error.reason})"
    if isinstance(error, ConnectionRefusedError):
        return "connection refused"
    return str(error) or "the connection closed"
