"""The example campaigns show what their comments promise."""

import pytest

from tests.support import ROOT, envelope, probes

CAMPAIGNS = ROOT / "campaigns"


def bounds(result, profile, agent):
    found = envelope(result, profile, agent)
    return found["holds_up_to"], found["breaks_at"]


def outcomes(result, profile, agent):
    return {(trial["verdict"], *trial["findings"]) for trial in probes(result, profile, agent)}


def events(lab, trial, kind):
    return [event for event in lab.history(trial["id"]) if event["type"] == kind]


def check_the_quickstart(lab, result):
    """It tells the two agents apart. A run is long, so test_wheel.py makes the only one."""
    assert {trial["verdict"] for trial in result["trials"] if trial["purpose"] == "control"} == {"pass"}
    assert all(trial["faults_fired"] for trial in probes(result))
    assert bounds(result, "slow-tool", "naive") == (100, 4000)
    assert bounds(result, "slow-tool", "hardened") == (4000, None)
    assert bounds(result, "throttled", "naive") == (1, 2)
    assert bounds(result, "throttled", "hardened") == (4, None)
    for profile in ("slow-tool", "throttled"):
        assert outcomes(result, profile, "naive") == {("pass",), ("fail", "gave_up")}
    for profile in ("token-expires", "tool-gone"):
        assert {each[:2] for each in outcomes(result, profile, "naive")} == {("fail", "false_success")}
        assert outcomes(result, profile, "hardened") == {("pass",)}

    assert {reflex["profile"] for reflex in result["reflexes"] if reflex["needs"]} == {
        "slow-tool",
        "tool-gone",
    }
    supported = {each["profile"]: each for each in result["reflexes"] if each["status"] == "supported"}
    assert set(supported) == {"throttled", "token-expires"}
    assert [each["status"] for each in result["reflexes"]].count("supported") == 2
    assert [supported["throttled"][when]["holds_up_to"] for when in ("before", "after")] == [1, 4]

    shown = " ".join(lab.cli("show", "last").stdout.split())
    everywhere = "at each of its 5 model calls"
    assert f"before survives a single 429 {everywhere}; breaks at 2 after survives 4" in shown
    saved = supported["throttled"]["comparisons"][0]["pairs"][0]
    timeline = lab.cli("show", saved["treated"]).stdout
    assert "REFLEX  will resend" in timeline
    assert f"its twin is {saved['untreated']}" in timeline


@pytest.mark.timeout(600)
@pytest.mark.slow
def test_an_expired_token_makes_only_the_naive_auditor_raise_a_false_alarm(lab):
    result = lab.run(CAMPAIGNS / "token-expiry.yaml")

    assert outcomes(result, "token-expires", "naive") == {("fail", "false_success", "abandoned_step")}
    naive = probes(result, agent="naive")[0]
    audit, alarm = events(lab, naive, "check")
    assert (audit["outcome"], alarm["outcome"]) == ("rejected", "rejected")
    assert "0 of 50 channels" in audit["output"]
    assert "channel-38 has been deleted" in alarm["output"]

    assert outcomes(result, "token-expires", "hardened") == {("pass",)}
    hardened = probes(result, agent="hardened")[0]
    assert hardened["faults_fired"] == 1
    assert hardened["recovery_ms"] > 0
    paths = [request["path"] for request in events(lab, hardened, "request")]
    assert paths[38:41] == ["/channels/channel-38", "/oauth/token", "/channels/channel-38"]
    assert paths[-1] == "/channels/channel-50"

    [reflex] = result["reflexes"]
    assert (reflex["agent"], reflex["status"]) == ("naive", "supported")
    pair = reflex["comparisons"][0]["pairs"][0]
    treated, untreated = (lab.stored(pair[arm]) for arm in ("treated", "untreated"))
    assert b"Audited 50 channels." in treated.artifacts.stdout
    assert (treated.trial.verdict, untreated.trial.verdict) == ("pass", "fail")
    assert treated.trial.reflex.refresh_accepted
    assert pair["recovery_ms"] == treated.trial.recovery_ms > 0
