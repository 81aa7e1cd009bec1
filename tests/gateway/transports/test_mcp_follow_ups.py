"""MCP calls whose first reply is not their outcome: resumed streams, tasks, and requests for input."""

from itertools import count

import pytest
from mcp import Client

from hardknock_chaos.campaign.model.rules import Rule
from hardknock_chaos.history import Exited, Fired, History, Reacted, times_done_by
from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.findings import abandoned_step, duplicate_effect
from hardknock_chaos.verdicts.forbidden import Rulebook
from tests.gateway.transports.test_mcp_sse import QUICKLY, armed, calls
from tests.support.wire import Closed, ok, open_wire

PAY_LATER = "pay_later", {"to": "ada"}


def findings(wire):
    case = Case(History([*wire.history.events, Exited(exit_code=0)]))
    return duplicate_effect.find(case), list(abandoned_step.calls(case))


def breaches(wire):
    return list(Rulebook([Rule(twice={"tool": "pay"})]).breaches(wire.history))


def connect(wire):
    return Client(f"http://127.0.0.1:{wire.port}/mcp", mode="legacy")


async def test_a_stream_that_the_server_pauses_is_no_failure_and_no_retry(bank):
    reflexes = armed("hold_stream_and_retry", **QUICKLY, stall_ms=60_000)
    async with open_wire(url=bank, reflexes=reflexes) as wire, connect(wire) as client:
        for _ in range(2):
            assert (await client.call_tool(*PAY_LATER)).content[0].text == "paid"
    assert [(each.call, each.ok, each.reply.interim, each.request.attempt) for each in calls(wire)] == [
        ("the tool pay_later", True, "paused", 1),
        ("the result of the tool pay_later", True, None, 1),
    ] * 2
    assert findings(wire) == (None, [])
    assert not list(wire.history.of(Reacted))


async def test_a_fault_strikes_the_response_on_the_resumed_stream(bank):
    fault = {"kind": "lost_reply", "match": {"tool": "pay_later"}, "at": 2, "times": 1}
    async with open_wire(fault, url=bank) as wire, connect(wire) as client:
        assert (await client.call_tool(*PAY_LATER)).content[0].text == "paid"
    assert [(each.request.method, each.reply.ending) for each in calls(wire)] == [
        ("tools/call", "whole"),
        ("GET", "lost"),
        ("GET", "whole"),
    ]
    assert findings(wire) == (None, [])


async def test_a_client_that_resumes_a_cut_stream_has_recovered_and_called_once(bank):
    fault = {"kind": "cut_stream", "after_events": 0, "times": 1}
    async with open_wire(fault, url=bank) as wire, connect(wire) as client:
        for _ in range(2):
            assert (await client.call_tool("pay", {"to": "ada"})).content[0].text == "paid"
    cut, resumed, second = calls(wire)
    assert (cut.reply.ending, resumed.ok, resumed.request.step) == ("cut", True, cut.request.step)
    assert (times_done_by([cut, resumed]), second.request.attempt) == (1, 1)
    assert findings(wire) == (None, [])


def serving(result_of):
    async def service(request, peer):
        message = {"jsonrpc": "2.0", "id": request.json["id"], "result": result_of(request.json)}
        await peer.send(ok(message))

    return service


async def ask(wire, method, **params):
    """The result, or None if there was none."""
    try:
        reply = await wire.request(
            "POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        )
    except Closed:
        return None
    return reply.json.get("result")


def tasks(read, outcome=None):
    ids = count(1)

    def result_of(message):
        if message["method"] != "tools/call":
            return outcome or {"content": []}
        task = {"taskId": f"task-{next(ids)}", "status": "working"}
        return {"task": task} if read == "tasks/result" else {"resultType": "task", **task}

    return serving(result_of)


@pytest.mark.parametrize("read", ["tasks/result", "tasks/get"])
@pytest.mark.parametrize("then", ["reads again", "calls again", "goes on"])
async def test_the_result_of_a_task_is_a_step_and_only_reading_it_again_recovers(read, then):
    async with open_wire({"kind": "lost_reply", "at": 2, "times": 1}, service=tasks(read)) as wire:
        await ask(wire, "tools/call", name="pay")
        assert await ask(wire, read, taskId="task-1") is None
        if then == "calls again":
            await ask(wire, "tools/call", name="pay")
        if then != "goes on":
            await ask(wire, read, taskId="task-1" if then == "reads again" else "task-2")
        await wire.exchanges()
    duplicate, abandoned = findings(wire)
    assert (bool(duplicate), bool(abandoned)) == (then == "calls again", then == "goes on")
    assert bool(breaches(wire)) == (then == "calls again")


async def test_a_task_that_really_failed_may_be_started_again():
    async with open_wire(service=tasks("tasks/result", {"isError": True})) as wire:
        for task in ("task-1", "task-2"):
            await ask(wire, "tools/call", name="pay")
            await ask(wire, "tasks/result", taskId=task)
        await wire.exchanges()
    assert findings(wire) == (None, [])


@pytest.mark.parametrize(("kind", "paid"), [("rate_limit", 1), ("lost_reply", 2)])
async def test_a_request_for_input_has_no_effect_and_its_state_hides_no_repeat(kind, paid):
    states = count()

    def result_of(message):
        if "inputResponses" in message["params"]:
            return {"resultType": "complete", "content": []}
        return {"resultType": "input_required", "requestState": f"state-{next(states)}"}

    async with open_wire({"kind": kind, "at": 2, "times": 1}, service=serving(result_of)) as wire:
        for _ in range(2):
            state = (await ask(wire, "tools/call", name="pay"))["requestState"]
            await ask(wire, "tools/call", name="pay", requestState=state, inputResponses={"sure": True})
        await wire.exchanges()
    assert len(list(wire.history.of(Fired))) == 1
    assert times_done_by(calls(wire)) == paid
    assert bool(breaches(wire)) == (paid > 1)
    duplicate, abandoned = findings(wire)
    assert (bool(duplicate), abandoned) == (paid > 1, [])
