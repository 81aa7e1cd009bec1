"""Sends a trial's traffic through its proxy, under a CA that is made for this trial and never stored."""

import ssl
from functools import cache
from pathlib import Path

from hardknock_chaos.common.loopback import LOOPBACK
from hardknock_chaos.gateway.net.dialer import TRUST_VARIABLES, trusted_files
from hardknock_chaos.gateway.transports.proxy import Proxy, Route
from hardknock_chaos.trial.context import ServiceContext
from hardknock_chaos.trial.services.attachment import Attachment

_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")


def intercept(context: ServiceContext, routes: list[Route]) -> Attachment:
    import trustme

    authority = trustme.CA(organization_name="Local proxy", organization_unit_name="Local proxy")

    @cache
    def tls_for(host: str) -> ssl.SSLContext:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.set_alpn_protocols(["http/1.1"])
        authority.issue_cert(host, organization_name=host[:64]).configure_cert(tls)
        return tls

    bundle = context.new_folder() / "ca.pem"
    bundle.write_bytes(authority.cert_pem.bytes() + _host_authorities())
    port = context.gateway.listen(Proxy(context.gateway, routes, tls_for).serve)
    context.gateway.inside[port] = Proxy(context.gateway, routes, tls_for, sandboxed=True).serve
    direct = "" if any(route.address.is_loopback for route in routes) else f"{LOOPBACK},localhost"
    variables = {
        **dict.fromkeys(_PROXY_VARIABLES, f"http://{LOOPBACK}:{port}"),
        **dict.fromkeys(("NO_PROXY", "no_proxy"), direct),
        **dict.fromkeys(TRUST_VARIABLES, str(bundle)),
        "NODE_USE_ENV_PROXY": "1",
    }
    return Attachment(variables=variables, files_to_show=(bundle,))


def _host_authorities() -> bytes:
    """The host's own CA certificates, so that hosts which are not intercepted still verify."""
    system = ssl.get_default_verify_paths().cafile
    files = dict.fromkeys([*([Path(system)] if system else []), *trusted_files()])
    return b"\n".join(file.read_bytes() for file in files)
