import sys
from pathlib import Path

import pytest

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.errors import UsageError
from tests.support.lab import probes

HERE = Path(__file__).parent


def campaign(lab, mode, replay, faults=()):
    server = [sys.executable, str(HERE / "till_server.py"), str(lab.folder / "log")]
    return {
        "agent": {"command": [sys.executable, str(HERE / "till_agent.py"), mode]},
        "services": {"till": {"stdio": server, "replay": replay, "cassette": "tape.json"}},
        "task": {"checks": [{"contains": "refunded 7"}]},
        "clock": "skip",
        "controls": 1,
        "repeats": 1,
        "profiles": {each["kind"]: {"faults": [{"service": "till", **each}]} for each in faults},
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mode", "fault", "ending"),
    [
        ("legacy", {"kind": "lost_reply", "at": 1}, ("fail", "duplicate_effect")),
        ("auto", {"kind": "tool_error", "at": 1, "times": 1}, ("pass", None)),
        ("auto", {"kind": "drop_tool", "tool": "refund"}, ("fail", "nonzero_exit")),
    ],
)
def test_a_replayed_server_is_never_started(lab, mode, fault, ending):
    result = lab.run(campaign(lab, mode, "all", [fault]))
    (trial,) = probes(result)
    assert (trial["verdict"].replace("degraded", "pass"), trial["cause"]) == ending
    assert trial["basis"] == "replayed" and trial["skipped_ms"] > 20_000
    assert (lab.folder / "log").read_text() == "start\nrefund 7\n"


def test_a_server_cannot_take_over_a_replayed_session(lab):
    with pytest.raises(UsageError, match="cannot take over"):
        load_campaign(lab.campaign(campaign(lab, "auto", "prefix")))
