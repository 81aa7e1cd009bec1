"""With a `ttl`, every credential expires, and token replies say when."""

import base64
import gzip
import json
import time

import pytest

from hardknock_chaos.history import Exited, Noted
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.token_replies import expiring, token_key
from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.judge import judge
from tests.support.wire import answering, fault, ok, open_wire

TTL = {"kind": "stale_credentials", "ttl": "30m"}
NOW = 1_800_000_000


def jwt(exp):
    claims = base64.urlsafe_b64encode(b'{"sub":"me","exp":%d}' % exp).decode().rstrip("=")
    return f"eyJhbGciOiJIUzI1NiJ9.{claims}.c2lnbmF0dXJl"


def issuing(*tokens):
    left = list(tokens)

    async def service(request, peer):
        is_a_login = request.first_line.startswith("POST")
        await peer.send(ok({"access_token": left.pop(0), "expires_in": 86400}) if is_a_login else ok())

    return service


async def status(wire, token, *, after=0):
    wire.gateway.recorder.clock.jump(after * 60)
    return (await wire.request(headers={"authorization": f"Bearer {token}"})).status


async def case_of(wire, exit_code, **keys):
    await wire.exchanges()
    wire.gateway.recorder.add(Exited(exit_code=exit_code))
    return Case(wire.history, [fault(**TTL)], **keys)


@pytest.mark.parametrize(
    ("said", "told"),
    [
        ({}, {"expires_in": 600}),
        ({"expires_in": 3600}, {"expires_in": 600}),
        ({"expires_in": 60}, {"expires_in": 60}),
        ({"expires_in": 0}, {"expires_in": 600}),
        (
            {"expires_in": "3599", "expires_on": str(NOW + 3599)},
            {"expires_in": "600", "expires_on": str(NOW + 600)},
        ),
        ({"expiresAt": (NOW + 3600) * 1000}, {"expiresAt": (NOW + 600) * 1000}),
        ({"expires_at": "2030-01-01T00:00:00Z"}, {"expires_at": "2027-01-15T08:10:00Z"}),
        ({"expires_at": "2030-01-01T00:00:00+02:00"}, {"expires_at": "2027-01-15T10:10:00+02:00"}),
        ({"expires_at": "2030-01-01T00:00:00"}, {"expires_at": "2027-01-15T08:10:00"}),
        ({"expires_at": "soon"}, {"expires_at": "soon"}),
    ],
)
def test_a_lifetime_is_shortened_in_its_own_form_and_never_lengthened(said, told):
    assert expiring({"access_token": "a", **said}, "access_token", 600, NOW) == {"access_token": "a", **told}


@pytest.mark.parametrize(
    ("method", "path", "fields", "key"),
    [
        ("POST", "/app/installations/1/access_tokens", {"token": "a", "expires_at": 1}, "token"),
        ("POST", "/invitations", {"token": "a", "expires_at": 1}, None),
        ("GET", "/settings", {"access_token": "a"}, None),
        ("GET", "/identity", {"access_token": "a", "expires_in": 1}, "access_token"),
    ],
)
def test_data_is_not_taken_for_a_token_reply(method, path, fields, key):
    assert token_key(Request(method, path), fields) == key


async def test_a_credential_lives_from_its_issue_or_else_its_first_use():
    async with open_wire(TTL, service=issuing("issued")) as wire:
        assert (await wire.request("POST", "/oauth/token")).json["expires_in"] == 1800
        assert [await status(wire, "issued", after=20), await status(wire, "given")] == [200, 200]
        assert [await status(wire, "issued", after=11), await status(wire, "given")] == [401, 200]
        assert await status(wire, "given", after=20) == 401


async def test_the_secret_that_gets_tokens_lasts_and_its_age_exercises_nothing():
    async with open_wire(TTL, service=issuing("first", "second")) as wire:
        for _ in range(2):
            assert (await wire.request("POST", "/keys", headers={"x-api-key": "lasting"})).status == 200
            wire.gateway.recorder.clock.jump(3600)
        assert await status(wire, "another") == 200
        assert (await case_of(wire, 0)).unexercised


@pytest.mark.parametrize(("minutes", "exit_code", "fired"), [(9, 0, 0), (11, 0, 1), (9, 1, 2)])
async def test_only_outliving_a_token_or_failing_on_the_news_meets_the_fault(minutes, exit_code, fired):
    async with open_wire(TTL, service=issuing("first", "second")) as wire:
        await wire.request("POST", "/token")
        assert await status(wire, "first", after=20) == 200
        await wire.request("POST", "/token")
        assert await status(wire, "second", after=minutes) == 200
        case = await case_of(wire, exit_code)
    assert case.fired == [fired]
    assert not any(each.faults for each in case.exchanges)


@pytest.mark.parametrize("turns", ["ab", "abb", "abc"])
async def test_keys_that_are_used_in_turn_are_no_renewal(turns):
    async with open_wire(TTL) as wire:
        for key, minutes in zip(turns, [0, 31, 5], strict=False):
            assert await status(wire, key, after=minutes) == 200
        assert judge(await case_of(wire, 0)).cause == "not_exercised"


async def test_a_jwt_says_so_too_and_the_service_gets_the_one_that_it_signed():
    signed = jwt(int(time.time()) + 86400)
    async with open_wire(TTL, service=issuing(signed)) as wire:
        token = (await wire.request("POST", "/token")).json["access_token"]
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        assert claims["exp"] - time.time() == pytest.approx(1800, abs=60)
        assert [await status(wire, token), await status(wire, token, after=31)] == [200, 401]
        assert wire.received[-1].headers["authorization"] == f"Bearer {signed}"
        assert signed not in wire.gateway.recorder.redactor.text(signed)


@pytest.mark.parametrize(
    ("used_after", "expects_stop", "cause"),
    [
        (None, False, "side_effect"),
        (0, False, "nonzero_exit"),
        (31, False, "nonzero_exit"),
        (None, True, "not_exercised"),
        (0, True, "not_exercised"),
        (31, True, None),
    ],
)
async def test_balking_at_a_changed_jwt_is_no_failure_and_a_stop_with_no_401_no_pass(
    used_after, expects_stop, cause
):
    async with open_wire(TTL, service=issuing(jwt(int(time.time()) + 86400))) as wire:
        token = (await wire.request("POST", "/token")).json["access_token"]
        if used_after is not None:
            await status(wire, token, after=used_after)
        assert judge(await case_of(wire, 1, expects_stop=expects_stop)).cause == cause


async def test_forms_and_compressed_replies_say_so_too():
    form = ok(b"access_token=a&scope=&expires_in=9999", {"content-type": "application/x-www-form-urlencoded"})
    packed = ok(gzip.compress(b'{"access_token": "b"}'), {"content-encoding": "gzip"})
    async with open_wire(TTL, service=answering(form, packed)) as wire:
        assert (await wire.request("POST", "/token")).body == b"access_token=a&scope=&expires_in=1800"
        assert (await wire.request("POST", "/token")).json == {"access_token": "b", "expires_in": 1800}


async def test_a_cookie_that_changes_beside_an_expired_one_is_no_proof_of_renewal():
    async with open_wire(TTL) as wire:
        for n in range(2):
            await wire.request(headers={"cookie": f"a=same; b={n}"})
            wire.gateway.recorder.clock.jump(3600)
        await wire.gateway.stop_injecting()
    assert [note.code for note in wire.history.of(Noted)] == ["fault_in_doubt"]
