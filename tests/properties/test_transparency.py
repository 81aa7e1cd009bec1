"""With no fault, the service and the gateway before it look the same to a client."""

import gzip
import json
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import pytest
import trio
from hypothesis import given, settings
from hypothesis import strategies as st

from hardknock_chaos.common.loopback import LOOPBACK
from hardknock_chaos.gateway.backends.links import hide_port
from hardknock_chaos.gateway.backends.meter import Meter
from hardknock_chaos.gateway.backends.stand_ins import StandIns
from hardknock_chaos.history import Noted
from hardknock_chaos.protocols import aws_events, sse
from tests.properties.test_framing import CUTS, JSON, NOISE, cut
from tests.support.wire import STREAM_HEAD, Closed, Peer, answering, chunk, ok, open_wire

SECRET = "\xa7ecret-of-the-service"
EVENTS = st.lists(st.text("aé€😀", max_size=3), max_size=4).map(
    lambda texts: "".join(
        f'data: {{"choices":[{{"delta":{{"content":"{each}"}}}}]}}\n\n' for each in texts
    ).encode()
)
BODY = st.binary(max_size=200) | NOISE | EVENTS | JSON.map(lambda value: json.dumps(value, indent=1).encode())
FIELDS = st.lists(
    st.tuples(
        st.sampled_from(["X-Mixed-Case", "authorization", "Set-Cookie", "etag", "Retry-After"]),
        st.text('az09=;,"é', min_size=1),
    ),
    max_size=4,
)
# Each is scheduled, and leaves the reply alone.
IDLE_FAULTS = [
    (),
    ({"kind": "cut_stream", "match": {"path": "/never"}},),
    ({"kind": "latency", "delay": "1ms"},),
]


def lines(fields):
    return "".join(f"{name}: {value}\r\n" for name, value in fields).encode("latin-1")


@dataclass
class Reply:
    status: str
    kind: str
    fields: list
    body: bytes
    framing: str
    chunk_cuts: list
    write_cuts: list
    trailers: list
    is_broken: bool

    def writes(self):
        """The head, and then the body in the writes that the service makes of it."""
        fields, body = [("Content-Type", self.kind), *self.fields], self.body
        if self.framing == "chunked":
            fields.append(("transfer-encoding", "chunked"))
            body = b"".join(map(chunk, cut(body, self.chunk_cuts))) + b"0\r\n%b\r\n" % lines(self.trailers)
        else:
            fields.insert(1, ("Content-Length", len(body)))
        writes = cut(body, self.write_cuts)
        return [
            b"HTTP/1.1 %b\r\n%b\r\n" % (self.status.encode(), lines(fields)),
            *writes[: -self.is_broken or None],
        ]


REPLIES = st.builds(
    Reply,
    status=st.sampled_from(["200 OK", "200 Fine", "201 ", "302 Found", "401 No", "429 Slow down", "529 X"]),
    kind=st.sampled_from(
        ["application/json", "text/event-stream", "application/octet-stream", aws_events.CONTENT_TYPE]
    ),
    fields=FIELDS,
    body=BODY,
    framing=st.sampled_from(["chunked", "chunked", "length"]),
    chunk_cuts=CUTS,
    write_cuts=CUTS.map(lambda cuts: cuts[:6]),
    trailers=FIELDS,
    is_broken=st.sampled_from([False, False, False, True]),
)


def compressed(reply):
    reply.body, reply.fields = (
        gzip.compress(reply.body, mtime=0),
        [*reply.fields, ("Content-Encoding", "gzip")],
    )
    return reply


def decoded(raw):
    """The head, the chunks and the trailers in as much of a reply as has come."""
    head, _, body = raw.partition(b"\r\n\r\n")
    if b"transfer-encoding: chunked" not in head:
        return head, [body], b""
    chunks = []
    while b"\r\n" in body:
        line, _, body = body.partition(b"\r\n")
        if not (size := int(line, 16)):
            return head, chunks, body if body.endswith(b"\r\n\r\n") or body == b"\r\n" else b""
        chunks += [(size, body[:size])] * bool(body)
        body = body[size + 2 :]
    return head, chunks, b""


def with_every_stage(recorder):
    """The stages of a service that the harness starts, with a stand-in for its key."""
    return {
        "meter": Meter("api", recorder.add),
        "stand_ins": StandIns("api", SECRET, recorder, None),
        "links": partial(hide_port, 99999),
    }


@settings(max_examples=60)
@given(
    protocol=st.sampled_from([None, "openai", "anthropic", "gemini", "bedrock", "mcp"]),
    method=st.sampled_from(["POST", "GET", "PUT", "DELETE"]),
    target=st.sampled_from(["/", "/v1/chat/completions", "/v1/messages", "/a%20b//c?x=1&x=%2F&key="]),
    asked=st.tuples(BODY, FIELDS.map(dict)),
    reply=REPLIES | REPLIES.map(compressed),
    faults=st.sampled_from(IDLE_FAULTS),
)
def test_a_client_sees_the_same_with_and_without_the_gateway(protocol, method, target, asked, reply, faults):
    writes, turn = reply.writes(), trio.Semaphore(0)

    async def service(request, peer):
        for data in writes:
            await turn.acquire()
            await peer.send(data)
        await peer.close()

    async def look(port, due):
        """What has come after each write. The next write waits for it, so nothing may be held back."""
        seen, raw = [], b""
        async with await trio.open_tcp_stream(LOOPBACK, port) as stream:
            await Peer(stream).ask(method, target, *asked)
            for expected in due:
                turn.release()
                while not expected(raw):
                    raw += await stream.receive_some() or pytest.fail(f"closed after {raw}")
                seen.append(decoded(raw))
            if reply.is_broken and len(writes) < len(Reply(**{**vars(reply), "is_broken": False}).writes()):
                assert decoded(raw + await Peer(stream).until_closed()) == seen[-1]
        return seen

    async def compare():
        async with open_wire(*faults, service=service, protocol=protocol) as wire:
            sent = [b"".join(writes[: count + 1]) for count in range(len(writes))]
            direct = await look(wire.service_port, [lambda raw, each=each: raw == each for each in sent])
            with trio.fail_after(20):
                await look(wire.port, [lambda raw, each=each: decoded(raw) == each for each in direct])
            return wire.received

    first, second = trio.run(compare)
    assert (second.first_line, second.body) == (first.first_line, first.body)
    assert {**second.headers, "host": "", "content-length": ""} == {
        **first.headers,
        "host": "",
        "content-length": "",
        "accept-encoding": "identity",
    }


async def chunks_of(wire):
    agent = await wire.connect()
    await agent.ask("POST", "/v1/chat/completions", {"model": "m", "stream": True})
    await agent.head()
    chunks = []
    with suppress(Closed):
        while piece := await agent.chunk():
            chunks.append(piece)
    return chunks


STREAM = (
    'data: {"choices":[{"delta":{"content":"café"},"finish_reason":"stop"}]}\n\ndata: [DONE]\n\n'.encode()
)
HALVES = cut(STREAM, [STREAM.index(b"\xa9")])


async def test_a_split_character_stays_split_through_every_stage_and_is_still_read():
    service = answering(STREAM_HEAD + b"".join(map(chunk, [*HALVES, b""])))
    async with open_wire(service=service, protocol="openai", stages=with_every_stage) as wire:
        assert await chunks_of(wire) == HALVES
        [exchange] = await wire.exchanges()
        assert (exchange.ok, exchange.reply.events) == (True, 2)
        assert [each.code for each in wire.history.of(Noted)] == ["split_character"]


@settings(max_examples=25)
@given(st.lists(st.sampled_from([SECRET, SECRET[:5], "local", "127.", "x"]), max_size=5).map("".join), CUTS)
def test_masking_a_secret_leaves_the_chunks_as_they_were(text, cuts):
    service = answering(STREAM_HEAD + b"".join(map(chunk, [*cut(text.encode(), cuts), b""])))

    async def ask():
        async with open_wire(service=service, stages=with_every_stage) as wire:
            return await chunks_of(wire)

    assert trio.run(ask) == cut(text.encode().replace(SECRET.encode(), b"*" * len(SECRET.encode())), cuts)


async def test_a_chunk_of_many_reads_stays_one_chunk():
    event = sse.frame({"text": "x" * 500_000})
    service = answering(STREAM_HEAD + chunk(event) + chunk(b""))
    async with open_wire(service=service, stages=with_every_stage) as wire:
        assert await chunks_of(wire) == [event]


@pytest.mark.parametrize("is_packed", [False, True])
async def test_a_fault_counts_whole_events_however_they_come(is_packed):
    body = b"data: 1\n\ndata: 2\n\ndata: 3\n\n"
    headers = {"content-type": "text/event-stream", **({"content-encoding": "gzip"} if is_packed else {})}
    service = answering(ok(gzip.compress(body) if is_packed else body, headers))
    async with open_wire({"kind": "cut_stream", "how": "clean", "after_events": 2}, service=service) as wire:
        assert await chunks_of(wire) == [b"data: 1\n\n", b"data: 2\n\n"]


async def test_a_secret_is_masked_in_the_reason_the_trailers_and_a_compressed_body():
    secret = SECRET.encode()
    replies = (
        b"HTTP/1.1 401 %b\r\ntransfer-encoding: chunked\r\n\r\n0\r\nx-key: %b\r\n\r\n" % (secret, secret),
        ok(gzip.compress(secret), {"content-encoding": "gzip"}),
    )
    async with open_wire(service=answering(*replies), stages=with_every_stage) as wire:
        agent, masked = await wire.connect(), b"*" * len(secret)
        await agent.ask()
        assert (await agent.head()).first_line == f"HTTP/1.1 401 {masked.decode()}"
        assert await agent.until(b"\r\n\r\n") == b"0\r\nx-key: %b\r\n\r\n" % masked
        assert (await agent.request()).body == masked


async def test_headers_that_belong_to_one_connection_go_no_further():
    hop = {"connection": "keep-alive, X-Hop", "x-hop": "1", "x-end": "2"}
    async with open_wire(service=answering(ok(headers=hop))) as wire:
        for message in (await wire.request(headers=hop), *wire.received):
            assert message.headers.keys() & hop.keys() == {"x-end"}
