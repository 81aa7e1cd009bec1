"""An oversized reply says what it said, and stays large for an agent that parses and strips it."""

import json
import re

import pytest

from hardknock_chaos.history import Fired
from tests.support.wire import answering, ok, open_wire

OVERSIZE = {"kind": "corrupt", "how": "oversize", "size": "4KB"}
REST = ("/", {"a": 1})
TOOL = ("/", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "read"}})
CHAT = ("/v1/chat/completions", {"model": "m", "messages": []})
MORE = {"additional_log": "PROSE"}


def result(*texts, **more):
    content = [{"type": "text", "text": each} for each in texts]
    return {"jsonrpc": "2.0", "id": 1, "result": {"content": content, **more}}


def said(text, **more):
    return {"choices": [{"index": 0, "message": {"content": text, **more}, "finish_reason": "stop"}]}


@pytest.mark.parametrize(
    ("asked", "answer", "expected"),
    [
        (REST, {"b": [2]}, {"b": [2], **MORE}),
        (REST, [{"b": 1}, {"b": 2}], [{"b": 1}, {"b": 2, **MORE}]),
        (TOOL, result("42"), result("42\n\nPROSE\n\n42")),
        (TOOL, result(), result("PROSE")),
        (TOOL, result("{}"), result(json.dumps(MORE))),
        (TOOL, result('[{"b": 1}]'), result(json.dumps([{"b": 1, **MORE}]))),
        (TOOL, result("f() {}"), result("f() {}\n\nPROSE\n\nf() {}")),
        (
            TOOL,
            result("a", structuredContent={"result": "a", "lines": 1}),
            result("a\n\nPROSE\n\na", structuredContent={"result": "a\n\nPROSE\n\na", "lines": 1}),
        ),
        (CHAT, said("Hi"), said("Hi\n\nPROSE")),
        (CHAT, said('{"b": 1}'), said(json.dumps({"b": 1, **MORE}))),
    ],
)
async def test_a_reply_gains_prose_and_is_a_success(asked, answer, expected):
    async with open_wire(OVERSIZE, service=answering(ok(answer))) as wire:
        body = (await wire.request("POST", *asked)).body.decode()
        assert json.loads(re.sub(r"Entry 1(?:[\w.]| (?! )){4089}", "PROSE", body)) == expected
        assert (await wire.exchanges())[0].ok


@pytest.mark.parametrize(
    ("asked", "answer"),
    [
        (REST, [1, 2]),
        (CHAT, said(None, tool_calls=[{"id": "a", "function": {"name": "f", "arguments": "{}"}}])),
    ],
)
async def test_a_reply_with_no_place_for_prose_passes_and_the_fault_has_not_fired(asked, answer):
    async with open_wire(OVERSIZE, service=answering(ok(answer))) as wire:
        assert (await wire.request("POST", *asked)).json == answer
        assert not list(wire.history.of(Fired))
