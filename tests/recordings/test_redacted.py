"""What a replay makes of the values that its recording must not hold."""

import json

import pytest

from hardknock_chaos.gateway.backends.recording import RecordingContext
from hardknock_chaos.gateway.backends.replay import ReplayMiddleware
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.sink import Sink
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.recognise import HTTP
from hardknock_chaos.recordings.matching import Normaliser
from hardknock_chaos.recordings.places import Places
from hardknock_chaos.recordings.recording import RecordedExchange, RecordedRequest, Reply
from hardknock_chaos.recordings.replies import Scrubber
from hardknock_chaos.recordings.stored import Recording
from hardknock_chaos.recordings.times import TimeSpan
from hardknock_chaos.redaction.redactor import Redactor
from tests.support.wire import answering, ok, open_wire


class Heard(Sink):
    status, body, is_excused = None, b"", False

    def blame_service(self, text, **_):
        self.is_excused = True

    async def start(self, head):
        self.status = head.status

    async def send(self, piece):
        self.body += piece


def call(target, body=b""):
    request = Request("GET", target, (), body)
    return Call(1, request, HTTP, HTTP.describe(request), 1, 1)


def replaying(entries, secrets=(), live=None):
    recorder = Recorder(Redactor(secrets))
    setting = RecordingContext(recorder, Normaliser("", "", recorder.redactor), lambda: Places({}), 0, set())
    origin = ReplayMiddleware(
        "api", Recording.of(entries), setting, "", may_go_live=bool(live), has_checks=False
    )

    async def ask(*request):
        await origin(live, call(*request), heard := Heard())
        return heard

    return ask


async def test_each_key_from_a_reply_leads_to_its_own_answer():
    redactor, places = Redactor(["passed-secret"]), Places({})
    redactor.add(["customer-a", "customer-b"], surely=False)
    said = [
        (call("/keys"), b'["customer-a", "customer-b", "passed-secret"]'),
        (call("/kv?key=customer-a"), b"A"),
        (call("/kv?key=customer-b"), b"B"),
        (call("/note", b"saw customer-b"), b"noted"),
    ]
    entries = [
        RecordedExchange(
            request=Normaliser("", "", redactor).normalise(asked, places, TimeSpan(0, 1))[0],
            reply=Scrubber(asked, places, redactor).whole(200, (), body),
        )
        for asked, body in said
    ]
    assert "customer" not in repr(entries)
    ask = replaying(entries)
    a, b, secret = json.loads((await ask("/keys")).body)
    assert secret == "[redacted]"
    assert (await ask("/note", f"saw {b}".encode())).body == b"noted"
    assert [(await ask(f"/kv?key={key}")).body for key in (b, a)] == [b"B", b"A"]


@pytest.mark.parametrize(
    ("selectors", "body", "status"), [(None, b"db", 200), (None, b"x", 400), ({}, b"db", 400)]
)
async def test_an_older_recording_may_hold_what_now_counts_as_a_secret(selectors, body, status):
    question = RecordedRequest(
        method="GET", target="/postgres", body="postgres db", details={}, selectors=selectors
    )
    ask = replaying([RecordedExchange(request=question, reply=Reply(status=200))], ["postgres"])
    assert (await ask("/postgres", b"postgres " + body)).status == status


@pytest.mark.parametrize(
    ("document", "goes_live", "is_excused"),
    [
        ({"access_token": "[redacted]", "refresh_token": "[redacted]"}, False, False),
        ({"access_token": "[redacted]"}, True, True),
        ({"access_token": "[redacted]", "region": "[redacted]"}, False, True),
        ({"key": "[redacted-3fa9c1]"}, False, True),
    ],
)
async def test_a_token_that_only_the_recording_will_see_excuses_no_failure(document, goes_live, is_excused):
    entry = RecordedExchange(
        request=RecordedRequest(method="GET", target="/"), reply=Reply(status=200, document=document)
    )
    ask = replaying([entry], live=object() if goes_live else None)
    assert (await ask("/")).is_excused is is_excused


async def test_a_live_service_that_refuses_a_replayed_token_excuses_a_failure():
    async with open_wire(service=answering(ok(status=401))) as wire:
        for token in ("[redacted]", "its-own-token"):
            await wire.request(headers={"authorization": f"Bearer {token}"})
        assert [each.reply.upstream_trouble for each in await wire.exchanges()] == [True, False]
