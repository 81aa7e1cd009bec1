"""Budgets, levels, scorecards and the gate, on real trials of an agent that calls a scripted model."""

import pytest

from tests.support import envelope, probes

pytestmark = pytest.mark.slow

# It starts its CALLS calls again from the first, each time that one fails.
AGENT = """
for round in 1 2 3 4 5; do
  for n in $(seq "$CALLS"); do
    curl -fs "$HK_LLM_URL/chat/completions" -H content-type:application/json -o answer.json \\
      -d '{"model": "m", "messages": [{"role": "user", "content": "step '$n'"}]}' || continue 2
  done
  exit 0
done
exit 1
"""


def campaign(lab, calls, task=(), price=0.25, **keys):
    lab.write("agent.sh", AGENT)
    command = 'sh "$HK_CAMPAIGN_DIR/agent.sh"'
    return {
        "agents": {name: {"command": command, "env": {"CALLS": each}} for name, each in calls.items()},
        "services": {"llm": {"protocol": "openai", "script": [{"say": "hi"}]}},
        "task": {"checks": ["test -f answer.json"], **dict(task)},
        "prices": {"m": {"per_call": price}},
        **keys,
    }


def test_a_level_says_what_it_costs_and_a_budget_bounds_it(lab):
    lost = {"faults": [{"kind": "lost_reply", "times": {"sweep": [2, 4]}}]}
    keys = {"profiles": {"lost": lost}, "controls": 1, "repeats": 1}
    result = lab.run(campaign(lab, {"one": 1, "two": 2}, {"budget": {"cost": 1}}, **keys))
    held, broke = envelope(result, "lost", "one")["points"]
    assert (held["model_calls"], held["cost"], held["cost_ratio"]) == (3, 0.75, 3)
    assert broke["outcome"] == "broke"
    assert {each["cause"] for each in probes(result, agent="one")} == {None, "over_budget"}
    shown = " ".join(lab.cli("show", result["run"]).stdout.split())
    assert "but at 2 that takes 3.0x the cost and 3.0x the model calls of a trial with no fault" in shown
    assert "it cost $1.25, and the budget is $1.00" in shown
    assert "cost $0.2500 against $0.5000 (may be chance)" in shown


def test_the_gate_sees_a_doubling_and_a_loosened_budget(lab):
    def night(calls, exit_code, bound=1, **keys):
        task = {"budget": {"cost": bound}}
        content = campaign(lab, {"agent": calls}, task, **keys)
        return lab.run(content, "--baseline", "baseline.json", exit_code=exit_code)["gate"]

    file = lab.campaign(campaign(lab, {"agent": 1}, {"budget": {"cost": 1}}))
    lab.json("baseline", file, "--file", "baseline.json", "--trials", "8")
    (doubled,) = night(2, exit_code=1)["conditions"]
    found = [(each["measure"], each["before"], each["now"], each["outcome"]) for each in doubled["spending"]]
    assert found == [("cost", 0.25, 0.5, "regressed"), ("model_calls", 1, 2, "regressed")]
    assert night(1, exit_code=3, bound=5)["changed_checks"] == ["task"]
    assert night(1, exit_code=3, price=0.01)["changed_checks"] == ["task"]
