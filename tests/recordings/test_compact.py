import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.files.cassettes import CASSETTE, Cassette, format_cassette
from hardknock_chaos.recordings.compact.events import EventWriter, whole_events
from hardknock_chaos.recordings.compact.series import SeriesReader, SeriesWriter
from hardknock_chaos.recordings.recording import RecordedExchange, RecordedRequest, Reply
from hardknock_chaos.recordings.stored import Recording, stored

LONG = [f"{word} " * 30 for word in ("alpha", "«beta:»", "«:9»", "delta")]
TEXTS = st.lists(st.sampled_from([*LONG, "a", "«", "\n"]), max_size=6).map("".join)
LEAVES = st.sampled_from([1, True, 1.0, 0, False, -0.0, None]) | TEXTS
ITEMS = st.dictionaries(st.sampled_from("ab"), LEAVES | st.lists(LEAVES, max_size=2))
EDITS = st.lists(st.tuples(st.integers(0, 14), st.integers(0, 2), st.lists(ITEMS, max_size=2)), max_size=8)


def message(number, words=20):
    return {"role": "user", "content": " ".join(f"w{number}x{each}" for each in range(words))}


@settings(max_examples=20, deadline=None)
@given(EDITS, st.randoms())
def test_a_series_gives_back_each_value_in_any_order(edits, random):
    items, written = [message(number) | {"n": 1} for number in range(12)], []
    for start, cut, added in edits:
        items[start : start + cut] = added
        items[:1] = [each | {"n": random.choice([1, True, 1.0])} for each in items[:1]]
        written.append(json.dumps({"body": {"items": items, "text": str(items)}}, sort_keys=True))
    writer = SeriesWriter()
    series = SeriesReader(json.loads(json.dumps([writer.add(json.loads(each)) for each in written])))
    for number in random.sample(range(len(written)), len(written)):
        assert json.dumps(series[number], sort_keys=True) == written[number]


@settings(max_examples=20, deadline=None)
@given(
    st.lists(
        st.lists(st.tuples(st.sampled_from(["", "event: a\n"]), TEXTS).map("".join), max_size=4), max_size=4
    )
)
def test_events_come_back_as_they_were(streams):
    writer = EventWriter()
    kept = [writer.add(each) for each in streams]
    assert [whole_events(each, writer.templates) for each in kept] == streams


def marked(messages):
    return [*messages[:-1], messages[-1] | {"cache_control": {"type": "ephemeral"}}]


SHAPES = {
    "appended": lambda n: [message(each) for each in range(n + 1)],
    "a marker that moves": lambda n: marked([message(each) for each in range(n + 1)]),
    "a window": lambda n: [message(-1), *(message(each) for each in range(max(0, n - 20), n + 1))],
    "old results are masked": lambda n: [message(each, 20 if each > n - 5 else 1) for each in range(n + 1)],
    "a first message that changes": lambda n: [message(-n - 1), *(message(each) for each in range(n))],
    "one text": lambda n: [{"content": f"{n} " + "\n".join(message(each)["content"] for each in range(n))}],
    "five agents in turn": lambda n: [message(-1), *(message(each) for each in range(n % 5, n + 1, 5))],
}


def recorded(bodies):
    return stored(
        RecordedExchange(
            request=RecordedRequest(method="POST", target="/", body=body), reply=Reply(status=200)
        )
        for body in bodies
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_a_recording_grows_with_the_new_content(shape):
    bodies = [{"model": "m", "messages": SHAPES[shape](number)} for number in range(70)]
    data = recorded(bodies)
    assert [each.request.body for each in Recording(data)] == bodies
    last = data["exchanges"][-30:]
    assert len(json.dumps(last)) / len(last) < 5 * len(json.dumps(message(89)))


def cassette(data):
    return format_cassette(Cassette({"a": {"t": {"s": data}}}))


def test_one_more_turn_changes_few_lines_of_a_cassette():
    def lines(turns):
        bodies = (
            {"messages": marked([message(each) for each in turns[:end]])} for end in range(1, len(turns) + 1)
        )
        return cassette(recorded(bodies)).decode().splitlines()

    before, after = lines([*range(40)]), lines([*range(20), 99, *range(20, 40)])
    start = next(at for at, pair in enumerate(zip(before, after, strict=False)) if pair[0] != pair[1])
    assert after[start + len(after) - len(before) :] == before[start:]
    assert sum("w99x0" in each for each in after) == 1


def test_a_reply_keeps_the_order_of_its_keys():
    documents = [
        {"big": LONG[0] * 9, "z": 1},
        {"a": 1, "big": LONG[0] * 9, "z": 2},
        {"a": 2, "big": LONG[0] * 9, "z": 2},
    ]
    asked = RecordedRequest(method="GET", target="/")
    data = stored(
        RecordedExchange(request=asked, reply=Reply(status=200, document=each)) for each in documents
    )
    assert json.dumps([each.reply.document for each in Recording(data)]) == json.dumps(documents)
    assert data["exchanges"][2]["reply"]["like"] == 1


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


@pytest.mark.parametrize(
    ("asked", "said", "words"),
    [
        ({"like": 2, "changes": []}, {}, "before the first"),
        ({"like": 1, "changes": [], "body": 1}, {}, "either"),
        ({"like": 1, "changes": [{"at": ["body", "none"], "add": [1]}]}, {}, "does not fit"),
        ({"like": 1, "changes": [{"at": ["body", "list"], "add": "text"}]}, {}, "does not fit"),
        ({"like": 1, "changes": [{"at": ["body", "list"], "cut": 3, "add": []}]}, {}, "does not fit"),
        ({"like": 1, "changes": [{"at": [], "set": 1}]}, {}, "does not fit"),
        ({"like": 1, "changes": [{"at": ["details"], "set": 1}]}, {}, "details"),
        ({"like": 1, "changes": [{"at": ["body", "list"], "set": nested(100)}]}, {}, "nests"),
        ({}, {"stream": ["«7@:»"]}, "no template 7"),
        ({}, {"stream": ["ab", "«:»«:»"]}, "copies more"),
    ],
)
def test_a_damaged_change_is_refused_when_the_cassette_is_read(asked, said, words):
    data = recorded([{"list": [1]}])
    data["exchanges"].append(
        {"request": {"method": "POST", "target": "/"} | asked, "reply": {"status": 200} | said}
    )
    with pytest.raises(UsageError, match=f"damaged: recordings.a.t.s.*{words}"):
        CASSETTE.parse(cassette(data), "c.json")
