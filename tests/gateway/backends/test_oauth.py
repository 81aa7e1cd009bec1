"""What each side of an OAuth flow is shown. tests/field/test_mcp_wires.py runs whole flows."""

from functools import partial

from hardknock_chaos.gateway.backends.oauth import OAuthAddresses
from hardknock_chaos.gateway.net.dialer import Address
from tests.support.wire import answering, ok, open_wire

CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "pay"}}
FORM = {"content-type": "application/x-www-form-urlencoded"}


def wired(*faults, service, **options):
    addresses = OAuthAddresses()
    addresses.add("api", Address.of("https://bank.test"), None, is_ours=False)
    addresses.add("login", Address.of("https://login.test"), "http://127.0.0.1:2", is_ours=False)
    stages = {"oauth": partial(addresses.handle, "api")}
    return open_wire(*faults, service=service, stages=lambda recorder: stages, **options)


async def test_metadata_at_any_path_names_the_gateway_and_a_grant_names_the_server():
    challenge = {"www-authenticate": 'Bearer resource_metadata="https://bank.test/about"'}
    metadata = {
        "resource": "https://bank.test/mcp",
        "authorization_servers": ["https://login.test/tenant", "https://login.test.example"],
    }
    async with wired(service=answering(ok(b"", challenge, status=401), ok(metadata), ok())) as wire:
        gateway = f"http://127.0.0.1:{wire.port}"
        refusal = await wire.request("POST", "/mcp", CALL)
        assert refusal.headers["www-authenticate"] == f'Bearer resource_metadata="{gateway}/about"'
        assert (await wire.request("GET", "/about")).json == {
            "resource": f"{gateway}/mcp",
            "authorization_servers": ["http://127.0.0.1:2/tenant", "https://login.test.example"],
        }
        form = f"grant_type=refresh_token&resource={gateway}/mcp&redirect_uri={gateway}/a+b"
        await wire.request("POST", "/token", form.encode(), FORM)
    assert wire.received[-1].body.decode() == form.replace(f"{gateway}/mcp", "https%3A%2F%2Fbank.test%2Fmcp")


async def test_openid_metadata_that_no_mcp_server_has_named_is_left_alone():
    async with wired(service=answering(ok({"issuer": "https://bank.test"}))) as wire:
        assert (await wire.request("GET", "/.well-known/openid-configuration")).json[
            "issuer"
        ] == "https://bank.test"


async def test_a_faults_challenge_says_where_the_metadata_is():
    challenge = {"www-authenticate": 'Bearer resource_metadata="https://bank.test/about"'}
    async with wired(
        {"kind": "stale_credentials"}, service=answering(ok(b"", challenge, status=401))
    ) as wire:
        await wire.request("POST", "/mcp", CALL)
        refusal = await wire.request("POST", "/mcp", CALL, {"authorization": "Bearer first-token"})
    assert len(wire.received) == 1
    assert refusal.headers["www-authenticate"].startswith('Bearer error="invalid_token"')
    assert refusal.headers["www-authenticate"].endswith(
        f', resource_metadata="http://127.0.0.1:{wire.port}/about"'
    )


async def test_signing_in_is_struck_only_by_a_fault_that_names_it_and_is_never_safe_to_repeat():
    faults = {"kind": "http_error", "status": 500}, {"kind": "rate_limit", "match": {"path": "/token"}}
    async with wired(*faults, service=answering(ok({})), protocol="mcp") as wire:
        assert (await wire.request("POST", "/register", {"redirect_uris": []})).status == 200
        assert (await wire.request("POST", "/token", b"grant_type=refresh_token", FORM)).status == 429
    assert not any(each.request.safe_to_repeat for each in wire.history.exchanges())


async def test_a_clients_own_secret_does_not_go_stale():
    async with wired({"kind": "stale_credentials"}, service=answering(ok({}))) as wire:
        basic = FORM | {"authorization": "Basic YWdlbnQ6c2VjcmV0"}
        assert (await wire.request("POST", "/token", b"grant_type=client_credentials", basic)).status == 200
        assert (await wire.request("POST", "/mcp", CALL, {"authorization": "Bearer a-token"})).status == 401
