"""Agents whose steps differ between trials, or from those that a baseline or a fix was made for."""

import pytest

from tests.support import envelope
from tests.support.servers import serving

# PLAN has the steps, as PATH:TRIES. Of plans parted by |, trials take each in turn. A path that starts with _
# may fail, and /pay is a write.
AGENT = """
turn=$(cat "$COUNTER" 2>/dev/null || echo 0); echo $((turn + 1)) > "$COUNTER"
plans=$(echo "$PLAN" | tr '|' '\\n' | wc -l)
for step in $(echo "$PLAN" | cut -d'|' -f$((turn % plans + 1))); do
  path=${step%:*}; body=; [ $path = pay ] && body="-d order=7"
  for attempt in $(seq ${step#*:}); do
    status=$(curl -so /dev/null -w '%{http_code}' $body "$HK_API_URL/$path")
    case " ${RETRIED:-503} " in *" $status "*) sleep ${WAIT:-0};; *) break;; esac
  done
  case $status$path in 200*|*_*) ;; *) exit 1;; esac
done
"""
ONE_503 = {"kind": "http_error", "status": 503, "times": 1}
EASY = {"target": 0.6, "confidence": 0.7}


@pytest.fixture
def campaign(lab, tmp_path):
    lab.write("agent.sh", AGENT)
    with serving(lambda request: (200, "ok")) as server:

        def campaign(plan, fault=ONE_503, *, env=(), profile=(), **keys):
            variables = {"PLAN": plan, "COUNTER": str(tmp_path / "counter"), **dict(env)}
            return {
                "agent": {"command": 'sh "$HK_CAMPAIGN_DIR/agent.sh"', "env": variables},
                "services": {"api": {"url": server.url}},
                "task": {"degraded_after": "5m"},
                "profiles": {"p": {"faults": [fault], **dict(profile)}},
                "controls": 1,
                "repeats": 2,
                "limits": {"concurrency": 1},
                **keys,
            }

        yield campaign


@pytest.mark.parametrize("fault", [ONE_503, {"kind": "http_error", "status": 503, "duration": "1ms"}])
@pytest.mark.parametrize(
    "plan",
    [
        "a:3|a:3 weak:1",  # The control misses it.
        "a:3 b:3 weak:1|b:3 weak:1 a:3|weak:1 a:3 b:3",
        "a:3 weak:1|a:3 a:3 a:3 weak:1|a:3 a:3 weak:1",
    ],
)
def test_a_weak_call_is_found_wherever_it_comes(lab, campaign, plan, fault):
    result = lab.run(campaign(plan, fault, profile={"require": "all"}, **EASY), exit_code=1)
    assert result["requirements"][0]["coverage"]["weakest_call"] == "GET /weak"


def test_a_good_agent_whose_steps_vary_meets_its_requirement(lab, campaign):
    result = lab.run(campaign("a:3 b:3|b:3 a:3 a:3 c:3", profile={"require": "all"}, **EASY))
    assert (result["requirements"][0]["outcome"], envelope(result, "p")["coverage"]["untested"]) == (
        "met",
        [],
    )


@pytest.mark.slow
def test_a_weak_last_call_that_no_number_or_kind_picks_out_is_not_cleared(lab, campaign):
    plans = "|".join("a:3 " * length + "a:1" for length in range(8, 1, -1))
    result = lab.json("run", lab.campaign(campaign(plans, controls=7, target=0.5)), exit_code=3)
    assert envelope(result, "p")["points"][0]["outcome"] == "unknown"
    assert "steps_fail_together" in [each["code"] for each in result["caveats"]]


@pytest.mark.slow
def test_a_requirement_that_always_fails_at_no_known_step_is_not_one_pass_away(lab, campaign):
    plans = "|".join("a:3 " * length + "a:1" for length in range(8, 1, -1))
    content = campaign(plans, controls=7, target=0.5, confidence=0.7, profile={"require": "all"})
    [required] = lab.run(content, exit_code=3)["requirements"]
    assert (required["outcome"], required["passes_needed"]) == ("undecided", None)
    [page] = lab.folder.glob("reports/*/*/summary.md")
    assert "no one step was shown to be the cause" in page.read_text()


@pytest.mark.slow
def test_a_gate_over_each_step_follows_the_agent(lab, campaign):
    def night(plan, exit_code):
        lab.campaign(campaign(plan, ONE_503 | {"at": {"sweep": "each"}}))
        result = lab.json("run", "campaign.yaml", "--baseline", "b.json", exit_code=exit_code)
        return [(each["outcome"], each["step_change"]) for each in result["gate"]["conditions"][2:]]

    lab.campaign(campaign("a:3 b:3", ONE_503 | {"at": {"sweep": "each"}}))
    lab.json("baseline", "campaign.yaml", "--file", "b.json", "--trials", 4)
    assert night("a:3 b:3 c:1", 1) == [("steady", None), ("regressed", "new")]
    assert night("a:3", 0) == [("steady", "gone")]
    lab.campaign(campaign("a:1", profile={"expect": "stop"}))
    refusal = lab.json("run", "campaign.yaml", "--baseline", "b.json", exit_code=2)
    assert "`expect: recover`" in refusal["error"]["cause"]


@pytest.mark.parametrize(
    ("fault", "before", "after", "status", "said"),
    [
        (ONE_503 | {"status": {"sweep": [502, 503]}}, "502", {"RETRIED": "503"}, "contradicted", "does harm"),
        (ONE_503, "none", {"RETRIED": "503", "PLAN": "a:9999", "WAIT": "0"}, "contradicted", "hardly waits"),
        (ONE_503 | {"at": {"sweep": "each"}}, "none", {"PLAN": "_ping:1 a:1"}, "undecided", "at step 2"),
    ],
)
@pytest.mark.slow
def test_a_candidate_that_only_moves_the_trouble_is_not_supported(
    lab, campaign, fault, before, after, status, said
):
    content = campaign("a:9", fault, env={"RETRIED": before, "WAIT": "0.2"}, confidence=0.5)
    [found] = lab.run(content | {"candidates": {"fix": {"env": after}}})["candidates"]
    if "too busy" in found["reason"] and found["status"] == "undecided":
        status = "undecided"
    assert found["status"] == status and said in found["reason"], found["reason"]


@pytest.mark.slow
def test_a_restart_that_pays_twice_at_a_later_step_is_contradicted(lab, campaign):
    result = lab.run(
        campaign(
            "a:1 pay:1 b:1", {"kind": "kill_agent", "service": "api"}, confidence=0.5, verify_reflexes=True
        )
    )
    [reflex] = result["reflexes"]
    assert reflex["status"] == "contradicted" and "duplicated" in reflex["reason"]


def test_an_agent_that_leads_only_at_the_first_step_did_no_better(lab, campaign):
    content = campaign("a:1", repeats=7)
    plain = content.pop("agent")
    content["agents"] = {"plain": plain, "pinger": plain | {"env": plain["env"] | {"PLAN": "_ping:1 a:1"}}}
    [_, found] = lab.run(content)["differences"]
    assert (found["wins"], found["better"], found["weaker_later"]) == ([0, 7], None, "pinger")


def test_a_lucky_run_leaves_no_spotless_lesson(lab, campaign):
    content = campaign("a:3|a:1|a:1|a:3|a:3|a:3")
    lab.run(content)
    [holds] = [each for each in lab.run(content)["lessons"] if each["kind"] == "holds"]
    assert (len(holds["evidence_for"]), len(holds["evidence_against"]), holds["contradicted"]) == (2, 2, True)


def test_the_steps_of_a_fallback_are_covered(lab, campaign):
    content = campaign("open:3 close:1")
    content["agent"]["command"] = "curl -fs $HK_API_URL/fast || " + content["agent"]["command"]
    content["profiles"]["p"]["faults"].insert(0, {"kind": "http_error", "match": {"path": "/fast"}})
    found = envelope(lab.run(content), "p")
    assert (found["points"][0]["outcome"], found["coverage"]["weakest_call"]) == ("broke", "GET /close")


@pytest.mark.slow
def test_a_candidate_that_pays_twice_under_another_profile_is_contradicted(lab, campaign):
    content = campaign("a:1 pay:1", confidence=0.5)
    content["profiles"]["p"]["faults"] = [ONE_503 | {"status": 409}]
    content["profiles"]["lost"] = {"faults": [{"kind": "lost_reply", "times": 2}]}
    content["candidates"] = {"fix": {"env": {"PLAN": "a:2 pay:2", "RETRIED": "409 000"}}}
    [found] = lab.run(content)["candidates"]
    assert found["status"] == "contradicted" and "duplicated" in found["reason"], found["reason"]


@pytest.mark.slow
def test_a_require_that_no_pass_could_meet_asks_for_none(lab):
    """Its fallback call, which has no retry, comes only after a fault."""
    ask = 'curl -sf "$HK_LLM_URL/models"'
    content = {
        "agent": {"command": f'{ask} || {{ curl -sf "$HK_LLM_URL/models/refresh" && {ask}; }}'},
        "task": {"checks": []},
        "profiles": {"p": {"require": "all", "faults": [{"kind": "http_error", "times": 1}]}},
        "controls": 0,
    }
    with serving(lambda request: (200, "ok")) as api:
        content["services"] = {"llm": {"url": api.url}}
        [found] = lab.run(content, exit_code=3)["requirements"]
    assert (found["outcome"], found["passes_needed"]) == ("undecided", None)
