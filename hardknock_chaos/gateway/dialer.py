"""Opening a connection to a real service: TCP, the host's proxy if it has one, and verified TLS."""

import base64
import ssl
import urllib.request
from dataclasses import dataclass
from functools import cache, cached_property
from urllib.parse import unquote, urlsplit

import trio

from hardknock_chaos.gateway.http_reader import BadMessage, HttpReader, encode_head
from hardknock_chaos.gateway.transfer import STREAM_ERRORS, HungUp
from hardknock_chaos.loopback import is_loopback
from hardknock_chaos.protocols.messages import Headers

CONNECT_TIMEOUT = 10.0


class Unreachable(Exception):
    """Says why, in words for the user."""


@dataclass(frozen=True)
class Address:
    scheme: str
    host: str
    port: int

    @classmethod
    def of(cls, url: str) -> "Address":
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna").decode()
        return cls(parts.scheme, host, parts.port or (443 if parts.scheme == "https" else 80))

    @property
    def host_and_port(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @cached_property
    def authority(self) -> str:
        """As it stands in a URL or a Host header."""
        return self.host_and_port.removesuffix(":443" if self.scheme == "https" else ":80")

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.authority}"

    @property
    def is_loopback(self) -> bool:
        return is_loopback(self.host)


def _proxy_credentials(proxy: str) -> Headers:
    parts = urlsplit(proxy)
    if parts.username is None:
        return ()
    pair = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
    return (("proxy-authorization", "Basic " + base64.b64encode(pair.encode()).decode()),)


async def dial(address: Address, *, secured: bool = True) -> trio.abc.Stream:
    """Without `secured`, TLS is left to whoever uses the stream."""
    try:
        with trio.fail_after(CONNECT_TIMEOUT):
            stream = await _open_tcp(address)
            return await _secure(stream, address) if secured and address.scheme == "https" else stream
    except trio.TooSlowError:
        raise Unreachable(f"no connection within {CONNECT_TIMEOUT:.0f}s") from None
    except (OSError, BadMessage, HungUp, *STREAM_ERRORS) as error:
        raise Unreachable(_reason(error)) from error


async def _open_tcp(address: Address) -> trio.SocketStream:
    proxy = urllib.request.getproxies().get("https") if address.scheme == "https" else None
    if proxy is None or address.is_loopback or urllib.request.proxy_bypass(address.host):
        return await trio.open_tcp_stream(address.host, address.port)
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    through = Address.of(proxy)
    stream = await trio.open_tcp_stream(through.host, through.port)
    try:
        headers = (
            ("host", address.host_and_port),
            *_proxy_credentials(proxy),
        )
        await stream.send_all(encode_head(f"CONNECT {address.host_and_port} HTTP/1.1", headers))
        if (status := (await HttpReader(stream, of_requests=False).head()).status) != 200:
            raise Unreachable(f"the proxy in HTTPS_PROXY answered {status}")
    except BaseException:
        await trio.aclose_forcefully(stream)
        raise
    return stream


async def _secure(stream: trio.SocketStream, address: Address) -> trio.abc.Stream:
    secured = trio.SSLStream(stream, _tls_context(), server_hostname=address.host, https_compatible=True)
    try:
        await secured.do_handshake()
    except BaseException:
        await trio.aclose_forcefully(stream)
        raise
    return secured


@cache
def _tls_context() -> ssl.SSLContext:
    context = ssl.create_default_context()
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
