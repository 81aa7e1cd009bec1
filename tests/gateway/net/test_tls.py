import ssl

import pytest
import trio
import trio.testing
import trustme

from hardknock_chaos.gateway.net import dialer
from hardknock_chaos.gateway.net.authority import Authority


@pytest.mark.parametrize(
    "host", ["my_service.default", "api.example", "xn--bcher-kva.example", "10.0.0.1", "::1"]
)
async def test_a_strict_client_accepts_an_intercepted_host(host):
    authority, client = Authority(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    client.load_verify_locations(cadata=authority.bundle().decode().partition("\n\n")[0])
    client.verify_flags |= ssl.VERIFY_X509_STRICT
    near, far = trio.testing.memory_stream_pair()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(trio.SSLStream(far, authority.server_context(host), server_side=True).do_handshake)
        await (stream := trio.SSLStream(near, client, server_hostname=host)).do_handshake()
    assert len(stream.getpeercert()["subjectAltName"]) == 1


def test_the_bundle_keeps_cas_that_the_host_has_only_in_a_folder(tmp_path, monkeypatch):
    (tmp_path / "0123abcd.0").write_bytes(known := trustme.CA().cert_pem.bytes())
    (tmp_path / "own.pem").write_bytes(private := trustme.CA().cert_pem.bytes())
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing"))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(tmp_path / "own.pem"))
    assert known in (bundle := Authority().bundle()) and private in bundle


def test_services_are_verified_but_not_by_the_strict_rules_of_newer_pythons(monkeypatch):
    default = ssl.create_default_context()
    default.verify_flags |= ssl.VERIFY_X509_STRICT
    monkeypatch.setattr(ssl, "create_default_context", lambda: default)
    context = dialer._tls_context.__wrapped__()
    assert not context.verify_flags & ssl.VERIFY_X509_STRICT
    assert context.check_hostname and context.verify_mode == ssl.CERT_REQUIRED
