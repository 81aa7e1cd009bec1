"""Which secrets the gateway learns, and in which spellings they are found."""

import base64
import json
import random
from urllib.parse import quote, quote_plus

import pytest

from hardknock_chaos.protocols.credentials import presented_by
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.redaction.redactor import Redactor
from tests.support.wire import answering, ok, open_wire

SECRET = "wJalr/K7 MDENG+bPx???>>>Rfi"


def basic(pair):
    return {"authorization": "Basic " + base64.b64encode(pair.encode()).decode()}


@pytest.mark.parametrize(
    ("headers", "body", "reply"),
    [
        ({}, b"refresh_token=1%2F%2Fthe-secret", b"ok"),
        ({}, b"", rb'{"access_token": "1\/\/the-secret"}'),
        ({"cookie": "a=1; session=1//the-secret"}, b"", b"ok"),
        ({"cookie": 'session="1%2F%2Fthe-secret"'}, b"", b"ok"),
        (basic("me:1//the-secret"), b"", b"ok"),
        (basic("1//the-secret:"), b"", b"ok"),
        ({"authorization": 'OAuth oauth_nonce="1", oauth_token="1//the-secret"'}, b"", b"ok"),
    ],
)
async def test_a_secret_is_learned_as_a_program_would_print_it(headers, body, reply):
    async with open_wire(service=answering(ok(reply))) as wire:
        await wire.request("POST", "/", body, headers)
    assert wire.gateway.recorder.redactor.text("it is 1//the-secret.") == "it is [redacted]."


@pytest.mark.parametrize(
    ("headers", "value", "is_secret"),
    [
        ({"cookie": "a=1; zone=Europe/Berlin"}, "Europe/Berlin", False),
        ({"cookie": "a=1; u=0123456789abcdefghij"}, "0123456789abcdefghij", True),
        (basic("deploy-bot:test"), "deploy-bot", False),
        (basic("0123456789abcdefghij:unused"), "0123456789abcdefghij", True),
        ({"authorization": 'Digest username="deploy-bot", nonce="1"'}, "deploy-bot", False),
    ],
)
def test_a_preference_or_a_users_name_is_no_secret(headers, value, is_secret):
    assert (value in presented_by(Request("GET", "/", tuple(headers.items()))).secrets) is is_secret


@pytest.mark.parametrize(
    "spelling",
    [
        quote(SECRET),
        quote_plus(SECRET),
        json.dumps(SECRET)[1:-1].replace("/", "\\/"),
        base64.urlsafe_b64encode(SECRET.encode()).decode(),
    ],
)
def test_a_secret_is_found_in_its_usual_spellings(spelling):
    assert Redactor([SECRET]).text(spelling) == "[redacted]"


def test_the_end_of_a_secret_tells_as_much_as_its_start():
    redactor = Redactor(["0123456789abcdefghijklmn"])
    assert redactor.finds_part_in(b"123456789abcdefghijklmn")
    assert not redactor.finds_part_in(b"hijklmn")


def test_among_many_secrets_each_is_found_wherever_it_lies_in_long_output():
    secrets = [random.Random(n).randbytes(40).hex()[: 8 + n % 40] for n in range(320)]
    redactor, filler = Redactor(secrets), "." * 70_000
    for shift in range(8):
        said = filler + " " * shift + " ".join(secrets[: 40 + shift])
        assert redactor.text(said).removeprefix(filler).split() == ["[redacted]"] * (40 + shift)
