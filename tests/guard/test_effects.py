"""What guard makes of a reply to a call under a `twice` rule."""

import json
from contextlib import closing

import pytest

from hardknock_chaos.campaign.model.rules import Rule
from hardknock_chaos.gateway.core.sink import Head, Sink
from hardknock_chaos.gateway.pipeline.admission import Refused
from hardknock_chaos.guard.rules import Enforcer
from hardknock_chaos.history import Requested
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.recognise import MCP
from hardknock_chaos.verdicts.forbidden import Rulebook

PAY = Request("POST", "/mcp").with_json(
    {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "pay"}}
)


@pytest.mark.parametrize("piece_size", [10, 1000])
@pytest.mark.parametrize("is_chunked", [False, True])
async def test_an_error_leaves_the_outcome_unclear_however_its_body_is_cut(piece_size, is_chunked):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "error": {"code": -32603, "message": "Timed out"}}).encode()

    async def backend(call, sink):
        sink.reached()
        await sink.start(Head(200, (), None if is_chunked else len(body)))
        for at in range(0, len(body), piece_size):
            await sink.send(body[at : at + piece_size])
        await sink.finish()

    async def pay(step, resembles):
        requested = Requested(
            request=step,
            service="tools",
            step=step,
            attempt=1,
            method="tools/call",
            tool="pay",
            digest=str(step),
            resembles=resembles,
        )
        await enforcer(requested, backend, Call(step, PAY, MCP, MCP.describe(PAY), step, 1), Sink())

    rules = Rulebook([Rule.model_validate({"twice": {"tool": "pay"}})])
    with closing(Enforcer(rules, lambda text: None)) as enforcer:
        await pay(1, None)
        with pytest.raises(Refused, match="may have had its effect"):
            await pay(2, resembles=1)
