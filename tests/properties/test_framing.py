"""However bytes are cut into chunks, the same messages come out, and the gateway passes them on unchanged."""

import json
from itertools import pairwise

import trio
from hypothesis import given, settings
from hypothesis import strategies as st

from hardknock_chaos.protocols.lines import LineSplitter
from hardknock_chaos.protocols.sse import EventSplitter, data_of
from tests.support.wire import chunk, open_wire

CUTS = st.lists(st.integers(0, 10_000), max_size=30)
LINE = st.binary(min_size=1, max_size=12).map(lambda data: data.replace(b"\n", b"n").replace(b"\r", b"r"))
JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=4), inner, max_size=2),
    max_leaves=4,
)
NOISE = st.lists(st.sampled_from([b"\r", b"\n", b"data: ", b"[DONE]", b"{}", b":", b"\xff"])).map(b"".join)
BODY = st.binary(max_size=200) | NOISE | JSON.map(lambda value: json.dumps(value, indent=1).encode())
HEADERS = st.dictionaries(
    st.sampled_from(["X-Mixed-Case", "authorization", "cookie", "etag"]), st.text('az09=;,"é', min_size=1)
)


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


@settings(max_examples=80)
@given(
    protocol=st.sampled_from([None, "openai", "anthropic", "gemini", "bedrock", "mcp"]),
    method=st.sampled_from(["POST", "GET", "PUT", "DELETE"]),
    target=st.sampled_from(["/", "/v1/chat/completions", "/v1/messages", "/a%20b//c?x=1&x=%2F&key="]),
    status=st.sampled_from([200, 201, 302, 401, 429, 503]),
    kind=st.sampled_from(["application/json", "text/event-stream", "application/octet-stream"]),
    bodies=st.tuples(BODY, BODY),
    headers=HEADERS,
    is_chunked=st.booleans(),
    cuts=CUTS,
)
def test_with_no_fault_the_gateway_changes_nothing(
    protocol, method, target, status, kind, bodies, headers, is_chunked, cuts
):
    asked, answered = bodies
    lines = [f"{name}: {value}\r\n".encode("latin-1") for name, value in headers.items()]
    framing = b"transfer-encoding: chunked" if is_chunked else b"content-length: %d" % len(answered)
    head = b"HTTP/1.1 %d X\r\ncontent-type: %b\r\n%b%b\r\n\r\n" % (
        status,
        kind.encode(),
        b"".join(lines),
        framing,
    )
    body = b"".join(map(chunk, [*cut(answered, cuts), b""])) if is_chunked else answered

    async def service(request, peer):
        for piece in cut(head + body, cuts):
            await peer.send(piece)

    async def exchange():
        async with open_wire(service=service, protocol=protocol) as wire:
            return await wire.request(method, target, asked, headers), wire.received

    reply, (request,) = trio.run(exchange)
    assert (request.first_line, request.body) == (f"{method} {target} HTTP/1.1", asked)
    assert (reply.status, reply.headers["content-type"], reply.body) == (status, kind, answered)
    assert all(line in request.raw_head and line in reply.raw_head for line in lines)
