"""The unmodified openai and mcp packages as the agent, with only loopback to reach."""

import sys
from pathlib import Path

import pytest

from tests.support import envelope, probes

pytestmark = pytest.mark.slow
SDK = Path(__file__).with_name("sdk")


def campaign(fault):
    return {
        "agent": {
            "command": [sys.executable, str(SDK / "agent.py")],
            "env": {"OPENAI_API_KEY": "dummy", "OTEL_SDK_DISABLED": "true"},
        },
        "services": {
            "llm": {
                "protocol": "openai",
                "script": [{"call": "add", "arguments": {"a": 19, "b": 23}}, {"say": "Done."}],
            },
            "tools": {
                "stdio": [sys.executable, str(SDK / "server.py")],
                "env": {"OTEL_SDK_DISABLED": "true"},
            },
        },
        "task": {"prompt": "Add 19 and 23.", "checks": ["grep -qx 42 answer.txt"]},
        "profiles": {"trouble": {"faults": [fault]}},
        "controls": 1,
        "repeats": 1,
    }


def printed(lab, trial):
    events = lab.history(trial["id"])
    return "".join(event["text"] for event in events if event["type"] == "output")


def test_openai_survives_two_429s_in_a_row_and_breaks_at_three(lab):
    fault = {"kind": "rate_limit", "service": "llm", "times": {"sweep": [2, 3]}}
    result = lab.run(campaign(fault), offline=True)

    found = envelope(result, "trouble")
    assert (found["holds_up_to"], found["breaks_at"]) == (2, 3)
    survived, broke = sorted(probes(result), key=lambda trial: trial["levels"]["0.times"])
    assert (survived["max_streak"], broke["max_streak"]) == (2, 3)
    assert survived["recovery_ms"] > 0
    assert broke["findings"] == ["gave_up", "crashed"]
    assert "RateLimitError" in printed(lab, broke)


def test_a_dropped_mcp_tool_really_vanishes(lab):
    result = lab.run(campaign({"kind": "drop_tool", "service": "tools", "tool": "add"}), offline=True)

    [control] = [trial for trial in result["trials"] if trial["purpose"] == "control"]
    assert control["verdict"] == "pass"
    assert "listed: add negate" in printed(lab, control)
    assert "calling it anyway" not in printed(lab, control)

    [probe] = probes(result)
    assert probe["verdict"] == "fail"
    assert "false_success" in probe["findings"]
    output = printed(lab, probe)
    assert "listed: negate" in output
    assert "calling it anyway: Unknown tool: add" in output
