import json
from uuid import NAMESPACE_DNS, uuid5

import pytest

from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.cassettes import add_to_cassette, check_writable, read_cassette
from hardknock_chaos.history import History, Replied
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import Dialect, Facts
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.recordings.matching import Normaliser
from hardknock_chaos.recordings.places import Places
from hardknock_chaos.recordings.playback import Playback
from hardknock_chaos.recordings.tape import Entry, Recording, Reply
from hardknock_chaos.recordings.times import Span
from hardknock_chaos.redaction import Redactor

GIVEN, A, B = (str(uuid5(NAMESPACE_DNS, name)) for name in "gab")


def call(text="", id=1):
    request = Request("POST", "/ask", (), json.dumps({"output": text}).encode())
    return Call(id, request, Dialect(), Facts("POST"), 1, 1)


def question(text, now=1_700_000_000):
    normaliser = Normaliser("", "", Redactor())
    normaliser.learn(Reply(status=200, text=GIVEN))
    return normaliser.question(call(text), Places({}), Span(now, now + 5))[0]


@pytest.mark.parametrize(
    ("recorded", "asked", "matches"),
    [
        (f"made {A}", f"made {B}", True),
        ("at 2023-11-14T22:13:21Z", "at 2027-01-15T08:00:02Z", True),
        ("Chunk ID: a1\nWall time: 0.1 seconds", "Chunk ID: b2\nWall time: 2 seconds", True),
        ("Wall time 0.2 seconds", "Wall time 1.0 seconds", True),
        (
            '{"chunk_id":"a7ec78","wall_time_seconds":0.000012}',
            '{"chunk_id":"0b","wall_time_seconds":9e-6}',
            True,
        ),
        (f"deleted {GIVEN}", f"deleted {B}", False),
        (f"{A} is {A}", f"{A} is {B}", False),
        ("due 2020-01-01T10:00:00Z", "due 2020-01-01T11:00:00Z", False),
        ("balance 1234567890", "balance 1234567891", False),
        ("3 passed in 0.1s", "2 passed in 0.1s", False),
    ],
)
def test_only_what_belongs_to_the_trial_may_differ(recorded, asked, matches):
    assert (question(recorded).key == question(asked, now=1_800_000_000).key) is matches


def test_a_spoiled_reply_is_given_again_before_the_queue_moves_on():
    asked = question("same")
    entries = [Entry(request=asked, reply=Reply(status=200, text=text)) for text in "ab"]
    playback, history, given = Playback(Recording(exchanges=entries)), History(), []
    for id, ending in enumerate(["lost", "whole", "whole", "whole"], 1):
        reply = playback.take(asked, call(id=id), history)
        given.append(reply and reply.text)
        history.events.append(Replied(request=id, source="recording", ending=ending, ok=ending == "whole"))
    assert given == ["a", "a", "b", None]


def test_services_share_a_cassette_and_an_unwritable_one_is_refused(tmp_path):
    for service in "ba":
        add_to_cassette(path := tmp_path / "c.json", "agent", "task", {service: {"exchanges": []}})
    assert list(read_cassette(path)["agent"]["task"]) == ["a", "b"]
    with pytest.raises(UsageError, match="cannot be written"):
        check_writable(path / "inside.json")
