"""Reasons, findings and caveats name the true cause."""

import pytest

from hardknock_chaos.reflexes.backoff import Backoff
from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.findings.catalogue import explain
from hardknock_chaos.verdicts.judge import judge
from tests.field.staging import run, trial
from tests.support.lab import probes
from tests.support.servers import serving
from tests.verdicts.histories import attempt, exited, history

OURS_BROKE = {"status": 502, "hit": False, "reply": {"upstream_trouble": True, "own_service": True}}
WAIT_A_MINUTE = {"status": 429, "reply": {"retry_after_ms": 60_000}}


@pytest.mark.parametrize(
    ("others", "verdict"),
    [
        ([], "error"),
        (attempt(0, 429), "error"),
        (attempt(0, 429, service="store"), "fail"),
        (attempt(900, 429, service="store"), "error"),
    ],
)
def test_our_own_service_breaking_is_an_error_unless_a_fault_elsewhere_came_first(others, verdict):
    assert judge(Case(history(others, attempt(500, **OURS_BROKE), exited(1))))[0] == verdict


def test_a_reason_quotes_the_agent_and_the_real_trouble(lab):
    with serving(lambda request: (503, "down")) as api:
        script = 'curl -s "$HK_API_URL"; echo first >&2; echo no luck >&2; exit 3'
        probe = trial(lab, script, {"kind": "latency", "delay": 0}, service={"url": api.url}, exit_code=3)
    assert probe["verdict"] == "inconclusive"
    assert probe["reason"].startswith("The agent exited with 3. It said: no luck. ")
    assert probe["reason"].endswith("really answered 503.")


def test_waiting_out_a_retry_after_is_told_apart_from_ignoring_it():
    patient = history(attempt(0, **WAIT_A_MINUTE), exited(None, 5000))
    hasty = history(attempt(0, **WAIT_A_MINUTE), attempt(4000, **WAIT_A_MINUTE), exited(None, 5000))
    assert "waiting out a Retry-After of 1m" in explain(Case(patient))["backing_off"]
    assert not list(Backoff.symptoms(patient))
    assert "Retry-After" not in explain(Case(hasty))["backing_off"]
    assert list(Backoff.symptoms(hasty))


def test_a_fault_whose_requests_went_to_another_says_so(lab):
    result = run(lab, "ask hi; exit 0", {"kind": "rate_limit"}, {"kind": "http_error"}, exit_code=3)
    cause = "never fired: the profile's rate_limit took the requests that it matched."
    assert probes(result)[0]["explanations"]["not_exercised"].endswith(cause)
    assert [caveat for caveat in result["caveats"] if caveat["text"].endswith(cause)]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"times": {"sweep": [2, 50]}}, "at times 50, but in 1 of 1 trial the agent ended before"),
        ({"duration": "1h"}, "`duration: 1h` was over"),
        (
            {"probability": {"sweep": [0.000000001, 1]}},
            "at probability 1e-07%, but latency hit none of the trials",
        ),
    ],
)
def test_a_level_that_held_under_less_than_it_names_has_a_caveat(lab, settings, words):
    result = run(lab, "ask a; ask b", {"kind": "latency", "delay": "1ms", **settings})
    [caveat] = [each["text"] for each in result["caveats"] if " held" in each["text"]]
    assert words in caveat


@pytest.mark.parametrize("broken", [{"start": "exit 1"}, {"url": "http://127.0.0.1:1", "reset": "exit 1"}])
def test_a_service_that_never_came_up_is_no_doing_of_the_agent(lab, broken):
    result = lab.run({"agent": {"command": "true"}, "services": {"db": broken}, "controls": 1}, exit_code=4)
    assert {(each["cause"], each["agent_started"]) for each in result["trials"]} == {
        ("service_failed", False)
    }
