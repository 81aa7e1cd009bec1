import json
from dataclasses import replace
from uuid import NAMESPACE_DNS, uuid5

import pytest

from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.files import cassettes
from hardknock_chaos.evidence.files.cassettes import add_to_cassette, check_writable, read_cassette
from hardknock_chaos.history import History, Replied
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import Dialect, RequestInfo
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.recognise import HTTP
from hardknock_chaos.recordings.details import for_id, ids_in
from hardknock_chaos.recordings.fragments import mark_across
from hardknock_chaos.recordings.matching import Normaliser
from hardknock_chaos.recordings.places import Places
from hardknock_chaos.recordings.playback import Playback
from hardknock_chaos.recordings.recording import RecordedExchange, Reply
from hardknock_chaos.recordings.stored import Recording
from hardknock_chaos.recordings.times import TimeSpan
from hardknock_chaos.redaction.redactor import Redactor
from tests.support.dialects import CHAT

GIVEN, A, B = (str(uuid5(NAMESPACE_DNS, name)) for name in "gab")


def call(text="", id=1):
    request = Request("POST", "/ask", (), json.dumps({"output": text}).encode())
    return Call(id, request, Dialect(), RequestInfo("POST"), 1, 1)


def question(text, now=1_700_000_000):
    normaliser = Normaliser("", "", Redactor())
    normaliser.learn(Reply(status=200, text=GIVEN))
    return normaliser.normalise(call(text), Places({}), TimeSpan(now, now + 5))[0]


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
    entries = [RecordedExchange(request=asked, reply=Reply(status=200, text=text)) for text in "ab"]
    playback, history, given = Playback(Recording.of(entries)), History(), []
    for id, ending in enumerate(["lost", "whole", "whole", "whole"], 1):
        reply = playback.take(asked, call(id=id), history)
        given.append(reply and reply.text)
        history.events.append(Replied(request=id, source="recording", ending=ending, ok=ending == "whole"))
    assert given == ["a", "a", "b", None]


def test_services_share_a_cassette_and_an_unwritable_one_is_refused(tmp_path):
    for service in "ba":
        add_to_cassette(path := tmp_path / "c.json", "agent", "task", {service: {"exchanges": []}})
    assert list(read_cassette(path).recordings["agent"]["task"]) == ["a", "b"]
    with pytest.raises(UsageError, match="cannot be written"):
        check_writable(path / "inside.json")


def is_answered(asked, *recorded, data_ids=()):
    entries = [RecordedExchange(request=each, reply=Reply(status=200)) for each in recorded]
    return Playback(Recording.of(entries), data_ids).take(asked, call(), History()) is not None


@pytest.mark.parametrize(("in_files", "matches"), [("", True), (A, False), (f"0{B.upper()}0", False)])
def test_a_uuid_that_the_agent_was_given_must_match(in_files, matches):
    known = ids_in(in_files.encode())
    assert is_answered(question(B), question(A), data_ids=known) is matches
    assert is_answered(question(A), question(A), data_ids=known)
    assert A not in question(A).model_dump_json()


def test_a_recording_without_details_is_matched_as_it_was_made():
    older = question(A).model_copy(update={"details": None})
    assert is_answered(question(B), older, data_ids={for_id(B)})


def get(query, dialect=HTTP):
    redactor = Redactor(["passed-secret"])
    redactor.add(["long-page-one", "long-page-two"], surely=False)
    asked = Call(1, Request("GET", f"/kv?{query}"), dialect, RequestInfo("GET"), 1, 1)
    return Normaliser("", "", redactor).normalise(asked, Places({}), TimeSpan(0, 1))[0]


@pytest.mark.parametrize(
    ("recorded", "asked", "matches"),
    [
        (["key=a"], "key=a", True),
        (["key=a"], "key=b", False),
        ([""], "token=2", False),
        (["token=long-page-one"], "token=long-page-two", False),
        (["key=passed-secret"], "key=any", True),
        (["api_key=a"], "api%5Fkey=b", True),
        (["token=long-page-one"], "token=%5Bredacted%5D", True),
        (["token=long-page-one", "token=long-page-two"], "token=%5Bredacted%5D", False),
    ],
)
def test_a_key_or_token_must_match_unless_it_is_known_to_be_a_credential(recorded, asked, matches):
    assert is_answered(get(asked), *map(get, recorded)) is matches
    assert not any(word in get(recorded[0]).model_dump_json() for word in ("long-page", "passed-secret"))


def test_a_models_key_may_differ():
    assert is_answered(get("key=a", CHAT), get("key=b", CHAT))


def test_a_redacted_stream_keeps_its_other_cuts():
    events = [{"text": text} for text in ("Déploie ", "to eu-cen", "tral-1 and ", "then ", "END")]
    mark_across([(each, "text") for each in events], Places({}), Redactor(["eu-central-1"]))
    assert [each["text"] for each in events] == ["Déploie ", "to [redacted]", " and ", "then ", "END"]


def test_adding_to_a_cassette_keeps_its_mode(tmp_path):
    add_to_cassette(path := tmp_path / "c.json", "agent", "task", {"a": {"exchanges": []}})
    path.chmod(0o600)
    add_to_cassette(path, "agent", "task", {"b": {"exchanges": []}})
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_cassette_past_the_limit_is_refused(tmp_path):
    with (path := tmp_path / "c.json").open("wb") as sparse:
        sparse.truncate(cassettes.MAX_CASSETTE_BYTES + 1)
    with pytest.raises(UsageError, match="larger than 512 MB"):
        read_cassette(path)


@pytest.mark.parametrize("tape", [{"exchanges": []}, {"damaged": 1}])
def test_no_cassette_is_written_that_could_not_be_read(tmp_path, monkeypatch, tape):
    add_to_cassette(path := tmp_path / "c.json", "agent", "task", {"a": {"exchanges": []}})
    before = path.read_bytes()
    if "exchanges" in tape:
        monkeypatch.setattr(cassettes, "CASSETTE", replace(cassettes.CASSETTE, max_bytes=len(before)))
    with pytest.raises(UsageError, match="is left as it was"):
        add_to_cassette(path, "agent", "task", {"b": tape})
    assert path.read_bytes() == before
