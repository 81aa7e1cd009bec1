"""The plan's forecast is real time, on the clock that the campaign has now."""

import pytest

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.campaign.waits import profiles_with_long_waits
from hardknock_chaos.results import Trial
from hardknock_chaos.studies.planning.plan import plan_campaign
from tests.reports.samples import result


def campaign(lab, fault, **more):
    content = {
        "agent": {"command": "true", "timeout": "2h"},
        "services": {"llm": {"script": [{"say": "Hi"}]}},
        "profiles": {"p": {"faults": [fault]}},
        "limits": {"concurrency": 1},
    }
    return load_campaign(lab.campaign(content | more))


@pytest.mark.parametrize(
    ("clock", "each_ms", "codes"), [("skip", 1000, []), ("real", 3_601_000, ["limit_duration"])]
)
def test_skipped_time_counts_only_if_the_next_run_would_wait_it_out(lab, clock, each_ms, codes):
    times = {"duration_ms": 3_601_000, "wall_ms": 1000, "skipped_ms": 3_600_000}
    trial = Trial(id="t-1", purpose="probe", agent="agent", task="task", verdict="pass", **times)
    outage = {"kind": "http_error", "status": 503, "duration": "1h"}
    plan = plan_campaign(campaign(lab, outage, clock=clock), result(trials=[trial], duration_ms=1000))
    assert plan.estimate.duration_ms == each_ms * plan.trials
    assert [caveat.code for caveat in plan.caveats] == codes


@pytest.mark.parametrize(
    ("fault", "is_long"),
    [
        ({"kind": "http_error", "status": 503, "duration": {"sweep": ["1s", "5m"]}}, True),
        ({"kind": "rate_limit", "retry_after": "1m", "times": 1}, True),
        ({"kind": "stall", "times": 1}, True),
        ({"kind": "latency", "delay": "2s", "at": {"sweep": "each"}}, False),
        ({"kind": "http_error", "status": 503, "times": 600}, False),
    ],
)
def test_which_faults_are_long(lab, fault, is_long):
    assert profiles_with_long_waits(campaign(lab, fault)) == ["p"] * is_long
