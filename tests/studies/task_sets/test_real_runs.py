"""Task sets through the command, with an agent that counts its own starts."""

import json

import pytest

from tests.scheduler.parts import ASK, MODEL

pytestmark = pytest.mark.slow


def test_a_run_of_picked_tasks_sets_aside_the_one_that_fails_and_names_the_one_that_breaks(lab):
    rows = ({"id": name, "answer": f"{name}-done"} for name in ("sound", "fragile", "unsolved", "other"))
    lab.write("rows.jsonl", "\n".join(map(json.dumps, rows)))
    starts = lab.write("starts", "")
    command = (
        f'echo >>{starts}; test "$HK_PROMPT" != unsolved || exit 1; '
        f'{ASK} || {{ test "$HK_PROMPT" = sound && {ASK}; }} && echo "$HK_PROMPT-done"'
    )
    campaign = {
        "agent": {"command": command},
        "services": MODEL,
        "task_set": {"file": "rows.jsonl", "prompt": "{id}", "checks": [{"contains": "{answer}"}]},
        "profiles": {"once": {"faults": [{"kind": "rate_limit", "service": "llm", "times": 1}]}},
        "repeats": 6,
    }
    result = lab.run(campaign, "--seed", "1", "--task", "sound", "--task", "fragile", "--task", "unsolved")
    (envelope,) = result["envelopes"]
    assert envelope["tasks"] == {"total": 3, "tried": 3, "set_aside": 1, "unchecked": 0}
    assert [each["task"] for each in envelope["broken_tasks"]] == ["fragile"]
    assert [(it["task"], it["why"]) for it in result["task_set"]["set_aside"]] == [
        ("unsolved", "control_failed")
    ]
    assert len(starts.read_text()) == sum(not each["mutant"] for each in result["trials"])


def test_one_of_several_ordinary_tasks_is_picked(lab):
    campaign = {"agent": {"command": "true"}, "tasks": {"refund": {}, "cancel": {}}, "controls": 1}
    result = lab.run(campaign, "--task", "cancel")
    assert [each["task"] for each in result["trials"]] == result["picked_tasks"] == ["cancel"]
    refused = lab.cli("run", lab.campaign(campaign), "--task", "refnd")
    assert (refused.returncode, "Did you mean 'refund'?" in refused.stderr) == (2, True)
