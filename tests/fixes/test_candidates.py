"""The user's own fixes, in real trials."""

import pytest

from tests.runs.parts import ASK, REFUSAL, campaign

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


@pytest.mark.parametrize(("command", "status"), [(ASK, "contradicted"), (f"{ASK} || {ASK}", "supported")])
def test_under_a_fault_only_a_candidate_that_does_something_is_supported(lab, command, status):
    candidates = {"fix": {"command": command}}
    result = lab.run(campaign(profiles={"p": REFUSAL | {"times": 1}}, candidates=candidates, confidence=0.8))
    [candidate] = result["candidates"]
    assert candidate["status"] == status, candidate["reason"]
