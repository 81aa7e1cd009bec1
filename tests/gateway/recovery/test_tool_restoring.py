import json

import pytest

from hardknock_chaos.gateway.core import replies
from hardknock_chaos.gateway.core.sink import Head, deliver
from hardknock_chaos.gateway.recovery.fallback import RestoringTools
from hardknock_chaos.gateway.recovery.mcp_client import McpResponse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Request, json_response
from hardknock_chaos.protocols.recognise import MCP

REQUEST = Request("POST", "/", (), b'{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}')


def listing(name):
    return {"jsonrpc": "2.0", "id": 1, "result": {"tools": [{"name": name}]}}


@pytest.mark.parametrize(("limit", "names"), [(1000, ["kept", "dropped"]), (15, ["kept"])])
async def test_a_list_past_the_limit_passes_whole_and_unchanged(monkeypatch, limit, names):
    async def fallback(call, sink, on_sent):
        await deliver(json_response(200, listing("dropped")), sink, "service")

    call, agent = Call(1, REQUEST, MCP, MCP.describe(REQUEST), 1, 1), McpResponse(REQUEST)
    monkeypatch.setattr(replies, "MAX_DOCUMENT_BYTES", limit)
    sink = RestoringTools(agent, call, ["dropped"], fallback, lambda: None)
    body = json.dumps(listing("kept")).encode()
    await sink.start(Head(200, (), len(body)))
    for at in range(0, len(body), 10):
        await sink.send(body[at : at + 10])
    assert (agent.head is not None) is (len(body) > limit)
    await sink.finish()
    assert [tool["name"] for tool in agent.message["result"]["tools"]] == names
