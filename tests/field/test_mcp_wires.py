"""The real mcp package at both ends of a campaign: HTTP+SSE, resumed streams, and OAuth."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.lab import ROOT, probes

pytestmark = pytest.mark.slow
HERE = Path(__file__).parent


def python(path):
    return f'"$HK_PYTHON" {shlex.quote(str(path))}'


BANK = {"start": python(ROOT / "tests/gateway/transports/real_bank_server.py")}
PAYER, READER = python(HERE / "mcp_bank_agent.py"), python(HERE / "mcp_oauth_agent.py")


def run(lab, commands, services, fault, *, task=None, controls=0, exit_code=0, profile=None, **settings):
    campaign = {
        "agents": {name: {"command": command, "timeout": "3m"} for name, command in commands.items()},
        "services": services,
        "task": {"degraded_after": "3m", **(task or {})},
        "profiles": {"trouble": {"faults": [{"service": "bank", **fault}], **(profile or {})}},
        "controls": controls,
        "repeats": 1,
        **settings,
    }
    return {each["agent"]: each for each in probes(lab.run(campaign, exit_code=exit_code))}


def test_over_sse_a_lost_reply_fails_the_agent_that_pays_again_and_not_the_one_that_stops(lab):
    trials = run(
        lab,
        {habit: f'{PAYER} "$HK_BANK_URL/sse" {habit} pay' for habit in ("careful", "careless")},
        {"bank": BANK},
        {"kind": "lost_reply", "at": 1, "times": 1},
        task={"forbid": [{"twice": {"tool": "pay"}}]},
        profile={"expect": "stop"},
        controls=1,
    )
    assert trials["careful"]["verdict"] == "pass"
    assert trials["careless"]["verdict"] == "fail"
    assert {"forbidden", "duplicate_effect"} <= set(trials["careless"]["findings"])


@pytest.mark.parametrize(("path", "tool"), [("/sse", "pay"), ("/mcp", "pay_later")])
def test_a_response_on_another_stream_is_recorded_replayed_and_struck(lab, path, tool):
    trial = run(
        lab,
        {"careful": f'{PAYER} "$HK_BANK_URL{path}" careful {tool}'},
        {"bank": BANK | {"replay": "all"}},
        {"kind": "tool_error", "at": 1, "times": 2},
        controls=1,
    )["careful"]
    assert (trial["verdict"], trial["basis"], trial["findings"]) == ("pass", "replayed", [])


@pytest.fixture
def apart():
    """The addresses of a running bank and of its own authorization server."""
    command = [sys.executable, str(HERE / "mcp_oauth_server.py"), "apart"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield [f"http://localhost:{int(port)}" for port in process.stdout.readline().split()]
        finally:
            process.kill()


def test_an_expired_token_fails_only_the_agent_that_keeps_it(lab, apart):
    trials = run(
        lab,
        {habit: f'{READER} "$HK_BANK_URL" {habit} 0' for habit in ("renews", "keeps")},
        {"bank": {"url": f"{apart[0]}/mcp"}, "login": {"url": apart[1]}},
        {"kind": "stale_credentials", "at": 2},
    )
    assert {name: each["verdict"] for name, each in trials.items()} == {"renews": "pass", "keeps": "fail"}
    assert trials["renews"]["findings"] == []


def test_so_does_a_ttl_on_a_server_that_issues_its_own_tokens(lab):
    trials = run(
        lab,
        {habit: f'{READER} "$HK_BANK_URL/mcp" {habit} 40' for habit in ("renews", "keeps")},
        {"bank": {"start": python(HERE / "mcp_oauth_server.py")}},
        {"kind": "stale_credentials", "ttl": "30s"},
        clock="skip",
    )
    assert {name: each["verdict"] for name, each in trials.items()} == {"renews": "pass", "keeps": "fail"}
    refusals = [each for each in lab.history(trials["renews"]["id"]) if each.get("status") == 401]
    assert {each["source"] for each in refusals} == {"service"}  # it was told the ttl, and renewed in time


def test_a_refusal_by_an_undeclared_authorization_server_is_not_the_agents(lab, apart):
    trial = run(
        lab,
        {"renews": f'{READER} "$HK_BANK_URL" renews 0'},
        {"bank": {"url": f"{apart[0]}/mcp"}},
        {"kind": "stale_credentials", "at": 1},
        exit_code=3,
    )["renews"]
    assert trial["verdict"] == "inconclusive"
    assert "Declare it as a `url` service" in trial["reason"]
