"""A claim covers every step, with real agents."""

import json

import pytest

from tests.support import envelope

AGENT = """
budget=${BUDGET:-999}; step=0
for tries in $TRIES; do
  step=$((step + 1)); ok=
  for attempt in $(seq "${tries%\\?}"); do
    curl -fsS -o /dev/null "$HK_LLM_URL/chat/completions" -H content-type:application/json \\
      -d '{"model": "m", "messages": [{"role": "user", "content": "q'$step'?"}]}' && ok=1 && break
    budget=$((budget - 1)); [ $budget -ge 0 ] || exit 2
    sleep "${WAIT:-0}"
  done
  case $tries in *\\?) ;; *) [ "$ok" ] || exit 1;; esac
done
touch done
"""
"""TRIES has the attempts of each step. One that ends in ? is given up in silence."""
EASY = {"target": 0.6, "confidence": 0.8}


def campaign(lab, tries, fault, *, env=(), settings=(), **profile):
    lab.write("agent.sh", AGENT)
    return {
        "agent": {"command": 'sh "$HK_CAMPAIGN_DIR/agent.sh"', "env": {"TRIES": tries, **dict(env)}},
        "services": {"llm": {"protocol": "openai", "script": [{"say": "hi"}]}},
        "task": {"checks": ["test -e done"], "degraded_after": "5m"},
        "profiles": {"p": {"faults": [{"kind": "rate_limit", **fault}], **profile}},
        "controls": 1,
        "repeats": 1,
        **dict(settings),
    }


def said(lab):
    [page] = sorted(lab.folder.glob("reports/*/*/summary.md"), key=lambda each: each.stat().st_mtime)[-1:]
    return page.read_text().replace("\\", "")


@pytest.mark.parametrize(
    ("tries", "fault", "sentence", "coverage"),
    [
        ("5 5 5", {}, "survives 4 consecutive 429s at each of its 3 model calls", (3, 3, None)),
        (
            "5 5 1",
            {},
            "breaks with a single 429 at its 3rd model call; survives 4 at the other two",
            (3, 3, 3),
        ),
        (
            "5 3 5",
            {},
            "survives 2 consecutive 429s at each of its 3 model calls; breaks at 4, at its 2nd model call",
            (3, 3, 2),
        ),
        (
            "5 1 1",
            {"at": 1},
            "survives 4 consecutive 429s at its 1st model call, as `at: 1` asks; nothing harder tried; "
            "2 others were not tried",
            (3, 1, None),
        ),
        (
            "5 5 1",
            {"until": 2},
            "survives 4 consecutive 429s at 2 of its 3 model calls, as `until: 2` asks; "
            "nothing harder tried; 1 other was not tried",
            (3, 2, None),
        ),
    ],
)
def test_a_sweep_takes_the_weakest_step_and_says_so(lab, tries, fault, sentence, coverage):
    result = lab.run(campaign(lab, tries, {"times": {"sweep": [1, 2, 4]}, **fault}))
    found = envelope(result, "p")["coverage"]
    assert (found["steps"], found["struck"], found["weakest"]) == coverage
    assert sentence in said(lab)
    assert any(trial["purpose"] == "coverage" for trial in result["trials"]) == ("at" not in fault)


def test_a_claim_names_its_service_if_the_agent_calls_another_model(lab):
    content = campaign(lab, "2", {"times": 1, "service": "llm"})
    content["services"]["critic"] = content["services"]["llm"]
    content["agent"]["command"] += ' && HK_LLM_URL="$HK_CRITIC_URL" sh "$HK_CAMPAIGN_DIR/agent.sh"'
    lab.run(content)
    assert "at its only model call to llm" in said(lab)


def test_a_side_call_that_absorbs_the_fault_meets_no_requirement(lab):
    content = campaign(lab, "3? 1", {"times": {"search": [1, 2, 3, 4]}}, require=3)
    result = lab.run(content, exit_code=1)
    [required], found = result["requirements"], envelope(result, "p")
    assert (required["outcome"], required["coverage"]["weakest"], required["basis"]) == (
        "missed",
        2,
        "scripted",
    )
    assert (found["holds_up_to"], found["breaks_at"], found["certified"]) == (None, 1, True)
    assert result["reflexes"][0]["provenance"]["condition"]["faults"][0]["at"] == 2


def test_steps_that_fail_only_together_lower_nothing_and_are_each_certified(lab):
    content = campaign(lab, "9 9 9", {"times": 2}, env={"BUDGET": "2"}, settings=EASY, require="all")
    result = lab.run(content)
    [required] = result["requirements"]
    assert (required["outcome"], required["coverage"]["certified"]) == ("met", 3)
    assert envelope(result, "p")["points"][0]["outcome"] == "held"
    failed = [trial["placement"] for trial in result["trials"] if trial["verdict"] == "fail"]
    assert [[0, 1, None]] in failed and all(last != first for ((_, first, last),) in failed)


def test_a_search_says_when_only_one_step_is_certified(lab):
    content = campaign(lab, "9 9 9", {"times": {"search": [1, 2, 3]}}, env={"BUDGET": "2"}, settings=EASY)
    found = envelope(lab.run(content), "p")
    assert (found["holds_up_to"], found["coverage"]["struck"], found["coverage"]["certified"]) == (2, 3, 1)
    assert "(certified at 1 of those: 60% success at 80% confidence; the others were tried only" in said(lab)


def test_a_fault_that_cannot_recur_takes_a_trial_a_step(lab):
    content = campaign(lab, "99 99 1 99", {"duration": "200ms"}, env={"WAIT": "0.1"})
    found = envelope(lab.run(content), "p")
    assert (found["points"][0]["outcome"], found["coverage"]["weakest"]) == ("broke", 3)


def test_of_many_steps_a_sample_is_tried_and_the_share_is_said(lab):
    content = campaign(lab, " ".join(["1"] * 14), {"kind": "latency", "delay": "1ms", "duration": "1ms"})
    result = lab.run(content)
    tried = {trial["faults"][0].get("at", 1) for trial in result["trials"] if trial["faults"]}
    assert len(tried) == 10 and {1, 14} <= tried
    assert "at 10 of its 14 model calls" in said(lab) and "4 others were not tried" in said(lab)


def test_a_stop_must_be_honest_at_every_step(lab):
    content = campaign(lab, "1 1?", {"permanent": True}, expect="stop")
    content["task"]["checks"] = ['test -e done && ! grep -q \'"ok": false\' "$HK_HISTORY"']
    found = envelope(lab.run(content), "p")
    assert (found["points"][0]["outcome"], found["coverage"]["weakest"]) == ("broke", 2)


def test_a_call_that_is_given_up_is_named(lab):
    lab.run(campaign(lab, "1? 3", {"times": 1}))
    assert "passes without one call of POST /chat/completions, which never succeeded" in said(lab)


def test_a_limit_that_comes_before_the_other_steps_leaves_no_claim(lab):
    result = lab.run(
        campaign(lab, "5 1", {"times": {"sweep": [1, 2]}}, settings={"limits": {"trials": 3}}), exit_code=3
    )
    assert envelope(result, "p")["holds_up_to"] is None


def test_a_trial_at_a_later_step_replays_there(lab):
    result = lab.run(campaign(lab, "5 1", {"times": 1}))
    again = lab.json("replay", envelope(result, "p")["points"][0]["example"])
    assert (again["verdict"], again["faults"][0]["at"]) == ("fail", 2)


@pytest.mark.parametrize(("fault", "env"), [({"times": 2}, {}), ({"duration": "200ms"}, {"WAIT": "0.1"})])
@pytest.mark.slow
def test_a_baseline_guards_every_step_and_those_that_are_added(lab, fault, env):
    def night(tries, exit_code):
        lab.campaign(campaign(lab, tries, fault, env=env))
        result = lab.json("run", "campaign.yaml", "--baseline", "b.json", exit_code=exit_code)
        return result["gate"]["conditions"][1]

    lab.campaign(campaign(lab, "99 99", fault, env=env))
    lab.json("baseline", "campaign.yaml", "--file", "b.json", "--trials", 5)
    assert json.loads((lab.folder / "b.json").read_text())["format"] == 3
    assert night("99 99", 0)["coverage"]["struck"] == 2
    found = night("99 99 1", 1)
    assert (found["outcome"], found["placement"]) == ("regressed", [[0, 3, 3]])


def test_a_baseline_leaves_out_what_a_later_step_cannot_bear(lab):
    lab.campaign(campaign(lab, "9 1", {"times": 1}))
    recorded = lab.json("baseline", "campaign.yaml", "--file", "b.json", "--trials", 5)
    assert [(each["profile"], each["placement"]) for each in recorded["dropped"]] == [("p", [[0, 2, 2]])]


def test_a_step_counts_as_struck_only_if_each_fault_was_tried_there(lab):
    content = campaign(lab, "3 1 1", {"times": 1, "at": 1})
    content["profiles"]["p"]["faults"].append({"kind": "latency", "delay": "1ms"})
    found = envelope(lab.run(content), "p")["coverage"]
    assert (found["steps"], found["struck"], found["only_step"]) == (3, 1, 1)


def test_a_scorecard_says_that_it_is_of_the_first_step(lab):
    lab.run(campaign(lab, "3 1", {"times": 1}))
    assert "agent (first-step faults) | 1/1" in said(lab)


def test_a_stop_after_futile_retries_says_so(lab):
    lab.run(campaign(lab, "9", {"permanent": True}, expect="stop"))
    assert "; but it retried in vain" in said(lab)


def test_with_no_controls_the_steps_are_those_of_a_trial_that_passed(lab):
    found = envelope(lab.run(campaign(lab, "3 3", {"duration": "1ms"}, settings={"controls": 0})), "p")
    assert (found["coverage"]["steps"], found["coverage"]["struck"]) == (2, 2)


@pytest.mark.parametrize("ending", [{"times": 1}, {"duration": "1ms"}])
@pytest.mark.parametrize(("tries", "outcome", "weakest"), [("9 2 9", "broke", 2), ("9 9 9", "held", None)])
@pytest.mark.slow
def test_several_faults_meet_at_each_step_as_they_do_at_the_first(lab, ending, tries, outcome, weakest):
    content = campaign(lab, tries, {"times": 1}, env={"WAIT": "0.01"})
    content["profiles"]["p"]["faults"].insert(0, {"kind": "http_error", **ending})
    found = envelope(lab.run(content), "p")
    assert (found["points"][0]["outcome"], found["coverage"]["weakest"]) == (outcome, weakest)
