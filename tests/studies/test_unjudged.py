"""One rule for trials that were not judged, in every study, through the real dispatcher."""

import random
from types import SimpleNamespace

import pytest
import trio
import trio.testing

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.history import History
from hardknock_chaos.results import Trial
from hardknock_chaos.scheduler.budget import RunBudget
from hardknock_chaos.scheduler.dispatch import Dispatcher
from hardknock_chaos.scheduler.state import RunState
from hardknock_chaos.studies.workflows.campaign import CampaignWorkflow
from tests.support.servers import serving

FAULT = {"kind": "rate_limit", "service": "api", "at": 1}
LADDER = [1, 2, 3]
STUDIES = {
    "sweep": {"repeats": 10, "profiles": {"p": {"faults": [FAULT | {"times": {"sweep": LADDER}}]}}},
    "require": {"profiles": {"p": {"faults": [FAULT | {"times": {"sweep": LADDER}}], "require": "all"}}},
    "task": {"task": {"require": True}},
    "scorecards": {"agents": {name: {"command": "true"} for name in "ab"}, "controls": 30},
    "candidate": {"candidates": {"c": {"env": {"A": "1"}}}, "controls": 1},
}


def claims(lab, settings, ending):
    """The favourable claims and the damning ones. `ending(order, tries)` gives a trial's verdict."""
    content = {"agents": {"a": {"command": "true"}}, "services": {"api": {"stdio": "cat"}}, **settings}
    tries = {}

    async def execute(request, scope):
        key = (
            request.subject.agent,
            request.profile,
            str(request.levels),
            request.repeat,
            bool(request.treatment),
        )
        tries[key] = tries.get(key, 0) + 1
        verdict = ending(key, tries[key])
        await trio.sleep(1 if verdict == "pass" else 9)
        names = ("purpose", "profile", "levels", "repeat", "adaptive", "retry_of", "treatment")
        fields = {name: getattr(request, name) for name in names} | {"faults_fired": 1, "fired": [9]}
        trial = Trial(
            id=f"t-{len(state.trials)}",
            agent=key[0],
            task="task",
            verdict=verdict,
            steps={"api": 1},
            **fields,
        )
        state.add(trial, History())
        return trial

    async def run():
        dispatcher = Dispatcher(
            SimpleNamespace(run=execute), state.budget, state.errors, campaign.concurrency
        )
        for studies in state.workflow.stages():
            await dispatcher.run(studies)

    campaign = load_campaign(lab.campaign(content | {"limits": {"trials": 300}}))
    state = RunState(campaign, CampaignWorkflow, RunBudget(campaign.limits))
    trio.run(run, clock=trio.testing.MockClock(autojump_threshold=0))
    result = state.result()
    said = {(point.outcome, point.level) for each in result.envelopes for point in each.points}
    said |= {(each.outcome, None) for each in result.requirements}
    said |= {(each.status, None) for each in result.candidates}
    said |= {
        ("supported" if each.better == "a" else "contradicted", None)
        for each in result.differences
        if each.better
    }
    return [
        {claim for claim in said if claim[0] in words}
        for words in (("held", "met", "supported"), ("broke", "missed", "contradicted"))
    ]


@pytest.mark.parametrize("disguise", ["inconclusive", "error"])
@pytest.mark.parametrize("study", STUDIES)
def test_hiding_a_result_helps_no_claim(lab, study, disguise):
    made = set()
    for seed in range(6):
        rate = (0.3, 0.7, 0.97)[seed % 3]

        def truth(key, seed=seed, rate=rate):
            is_rival = key[0] == "b" or (study == "candidate" and not key[4])
            is_easy = key[1] is None and "profiles" in STUDIES[study]
            return is_easy or random.Random(f"{seed} {key}").random() < (1 - rate if is_rival else rate)

        def hiding(which, truth=truth):
            def ending(key, tries):
                # For a rival, whose failures are the agent's gain, the other results are hidden.
                is_rival = key[0] == "b" or (study == "candidate" and not key[4])
                is_easy = key[1] is None and "profiles" in STUDIES[study]
                if which is None or is_easy or truth(key) != (which != is_rival) or key[3] % 2:
                    return "pass" if truth(key) else "fail"
                return disguise if tries == 1 else "fail" if truth(key) else "pass"

            return ending

        favourable, damning = claims(lab, STUDIES[study], hiding(None))
        made |= {word for word, _ in favourable | damning}
        if study in ("sweep", "scorecards") or rate < 0.8:
            assert claims(lab, STUDIES[study], hiding(False))[0] <= favourable
        if study in ("sweep", "scorecards") or rate > 0.8:
            assert claims(lab, STUDIES[study], hiding(True))[1] <= damning
    assert len(made) >= 2


@pytest.mark.parametrize("status", [503, 402])
def test_a_service_that_goes_down_is_neither_a_hold_nor_a_regression(lab, status):
    good = [99]
    with serving(lambda request: (200 if len(server.seen) <= good[0] else status, "{}")) as server:
        content = {
            "agent": {"command": "curl -fs $HK_API_URL/work || curl -fs $HK_API_URL/work"},
            "services": {"api": {"url": server.url}},
            "profiles": {"p": {"faults": [{"kind": "rate_limit", "times": 1}]}},
            "controls": 1,
            "repeats": 5,
            "limits": {"concurrency": 1},
        }
        lab.campaign(content)
        lab.json("baseline", "campaign.yaml", "--file", "b.json", "--trials", 5)
        good[0] = len(server.seen) + 2
        result = lab.run(content, exit_code=3)
        night = lab.json("run", "campaign.yaml", "--baseline", "b.json", exit_code=3)
    [point] = result["envelopes"][0]["points"]
    assert (point["outcome"], point["pass"], point["unjudged"]) == ("unknown", 1, 4)
    assert "unjudged_trials" in [each["code"] for each in result["caveats"] if each["unsound"]]
    assert {each["outcome"] for each in night["gate"]["conditions"]} == {"unknown"}
