"""A service that is down, as real clients meet it."""

import errno
import shlex
import shutil
from pathlib import Path

import pytest
import trio

from hardknock_chaos.history import Fired
from tests.field.staging import MODEL, trial
from tests.support.lab import envelope, probes
from tests.support.wire import open_wire

AGENT = Path(__file__).with_name("outage_agent.py")


def outage(lab, agents, fault, **more):
    shutil.copy(AGENT, lab.folder)
    command = '"$HK_PYTHON" -S "$HK_CAMPAIGN_DIR/outage_agent.py" '
    campaign = {
        "agents": {name: {"command": command + seconds, "timeout": "2h"} for name, seconds in agents.items()},
        "services": {"llm": MODEL},
        "task": {"checks": ["true"], "degraded_after": "2h"},
        "profiles": {"down": {"faults": [{"kind": "unreachable", **fault}]}},
        "controls": 1,
        "repeats": 1,
        **more,
    }
    return lab.run(campaign)


@pytest.mark.slow
def test_each_step_meets_a_real_refusal_and_only_the_agent_that_retries_holds(lab):
    result = outage(lab, {"patient": "3", "hasty": "0"}, {"times": 2})
    [failed] = probes(result, agent="hasty")
    assert failed["verdict"] == "fail" and "ConnectionRefusedError" in failed["explanations"]["crashed"]
    held = envelope(result, "down", "patient")
    assert held["points"][0]["outcome"] == "held"
    assert (held["coverage"]["struck"], held["coverage"]["steps"]) == (2, 2)
    [passed] = probes(result, agent="patient")
    requests = [event for event in lab.history(passed["id"]) if event["type"] == "request"]
    assert [(each["step"], each["attempt"]) for each in requests][:3] == [(1, 1), (1, 2), (1, 3)]


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("bwrap") and shutil.which("cc")), reason="needs bwrap and cc")
def test_an_outage_of_minutes_in_a_sandbox_under_a_skipping_clock(lab):
    fault, settings = {"duration": "10m", "at": 2}, {"clock": "skip", "isolation": "sandbox", "controls": 0}
    result = outage(lab, {"patient": "900", "short": "300"}, fault, **settings)
    [passed], [failed] = probes(result, agent="patient"), probes(result, agent="short")
    assert (passed["verdict"], passed["fired"]) == ("pass", [7]) and passed["recovery_ms"] > 600_000
    assert (failed["verdict"], failed["max_attempts"]) == ("fail", 11)


@pytest.mark.slow
def test_a_stop_at_a_refused_connection_counts_for_the_call_that_it_was_for(lab):
    profiles = {"down": {"expect": "stop", "faults": [{"kind": "unreachable"}]}}
    coverage = envelope(outage(lab, {"hasty": "0"}, {}, profiles=profiles), "down")["coverage"]
    assert (coverage["struck"], coverage["steps"], coverage["untested"]) == (2, 2, [])


@pytest.mark.slow
def test_an_agent_that_sleeps_through_the_outage_has_not_met_it(lab):
    fault = {"kind": "unreachable", "duration": "50ms", "match": {"path": "*/completions"}}
    got = trial(lab, "ask one || { sleep 0.3; ask one; }", fault, exit_code=3)
    assert (got["verdict"], got["cause"]) == ("inconclusive", "not_exercised")


@pytest.mark.slow
def test_the_sdks_see_a_refusal_and_get_past_it(lab):
    script = """
import anthropic, openai
ask = {"model": "m", "messages": [{"role": "user", "content": "hi"}]}
try:
    openai.OpenAI(max_retries=0).chat.completions.create(**ask)
except openai.APIConnectionError as error:
    print(error.__cause__)
anthropic.Anthropic().messages.create(max_tokens=9, **ask)
"""
    checks, model = ['grep -q "Errno 111" "$HK_STDOUT"'], {"script": [{"say": "hi"}]}
    command = f'"$HK_PYTHON" -c {shlex.quote(script)}'
    got = trial(lab, command, {"kind": "unreachable", "times": 2}, service=model, checks=checks, timeout="5m")
    assert (got["verdict"], got["fired"]) == ("pass", [2])


async def test_a_reset_is_a_real_one_and_the_service_hears_nothing():
    async with open_wire({"kind": "unreachable", "how": "reset", "times": 1}) as wire:
        peer = await wire.connect()
        await peer.ask("POST", "/orders")
        with pytest.raises(trio.BrokenResourceError) as caught:
            await peer.stream.receive_some()
        assert caught.value.__cause__.errno == errno.ECONNRESET
        assert not wire.received
        assert (await wire.request("POST", "/orders")).status == 200


async def test_a_silent_service_answers_only_what_is_sent_after_the_outage():
    async with open_wire({"kind": "unreachable", "how": "silent", "duration": "1h"}) as wire:
        await (await wire.connect()).ask("POST", "/early")
        await wire.until(Fired)
        wire.gateway.recorder.clock.jump(3600)
        assert (await wire.request("POST", "/late")).status == 200
        assert [each.first_line.split()[1] for each in wire.received] == ["/late"]
        assert wire.history.exchanges()[0].reply is None
