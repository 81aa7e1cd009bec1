"""The parsers of what agents and services send."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import get_args

import trio
import trio.testing

from benchmarks.fuzzing.damage import chunks, damaged, mangled
from hardknock_chaos.faults.base import FaultContext
from hardknock_chaos.faults.corrupt import Corrupt
from hardknock_chaos.faults.effects import Reshape
from hardknock_chaos.faults.stop_early import StopEarly
from hardknock_chaos.gateway.injection.reshaping import reshaped
from hardknock_chaos.gateway.net.http_reader import BadMessage, HttpReader
from hardknock_chaos.gateway.net.transfer import HungUp
from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import ErrorSpec, ReplyInfo
from hardknock_chaos.protocols.lines import LineSplitter
from hardknock_chaos.protocols.messages import Request, json_object, parse_json
from hardknock_chaos.protocols.models.base import ModelDialect, Turn
from hardknock_chaos.protocols.models.parts import StopReason
from hardknock_chaos.protocols.models.script import Branch, Player, Refusal
from hardknock_chaos.protocols.recognise import recognise
from hardknock_chaos.recordings.matching import Normaliser
from hardknock_chaos.recordings.places import Places
from hardknock_chaos.recordings.replies import Scrubber, pieces_for
from hardknock_chaos.recordings.times import TimeSpan
from hardknock_chaos.redaction.redactor import Redactor

_TOOL = {"name": "search"}
_TALK = [
    {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
    {"role": "assistant", "content": "Hi"},
]
_MODEL = {"model": "m", "stream": True, "max_tokens": 9, "stream_options": {"include_usage": True}}
_FUNCTION = {"type": "function", "function": _TOOL}
_REQUESTS = {
    "/v1/chat/completions": _MODEL | {"messages": _TALK, "tools": [_FUNCTION], "tool_choice": _FUNCTION},
    "/v1/responses": _MODEL
    | {"input": _TALK, "tools": [{"type": "function", **_TOOL}], "tool_choice": _TOOL},
    "/v1/messages": _MODEL | {"messages": _TALK, "tools": [_TOOL], "tool_choice": _TOOL},
    "/v1beta/models/m:streamGenerateContent?alt=sse": {
        "contents": [{"role": "user", "parts": [{"text": "Hi"}]}, {"role": "model", "parts": []}],
        "tools": [{"functionDeclarations": [_TOOL]}],
        "toolConfig": {"functionCallingConfig": {"allowedFunctionNames": ["search"]}},
    },
    "/mcp": {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": _TOOL | {"_meta": {"a": 1}}},
    "/mcp?list": {"jsonrpc": "2.0", "id": 1, "method": "tools/list"},
}
_MCP_RESULT = {"tools": [_TOOL | {"annotations": {"readOnlyHint": True}}], "isError": True, "content": _TALK}
_MESSAGES = (
    b"POST /a?b HTTP/1.1\r\nhost: x\r\ncontent-length: 2\r\nconnection: upgrade\r\nupgrade: h2c\r\n\r\nhi",
    b"PUT / HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\na: b\r\n\r\n",
    b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nhi",
    b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2;x\r\nhi\r\n0\r\n\r\n",
)
_ASKING_FOR_A_CALL: dict[str, dict[str, object]] = {
    **{path: _REQUESTS[path] for path in ("/v1/chat/completions", "/v1/responses", "/v1/messages")},
    **{
        f"/v1beta/models/m:{action}": {"tools": {"functionDeclarations": {"name": "search"}}}
        for action in ("generateContent", "streamGenerateContent?alt=sse")
    },
    **{
        f"/model/m/{action}": {"messages": [], "toolConfig": {"tools": [{"toolSpec": {"name": "search"}}]}}
        for action in ("converse", "converse-stream")
    },
}
_RESHAPING = [
    *(StopEarly(reason=each) for each in get_args(StopReason)),
    *(Corrupt(how=each) for each in ("duplicate_call", "bad_arguments", "unknown_tool")),
    Corrupt(how="oversize", size=2000),
]


def events(random: Random, folder: Path) -> None:
    stream, splitter = damaged(random, b"event: a\r\ndata: 1\r\n\r\n: hi\n\ndata: 2\r\r"), sse.EventSplitter()
    found = [event for chunk in chunks(random, stream) for event in splitter.feed(chunk)]
    assert b"".join(found) + splitter.rest() == stream
    assert all(sse.data_of(sse.with_data(event, b"new")) == b"new" for event in found), stream


def lines(random: Random, folder: Path) -> None:
    stream, splitter = damaged(random, b'{"id":1}\n{"id":2}\r\n\n') + b"end", LineSplitter()
    found = [line for chunk in (*chunks(random, stream), b"") for line in splitter.feed(chunk)]
    assert found == stream.split(b"\n")


def http_reader(random: Random, folder: Path) -> None:
    message = random.choice(_MESSAGES)
    pieces = chunks(random, damaged(random, message * 2))

    async def send_a_piece() -> None:
        stream.put_data(pieces.pop(0)) if pieces else stream.put_eof()

    async def read() -> None:
        reader = HttpReader(stream, of_requests=not message.startswith(b"HTTP"))
        with suppress(BadMessage, HungUp):
            while head := await reader.head():
                size = 0
                while piece := await reader.piece():
                    size += len(piece)
                assert size in (0, head.length) or head.length is None

    stream = trio.testing.MemoryReceiveStream(send_a_piece)
    trio.run(read)


def _call(target: str, body: bytes, sound: Request) -> Call:
    request, dialect = Request("POST", target, sound.headers, body), recognise(sound, None)
    return Call(1, request, dialect, dialect.describe(request), 1, 1)


def _sound_request(random: Random) -> Request:
    target = random.choice(list(_REQUESTS))
    headers = (("anthropic-version", "2023-06-01"),) if target == "/v1/messages" else ()
    return Request("POST", target, headers, json.dumps(_REQUESTS[target]).encode())


def dialect_requests(random: Random, folder: Path) -> None:
    sound = _sound_request(random)
    call = _call(sound.target, mangled(random, sound.json), sound)
    request, dialect = call.request, call.dialect
    recognise(request, None).digest(request)
    dialect.without_tools(request, lambda name: True)
    assert parse_json(dialect.error(request, ErrorSpec(429, "rate")).body)
    if isinstance(dialect, ModelDialect):
        assert dialect.play(request, [Turn(call="search")]).status == 200
        with suppress(Refusal):
            Player([Turn(call="search"), Branch("a", [Turn("b")])]).move(request, dialect, lambda: None)
    assert Normaliser("", "", Redactor()).normalise(call, Places({}), TimeSpan(0, 1))[0].key


def dialect_replies(random: Random, folder: Path) -> None:
    request = _sound_request(random)
    call = _call(request.target, request.body, request)
    documents = [parse_json(call.dialect.error(request, ErrorSpec(429, "quota")).body)]
    if isinstance(call.dialect, ModelDialect):
        script = [random.choice((Turn(call="search"), Turn(say="Hi there")))]
        whole = Request("POST", request.path.replace("streamG", "g"), body=b'{"tools": [{"name": "search"}]}')
        documents.append(parse_json(call.dialect.play(whole, script).body))
        played = sse.EventSplitter().feed(call.dialect.play(request, script).body)
        documents += [parse_json(sse.data_of(event) or b"") for event in played]
    else:
        documents.append({"jsonrpc": "2.0", "id": 1, "result": _MCP_RESULT})
    body, reading = mangled(random, random.choice(documents)), ReplyInfo()
    call.dialect.read_body(request, (), body, reading)
    counts = (reading.input_tokens, reading.cached_input_tokens, reading.output_tokens)
    assert all(0 <= (count or 0) < 2**63 for count in counts), "a count that SQLite cannot hold"
    assert all(isinstance(text, str | None) for text in (reading.error, reading.model, *reading.tool_calls))
    scrubber = Scrubber(call, Places({}), Redactor())
    event = b"data: %b\n\n" % body
    for reply in (scrubber.whole(200, (), body), scrubber.stream(200, (), [event], stays_open=False)):
        assert pieces_for(reply, request, Places({}))


def reshaped_replies(random: Random, folder: Path) -> None:
    """A fault in what a model says must take any reply that a service may send."""
    target, request = random.choice(list(_ASKING_FOR_A_CALL.items()))
    sound = Request("POST", target, (("anthropic-version", "1"),) * target.endswith("messages"))
    call = _call(
        target,
        body := json.dumps(request | {"stream": random.random() < 0.5}).encode(),
        replace(sound, body=body),
    )
    assert isinstance(call.dialect, ModelDialect)
    played = call.dialect.play(
        call.request, [random.choice((Turn(call="search"), Turn(say="Hi there")))]
    ).body
    documents = [json_object((), sse.data_of(event) or b"") for event in sse.EventSplitter().feed(played)]
    documents = documents or [json_object((), played)]
    for index in random.sample(range(len(documents)), min(2, len(documents))):
        documents[index] = json_object((), mangled(random, documents[index]))
    effect = random.choice(_RESHAPING).strike(call, FaultContext(0, 0, {}))
    assert isinstance(effect, Reshape)
    if events := reshaped(call.dialect, effect, list(map(sse.frame, documents))):
        assert all(events)


TARGETS = (events, lines, http_reader, dialect_requests, dialect_replies, reshaped_replies)
