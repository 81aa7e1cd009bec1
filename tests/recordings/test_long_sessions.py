"""Work on a message is done once, and must come to the same as doing it for every request."""

import json
import random
from uuid import UUID

import pytest

from benchmarks.harness import long_agent, long_session
from hardknock_chaos.history import History
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.recordings import parts
from hardknock_chaos.recordings.bodies import Bodies
from hardknock_chaos.recordings.compact.sharing import SharedMessages
from hardknock_chaos.recordings.keys import KeyMaker
from hardknock_chaos.recordings.matching import Normaliser
from hardknock_chaos.recordings.places import Places
from hardknock_chaos.recordings.playback import Playback
from hardknock_chaos.recordings.recording import RecordedExchange, RecordedRequest, Reply
from hardknock_chaos.recordings.stored import Recording
from hardknock_chaos.recordings.times import TimeSpan
from hardknock_chaos.redaction.redactor import Redactor
from hardknock_chaos.redaction.sensitivity import Sensitivity
from tests.support.dialects import CHAT

START = 1_700_000_000
PLACES = Places({"HOME": "/work/tree"})
KEY, PASSWORD, LINES = "Zq8vLm2Xw9Rt4Kp7Yn3Bc6Hd1F", "hunter2-secret9", "line one\nAnd two"
IDS = [str(UUID(int=7**45 + number)) for number in range(4)]
BITS = [
    *(
        *IDS,
        KEY,
        PASSWORD,
        LINES,
        f'password = "{PASSWORD}"',
        f"API_TOKEN={KEY}",
        "passed-value-1",
        "Unusualword",
    ),
    *("/work/tree/a.py", str(START + 300), "2023-11-15", "Chunk ID: ab1", "%5Bredacted%5D"),
    *(
        "machine h\nlogin u\npassword netrc-pw-99x",
        '{"secret":\n"abcDEF123456x"}',
        "curl a \\\nb -u me:pw12345678",
    ),
    *["Some words.\nMore"] * 4,
]


def call(document, id=1):
    request = Request("POST", "/chat/completions", (), json.dumps({"model": "m"} | document).encode())
    return Call(id, request, CHAT, CHAT.describe(request), 1, 1)


def normalised_conversation(seed, *, remembering):
    source = random.Random(seed)
    redactor = Redactor({"passed-value-1": Sensitivity.NAMED})
    normaliser = Normaliser("", "", redactor)
    messages, text, now = [{"n": 1}] * 8, "", START
    for _ in range(12):
        said = source.choice(" \n").join(source.choices(BITS, k=source.randint(1, 4)))
        named = {"name": "DB_PASSWORD", "value": PASSWORD}
        messages.append(
            source.choice([{"content": said}, {"content": [{"text": said}]}, named, {"at": now + 200}])
        )
        messages[0] = {"n": source.choice([1, True, 1.0])}
        text, now = f"{text}\n{said}", now + source.choice((1, 100, 3000))
        if not remembering:
            normaliser._bodies = Bodies(redactor, normaliser._given_ids)
        asked = call(
            {"messages": messages, "prompt": text, "api_key": source.choice(["a", "passed-value-1"])}
        )
        yield normaliser.normalise(asked, PLACES, TimeSpan(START, now))[0].model_dump_json()
        normaliser.learn(Reply(status=200, text=source.choice([*IDS, *"abcdefgh"])))
        redactor.add([source.choice([KEY, PASSWORD, LINES, "Unusualword", *"abcdefgh"])])


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(each, marks=pytest.mark.slow) for each in range(2, 16))]
)
def test_a_request_is_normalised_as_if_it_were_the_first_and_uncut(monkeypatch, seed):
    monkeypatch.setattr(parts, "_MAX_PART_BYTES", 60)
    monkeypatch.setattr(parts, "_MIN_TEXT_PART", 1)
    if seed % 2:
        monkeypatch.setattr(parts, "_GENERATION_BYTES", 0)
        monkeypatch.setattr(parts, "_GENERATION_REQUESTS", 2)
    remembered = list(normalised_conversation(seed, remembering=True))
    monkeypatch.setattr(parts, "_MAX_CUT_DEPTH", 0)
    assert remembered == list(normalised_conversation(seed, remembering=False))


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (
            {"content": "turn 3!", "n": 1},
            'messages[3].content: it has "turn 3!" where the recording has "turn 3"',
        ),
        ({"content": "turn 3", "n": True}, "messages[3].n: it has true where the recording has 1"),
    ],
)
def test_a_change_far_back_in_the_conversation_strays_and_is_shown(message, words):
    messages = [{"content": f"turn {number}", "n": 1} for number in range(40)]

    def asked(normaliser, sent):
        return normaliser.normalise(call({"messages": sent}), PLACES, TimeSpan(START, START))[0]

    first, second = Normaliser("", "", Redactor()), Normaliser("", "", Redactor())
    playback = Playback(
        Recording.of(
            RecordedExchange(request=asked(first, messages[:end]), reply=Reply(status=200, text=str(end)))
            for end in range(1, 41)
        )
    )
    for end in range(1, 30):
        assert playback.take(asked(second, messages[:end]), call({}, end), History()).text == str(end)
    changed = asked(second, [*messages[:3], message, *messages[4:30]])
    assert playback.take(changed, call({}, 30), History()) is None
    assert playback.explain(changed).endswith(words)


def test_messages_are_shared_only_where_the_bytes_show_them_to_be_the_same():
    sharing, messages = SharedMessages(), [{"content": f"é{number}", "n": 1} for number in range(50)]

    def read(document):
        request = Request("POST", "/", (), json.dumps(document, ensure_ascii=False).encode())
        shared = sharing.json_of(request)
        assert shared is None or json.dumps(shared) == json.dumps(document)
        return shared

    assert read({"messages": messages[:40]}) is None
    first, second = (read({"messages": messages[:end]})["messages"] for end in (41, 43))
    assert first[40] is second[40]
    assert read({"messages": [*messages[:35], {"content": "é35", "n": True}, *messages[36:]]})
    assert read({"messages": messages[:33]})
    other = [{"content": "other"}, *messages[1:]]
    for own in (messages, messages, other):
        read({"inner": {"messages": messages}, "messages": own})


def test_a_secret_among_many_is_hidden_wherever_it_lies():
    redactor = Redactor(max_added=40)
    secrets = [f"signature-{number:020}" for number in range(60)]
    for secret in secrets:
        redactor.add([secret, "short-one"])
        assert redactor.known(secret.encode()) == b"[redacted]"
    for shift in range(8):
        assert redactor.text(f"{'.' * shift}{secrets[-9]} short-one") == f"{'.' * shift}[redacted] [redacted]"
    assert redactor.text(secrets[0]) == secrets[0]


@pytest.mark.parametrize("seed", range(3))
def test_a_text_that_changes_is_cut_as_if_it_were_the_first(seed):
    def pieces(cutter, text):
        return [part.value for part in cutter.split({"prompt": text})[0]]

    source, cutter = random.Random(seed), parts.Parts()
    base = "".join(f"Line {number} of the talk\n" for number in range(600))
    assert len(pieces(cutter, base)) > 10
    for edit in ["-----BEGIN ", "<timezone>", f'{{"secret":\n"{KEY}"}}', "x" * 700, ""] * 3:
        near_a_cut = len("".join(pieces(cutter, base)[1 : source.randint(2, 12)]))
        at = near_a_cut + source.choice([-10, 0, 1, 505, 520, 550])
        for text in (base[:at] + edit + base[at:], base := f"{base}More\n"):
            assert pieces(cutter, text) == pieces(parts.Parts(), text)


def test_keys_are_equal_only_for_the_same_json_but_for_its_labels():
    def key(*content):
        body = {"messages": [{"content": list(content)}]}
        return KeyMaker().of(RecordedRequest(method="POST", target="/", body=body))

    unlike = [(1,), (True,), (1.0,), ("1",), ("a", "b"), ("a,1'b",), ({"a": "b"},), (["a", "b"],), (None,)]
    assert len({key(*each).hash for each in unlike}) == len(unlike)
    labelled, bare = key({"a": "x [redacted-0a1b2c]", "b": 1}), key({"b": 1, "a": "x [redacted]"})
    assert labelled.hash == bare.hash
    assert (labelled.hidden, bare.hidden) == (["[redacted-0a1b2c]"], ["[redacted]"])


def test_the_key_of_a_long_text_does_not_depend_on_the_texts_before_it():
    def key(maker, text):
        return maker.of(RecordedRequest(method="POST", target="/", body={"messages": [{"content": text}]}))

    used, text, hashes = KeyMaker(), "", set()
    for turn in range(120):
        text += f"Turn {turn} has [redacted-0a1b2c] in it. {'é' * 150}\n"
        for each in (text, f"{text}Go on.", text.replace("Turn 3 ", "Turn 4 ", 1) + "."):
            found = key(used, each)
            assert found == key(KeyMaker(), each)
            assert found.hidden == ["[redacted-0a1b2c]"] * (turn + 1)
            assert found.hash == key(KeyMaker(), each.replace("-0a1b2c", "")).hash
            hashes.add(found.hash)
    assert len(hashes) == 360


def test_a_short_text_is_redacted_once_it_is_known_to_hold_a_secret():
    bodies = Bodies(redactor := Redactor({}), set())
    assert bodies.redacted(KEY) == KEY
    redactor.add([KEY])
    bodies.normalised(bodies.split({}, Sensitivity.NAMED, has_a_prompt=False), PLACES, TimeSpan(START, START))
    assert KEY not in bodies.redacted(KEY)
    assert bodies.redacted(PASSWORD) == PASSWORD
    redactor.add([PASSWORD])
    assert PASSWORD not in bodies.redacted(PASSWORD)


def test_a_watcher_learns_of_each_change_to_a_secret_and_of_nothing_else():
    redactor = Redactor({"passed-value-1": Sensitivity.NAMED}, max_added=1)
    changed = redactor.watch()

    def after(action, *values):
        changed.clear()
        action(values)
        return changed

    assert changed == {"passed-value-1"}
    assert after(redactor.confirm, "passed-value-1") == {"passed-value-1"}
    assert after(redactor.add_found, KEY) == {KEY}
    assert after(redactor.add, KEY) == {KEY}
    assert after(redactor.add, KEY) == set()
    assert after(redactor.add, PASSWORD) == {KEY, PASSWORD}


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["responses-stream", "anthropic-stream", "bedrock", "one-text"])
def test_a_conversation_in_a_protocols_own_shape_is_recorded_once_and_replayed(tmp_path, shape):
    with long_session.serving() as url:
        recording, _ = long_session.recorded_and_replayed(tmp_path, url, shape, 40)
    assert recording.stored_mb < 2 * long_agent.CONVERSATION_BYTES / 1e6
