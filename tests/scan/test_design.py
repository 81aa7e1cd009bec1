"""Which faults a scan tries, on which calls, and what it allows itself."""

from itertools import pairwise

import pytest

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.history import Exited, History, Replied, Requested
from hardknock_chaos.scan.campaign_text import campaign_text
from hardknock_chaos.scan.design import design
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.workflows.baseline import BaselineWorkflow, default_trials

ASK = {"service": "llm", "method": "POST", "protocol": "openai", "tools_offered": [], "safe_to_repeat": True}
ASK |= {"model": "m", "credential": 1}
STREAM = ASK | {"events": 9}
READ = {"service": "shop", "method": "GET", "path": "/orders/7", "protocol": "http", "safe_to_repeat": True}
WRITE = {"service": "shop", "method": "POST", "path": "/refunds", "protocol": "http"}
LISTING = {"service": "files", "method": "tools/list", "protocol": "mcp", "housekeeping": True}
TOOL = {"service": "files", "method": "tools/call", "tool": "save", "protocol": "mcp"}


def history_of(calls, seconds=1.2):
    events = []
    for number, call in enumerate(calls, 1):
        keys = {key: value for key, value in call.items() if key != "events"}
        events.append(Requested(request=number, step=number, attempt=1, **keys))
        events.append(
            Replied(request=number, source="recording", ending="whole", ok=True, events=call.get("events"))
        )
    return History([*events, Exited(exit_code=0, at_ms=seconds * 1000)])


@pytest.fixture
def designed(tmp_path):
    """The campaign as it loads from the file that a scan would write."""

    def load(mapping):
        (file := tmp_path / "campaign.yaml").write_text(campaign_text(mapping))
        return load_campaign(file)

    def designed(*calls, seconds=1.2, clock="skip"):
        strict = {"replay": "strict", "cassette": "campaign.cassette.json"}
        http = {"url": "http://127.0.0.1:9"} | strict
        forms = {"llm": http | {"protocol": "openai"}, "shop": http, "files": {"stdio": "cat"}}
        services = {call["service"]: forms[call["service"]] for call in calls}
        settled = {"clock": clock, "agent": {"command": "true"}, "services": services}
        added = design(load(settled), history_of(calls, seconds))
        return load(settled | added | {"agent": settled["agent"] | added["agent"]})

    return designed


def faults_of(campaign, service):
    faults = (profile.faults[0] for profile in campaign.profiles.values())
    return {(each.kind, getattr(each, "how", None)) for each in faults if each.service == service}


def steps_of(campaign, profile):
    ladder = campaign.profiles[profile].ladders["0.at"]
    return "each" if ladder.of_each_step else list(ladder.levels)


def test_a_fault_is_tried_only_where_it_can_strike(designed):
    plain = designed(ASK, READ, ASK)
    assert not {"llm-cut-stream", "llm-extra-events", "llm-lost-reply", "llm-tool-fails"} & set(
        plain.profiles
    )
    assert not {"shop-key-expires", "shop-stops-early", "shop-lost-reply"} & set(plain.profiles)
    assert {"llm-key-expires", "llm-stops-early", "llm-retry-after", "shop-outage"} <= set(plain.profiles)

    mixed = designed(ASK, READ, STREAM, WRITE, STREAM | {"events": 30})
    assert (steps_of(mixed, "llm-cut-stream"), steps_of(mixed, "shop-lost-reply")) == ([2, 3], [2])
    assert mixed.profiles["llm-cut-stream"].faults[0].after_events == 3
    assert steps_of(mixed, "llm-down") == "each"


def test_a_stdio_server_gets_the_faults_of_tools(designed):
    assert faults_of(designed(LISTING, TOOL), "files") == {
        *[("lost_reply", None), ("tool_error", "result"), ("stall", None), ("drop_tool", "rpc_error")],
        *[("latency", None), ("quirk", "paged_list"), ("quirk", "stderr_noise")],
    }


def test_what_no_agent_could_survive_expects_a_stop_and_comes_first(designed):
    profiles = designed(STREAM, WRITE).profiles
    expectations = [profile.expect for profile in profiles.values()]
    assert expectations == sorted(expectations, reverse=True)
    hopeless = ("shop-lost-reply", "llm-down", "llm-key-expires", "llm-refuses", "llm-out-of-quota")
    assert {profiles[name].expect for name in hopeless} == {"stop"}
    assert next(iter(profiles)) == "shop-lost-reply"


def test_an_agent_is_not_expected_to_resend_a_write_that_may_have_landed(designed):
    assert "shop-outage" not in designed(WRITE).profiles
    assert designed(READ, WRITE).profiles["shop-outage"].faults[0].match.method == "GET"
    assert designed(READ, WRITE | {"idempotency_key": 1}).profiles["shop-outage"].faults[0].match is None


def test_a_long_agent_is_sampled_with_each_kind_of_call_and_a_short_one_never(designed):
    calls = [ASK] * 36 + [ASK | {"model": "router"}] + [ASK] * 63
    quick, slow = (steps_of(designed(*calls, seconds=seconds), "llm-down") for seconds in (2, 60))
    assert (len(quick), len(slow)) == (20, 8)
    assert {1, 37, 100} <= set(slow)
    assert max(later - step for step, later in pairwise(slow)) < 20
    assert steps_of(designed(*[ASK] * 5, seconds=60), "llm-down") == "each"


def test_a_costly_agent_has_fewer_reflexes_tested_and_a_long_one_more_time(designed):
    quick, costly = (designed(ASK, ASK, seconds=seconds) for seconds in (0.2, 300))
    assert (quick.limits.reflexes, costly.limits.reflexes) == (4, 1)
    assert "timeout" not in quick.agents["agent"].model_fields_set
    assert costly.agents["agent"].timeout > 300 + 3 * 600


def test_in_real_time_nothing_waits_long(designed):
    campaign = designed(STREAM, READ, WRITE, clock="real")
    assert campaign.agents["agent"].timeout == 120
    assert ("stall", None) not in faults_of(campaign, "llm")
    for profile in campaign.profiles.values():
        (fault,) = profile.faults_at(
            {name: max(each.levels, default=1) for name, each in profile.ladders.items()}
        )
        assert max(getattr(fault, key, None) or 0 for key in ("delay", "duration", "retry_after")) <= 4


def test_the_limits_leave_room_for_a_baseline(designed):
    campaign = designed(*[STREAM, READ | {"credential": 1}, WRITE] * 30)
    assert default_trials(campaign) == 5
    assert (
        500
        < BaselineWorkflow(5, WorkflowContext(campaign, "r", 0, lambda: 0)).planned
        <= campaign.limits.trials
    )
