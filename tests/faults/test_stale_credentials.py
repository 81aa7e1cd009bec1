"""Only a renewal gets past an expired credential."""

import pytest

from hardknock_chaos.history import Noted
from tests.support.wire import open_wire

SIGV4 = "AWS4-HMAC-SHA256 Credential={who}/2025010{n}/x/y/aws4_request, SignedHeaders=host, Signature=ab{n}"


@pytest.mark.parametrize(
    ("target", "name", "value"),
    [
        ("/", "authorization", SIGV4),
        ("/", "authorization", 'OAuth oauth_nonce="{n}", oauth_token="{who}", oauth_signature="s{n}"'),
        ("/", "authorization", 'Digest username="{who}", nc=0{n}, response="r{n}"'),
        ("/", "authorization", "AWS {who}:signature{n}="),
        ("/", "authorization", "Bearer {who}:same=="),
        ("/", "cookie", "theme=dark; session={who}; seen={n}; csrftoken=same"),
        ("/?token=page{n}&api_key={who}", "cookie", "balancer={n}"),
    ],
)
async def test_a_retry_that_is_spelt_anew_is_no_renewal(target, name, value):
    async with open_wire({"kind": "stale_credentials"}) as wire:
        for n, who in enumerate(["old", "old", "new"]):
            await wire.request("GET", target.format(n=n, who=who), headers={name: value.format(n=n, who=who)})
        seen = [(each.status, each.request.credential) for each in await wire.exchanges()]
        await wire.gateway.stop_injecting()
    assert seen == [(401, 1), (401, 1), (200, 2)]
    assert not list(wire.history.of(Noted))


@pytest.mark.parametrize(
    ("name", "value"), [("cookie", "a=same; b={}"), ("authorization", "Own u=same, s={}")]
)
async def test_a_credential_that_changes_in_part_spoils_the_trial(name, value):
    async with open_wire({"kind": "stale_credentials"}) as wire:
        for n in range(2):
            await wire.request(headers={name: value.format(n)})
        await wire.gateway.stop_injecting()
    [note] = wire.history.of(Noted)
    assert note.spoils == "inconclusive" and "cannot tell" in note.text
