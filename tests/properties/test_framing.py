"""However bytes are cut into chunks, the same messages come out."""

import json
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from hardknock_chaos.protocols.lines import LineSplitter
from hardknock_chaos.protocols.sse import EventSplitter, data_of

CUTS = st.lists(st.integers(0, 10_000), max_size=30)
LINE = st.binary(min_size=1, max_size=12).map(lambda data: data.replace(b"\n", b"n").replace(b"\r", b"r"))
JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=4), inner, max_size=2),
    max_leaves=4,
)
NOISE = st.lists(st.sampled_from([b"\r", b"\n", b"data: ", b"[DONE]", b"{}", b":", b"\xff"])).map(b"".join)


def cut(data, cuts):
    places = sorted({0, len(data), *(each % (len(data) + 1) for each in cuts)})
    return [data[start:end] for start, end in pairwise(places)]


@given(
    st.lists(st.lists(LINE, min_size=1, max_size=3), max_size=4),
    st.sampled_from([b"\n", b"\r\n", b"\r"]),
    CUTS,
)
def test_events_come_out_whole(messages, newline, cuts):
    events = [b"".join(b"data: " + line + newline for line in lines) + newline for lines in messages]
    splitter = EventSplitter()
    found = [event for piece in cut(b"".join(events), cuts) for event in splitter.feed(piece)]
    assert (found, splitter.rest()) == (events, b"")
    assert list(map(data_of, found)) == list(map(b"\n".join, messages))


@given(NOISE, CUTS)
def test_no_byte_of_any_stream_is_lost(stream, cuts):
    splitter = EventSplitter()
    found = [event for piece in cut(stream, cuts) for event in splitter.feed(piece)]
    assert b"".join(found) + splitter.rest() == stream


@given(st.lists(JSON, max_size=4), st.sampled_from(["\n", "\r\n"]), st.booleans(), CUTS)
def test_json_rpc_messages_come_out_whole(results, newline, is_ended, cuts):
    messages = [{"jsonrpc": "2.0", "id": index, "result": each} for index, each in enumerate(results)]
    text = "".join(json.dumps(each, ensure_ascii=False) + newline for each in messages)
    pieces, splitter = cut((text if is_ended else text.rstrip()).encode(), cuts), LineSplitter()
    assert [json.loads(line) for piece in (*pieces, b"") for line in splitter.feed(piece)] == messages
