"""How a run spends its trials, and what it expects to spend, through the real dispatcher."""

from functools import partial
from types import SimpleNamespace

import pytest
import trio

from hardknock_chaos import run_campaign
from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.history import History
from hardknock_chaos.progress import Silence
from hardknock_chaos.results import Trial
from hardknock_chaos.scheduler.budget import RunBudget
from hardknock_chaos.scheduler.dispatch import Dispatcher
from hardknock_chaos.scheduler.state import RunState
from hardknock_chaos.studies.fixes.ranking import ranked
from hardknock_chaos.studies.workflows.baseline import BaselineWorkflow
from hardknock_chaos.studies.workflows.campaign import CampaignWorkflow
from tests.scheduler.parts import ASK, REFUSAL, campaign
from tests.studies.fixes.simulation import proposal

SWEEP = {"faults": [{"kind": "latency", "delay": {"sweep": ["1s", "2s", "3s"]}}]}
API = {"url": "http://127.0.0.1:9"}
STRICT = API | {"replay": "strict", "cassette": "cassette.json"}


class InOrder(CampaignWorkflow):
    takes_profiles_in_order = True


def simulated(lab, workflow=CampaignWorkflow, cause=lambda request: None, api=API, **keys):
    async def execute(request, scope):
        await trio.lowlevel.checkpoint()
        fields = {name: getattr(request, name) for name in ("purpose", "profile", "levels", "repeat")}
        why = request.profile and cause(request)
        fields |= {
            "verdict": "inconclusive" if why else "pass",
            "cause": why,
            "faults_fired": 1,
            "fired": [1],
        }
        trial = Trial(id=f"t-{len(state.trials)}", agent="agent", task="task", steps={"api": 1}, **fields)
        state.add(trial, History())
        return trial

    async def run():
        dispatcher = Dispatcher(SimpleNamespace(run=execute), state.budget, state.errors, 2)
        for studies in state.workflow.stages():
            await dispatcher.run(studies)

    content = {"agent": {"command": "true"}, "services": {"api": API}, "controls": 1, "repeats": 1}
    loaded = load_campaign(lab.campaign(content | {"profiles": dict.fromkeys("abc", SWEEP)} | keys))
    state = RunState(loaded, workflow, RunBudget(loaded.limits))
    loaded.services["api"] = loaded.services["api"].model_copy(update=api)  # It has no cassette to load.
    trio.run(run)
    return state.result()


def test_a_limit_cuts_the_last_profiles_if_they_are_taken_in_order(lab):
    result = simulated(lab, InOrder, limits={"trials": 5})
    assert sorted(trial.profile for trial in result.trials if trial.profile) == ["a", "a", "a", "b"]
    assert result.exit_code == 3
    assert len(simulated(lab, InOrder).trials) == 10


@pytest.mark.parametrize(
    ("api", "causes", "keys", "exit_code"),
    [
        (STRICT, ["needs_live_model", "half_done"], {}, 0),
        (STRICT, ["needs_live_model", "possible_duplicate"], {}, 3),
        (STRICT, ["needs_live_model"] * 2, {"profiles": {"a": SWEEP | {"require": "all"}}}, 3),
        (API, ["half_done"] * 2, {}, 3),
    ],
)
def test_what_a_strict_replay_cannot_settle_is_unknown_but_no_fault_of_the_run(
    lab, api, causes, keys, exit_code
):
    result = simulated(lab, cause=lambda request: causes[request.levels["0.delay"] > 1000], api=api, **keys)
    assert result.exit_code == exit_code
    assert {point.outcome for each in result.envelopes for point in each.points} == {"unknown"}
    assert exit_code or {each.code for each in result.caveats} >= {"beyond_the_recording"}


def test_a_baseline_names_in_one_note_what_the_recording_cannot_settle(lab):
    result = simulated(lab, partial(BaselineWorkflow, 30), lambda request: "needs_live_model", STRICT)
    [note] = [each for each in result.caveats if each.code != "no_checks"]
    assert (note.code, "9 conditions" in note.text) == ("beyond_the_recording", True)
    assert result.exit_code == 0


def test_reflexes_for_the_worst_failures_come_first_and_likenesses_last():
    def reflex(id, profile, algorithm, trial):
        fields = {"profile": profile, "strategy": {"algorithm": algorithm}, "provenance": {"trials": [trial]}}
        return proposal(**fields).model_copy(update={"reflex_id": id})

    backoff = "exponential_backoff_with_full_jitter"
    reflexes = [
        reflex("outage", "outage", backoff, "gave_up"),
        reflex("throttled", "throttled", backoff, "gave_up"),
        reflex("restart", "stall", "restart_agent", "hang"),
        reflex("deadline", "stall", "deadline_and_retry", "hang"),
        reflex("hold", "cut", "hold_stream_and_retry", "false_success"),
    ]
    trials = {name: SimpleNamespace(findings=[name]) for name in ("gave_up", "hang", "false_success")}
    order = [each.reflex_id for each in ranked(reflexes, trials, ["throttled", "outage", "stall", "cut"])]
    assert order == ["hold", "deadline", "throttled", "restart", "outage"]


@pytest.mark.slow
def test_only_so_many_reflexes_are_tested_and_the_forecast_ends_at_the_truth(lab, monkeypatch):
    class Watcher(Silence):
        totals = ()

        def forecast(self, trials, seconds_allowed):
            assert 0 < seconds_allowed <= 3600
            self.totals += (trials,)

    lost = {"kind": "lost_reply", "service": "llm", "times": 1, "at": {"sweep": "each"}}
    profiles = {"lost": lost, "throttled": REFUSAL | {"times": 1}}
    content = campaign(f"{ASK} && {ASK}", profiles=profiles, verify_reflexes=True, limits={"reflexes": 1})
    monkeypatch.chdir(lab.folder)
    result = run_campaign(lab.campaign(content), progress=(watcher := Watcher()))
    statuses = {each.profile: each.status for each in result.reflexes}
    assert (statuses, result.exit_code) == ({"lost": "supported", "throttled": "candidate"}, 0)
    (left_out,) = [each for each in result.caveats if each.code == "reflexes_not_tested"]
    assert next(each.reflex_id for each in result.reflexes if each.profile == "throttled") in left_out.text
    assert watcher.totals[0] > 30
    assert watcher.totals[-1] == len(result.trials)
