"""The user's own fixes, in real trials."""

import pytest

from hardknock_chaos.trial.load import stats
from tests.scheduler.parts import ASK, REFUSAL, campaign

BUILD = {"agent": {"command": "true"}, "workspace": "project", "controls": 1, "confidence": 0.9}


def patch(lab, old, new):
    lab.write("project/version", f"{old}\n")
    lab.write("upgrade.patch", f"--- a/version\n+++ b/version\n@@ -1 +1 @@\n-{old}\n+{new}\n")
    task = {"checks": ["grep -qx good version"], "degraded_after": "5m"}
    return BUILD | {"task": task, "candidates": {"upgrade": {"patch": "upgrade.patch"}}}


def test_an_upgrade_that_fixes_the_build_is_supported_though_the_controls_fail(lab):
    result = lab.run(patch(lab, "bad", "good"))
    assert result["controls"][0]["fail"] == 1
    assert [each["status"] for each in result["candidates"]] == ["supported"]


def test_one_that_breaks_the_build_is_contradicted_and_leaves_a_lesson(lab):
    result = lab.run(patch(lab, "good", "bad"))
    [candidate], [lesson] = result["candidates"], result["lessons"]
    assert (candidate["status"], lesson["kind"], lesson["about"]) == ("contradicted", "harms", "upgrade")
    assert lesson["evidence_for"] == [pair["treated"] for pair in candidate["comparisons"][0]["pairs"]]
    [summary] = lab.folder.glob("reports/*/*/summary.md")
    assert "**Contradicted:** agent: the candidate upgrade" in summary.read_text()


STATUS = "curl -so /dev/null -w '%{http_code}' $HK_LLM_URL/models"


def asking(tries, wait, *, spares_quota=True, path="models"):
    """A shell loop that ends in the status of its last try."""
    quota = "grep -q quota reply && break;" if spares_quota else ""
    return (
        f"ok=; for i in $(seq {tries}); do curl -s $HK_LLM_URL/{path} -o reply; "
        f'grep -q error reply || {{ ok=1; break; }}; {quota} sleep {wait}; done; [ "$ok" ]'
    )


def verdict_on(lab, command, agent=ASK):
    content = campaign(agent, profiles={"p": REFUSAL | {"times": 1}}, confidence=0.6)
    [candidate] = lab.run(content | {"candidates": {"fix": {"command": command}}})["candidates"]
    return candidate["status"], candidate["reason"]


@pytest.mark.parametrize(
    ("command", "status", "said"),
    [
        (ASK, "contradicted", "gains less than 20 points"),
        (asking(40, 0.2), "supported", "Against the clock it helps"),
        (asking(2, 0), "contradicted", "Against the clock it gains less"),
        (asking(4, 0.4, spares_quota=False), "contradicted", "retries a spent quota"),
        (f"{STATUS}; {ASK}", "undecided", "still fails under p at step 2"),
    ],
)
@pytest.mark.slow
def test_a_candidate_meets_the_checks_of_a_reflex(lab, monkeypatch, command, status, said):
    monkeypatch.setattr(stats, "machine_load", lambda: 1)  # Under load, a short wait is left in doubt.
    found, reason = verdict_on(lab, command)
    assert found == status and said in reason, reason


# One process makes the attempts: a busy machine starts too few in a second to look like a tight loop.
HAMMERING = asking(999, 0).replace("sleep 0", 'curl -s "$HK_LLM_URL/models#[1-30]"')
BY_TIME, BY_CHANCE = {"duration": "300ms"}, {"probability": 0.7}


@pytest.mark.parametrize(
    ("fault", "command", "load", "status", "said"),
    [
        (BY_TIME, HAMMERING, 1, "contradicted", "hardly waits"),
        (BY_CHANCE, HAMMERING, 1, "contradicted", "hardly waits"),
        (BY_TIME, asking(999, 0.2), 1, "supported", "tried only with no fault and under p."),
        (BY_CHANCE, asking(999, 0.2), 1, "supported", "tried only with no fault and under p."),
        (BY_TIME, asking(999, 0.2), 999, "undecided", "too busy to tell"),
    ],
    ids=["by time, no wait", "by chance, no wait", "by time", "by chance", "busy machine"],
)
@pytest.mark.slow
def test_a_candidate_must_wait_whatever_ends_the_fault(lab, monkeypatch, fault, command, load, status, said):
    monkeypatch.setattr(stats, "machine_load", lambda: load)
    content = campaign(profiles={"p": REFUSAL | fault}, confidence=0.6, seed=1, clock="skip")
    [candidate] = lab.run(content | {"candidates": {"fix": {"command": command}}})["candidates"]
    assert candidate["status"] == status and said in candidate["reason"], candidate["reason"]


@pytest.mark.slow
def test_a_candidate_that_swallows_the_error_is_never_plainly_supported(lab):
    content = campaign(profiles={"p": REFUSAL | {"times": 1}}, confidence=0.6)
    result = lab.run(content | {"candidates": {"fix": {"command": f"{ASK}; true"}}})
    [candidate], [summary] = result["candidates"], lab.folder.glob("reports/*/*/summary.md")
    [lesson] = (each for each in result["lessons"] if each["kind"] == "helps")
    said = "helps, but goes on without a step that never succeeded"
    assert said in candidate["reason"] and said in lesson["claim"]
    assert f"the candidate fix, which {said}" in summary.read_text()
