"""Campaigns on a task set, through the real workflow and dispatcher, with simulated trials."""

import json
from dataclasses import asdict, replace

import trio
from trio.testing import MockClock

from benchmarks.truth.grammar import Agent, Step
from benchmarks.truth.simulated_trial import SimulatedTrial
from benchmarks.truth.simulation import _pins_of
from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.scheduler.budget import RunBudget
from hardknock_chaos.scheduler.dispatch import Dispatcher
from hardknock_chaos.scheduler.state import RunState
from hardknock_chaos.studies.stored_trials import StoredTrials, counts_against_limit
from hardknock_chaos.studies.workflows.campaign import CampaignWorkflow
from hardknock_chaos.trial.spec import TrialSpec


def retrying(*retries, wait=0, **keys):
    """An agent with a step for each number of retries."""
    return Agent(tuple(Step("call", retries=each, wait=wait) for each in retries), **keys)


UNSOLVED = retrying(2, flake=1)
HANGS_THE_CHECK = retrying(2, flake=1, hides="check")


def errors(times, **profile):
    return {"trouble": {"faults": [{"kind": "http_error", "status": 503, "times": times}], **profile}}


def set_campaign(folder, size, **keys):
    (folder / "rows.jsonl").write_text("".join(f'{{"id": "{number}"}}\n' for number in range(size)))
    content = {
        "agents": {"agent": {"command": "true"}},
        "services": {"api": {"url": "http://127.0.0.1:9"}},
        "task_set": {"file": "rows.jsonl", "prompt": "{id}", "checks": ["true"], **keys.pop("task", {})},
    }
    (folder / "campaign.yaml").write_text(json.dumps(content | keys))
    return load_campaign(folder / "campaign.yaml")


class SetRun:
    """`behaviour` gives the agent for a task's number and a request. `vacuous` tasks accept anything."""

    def __init__(
        self,
        campaign,
        behaviour,
        seed=1,
        *,
        vacuous=(),
        resumes=None,
        protects=None,
        workflow=CampaignWorkflow,
    ):
        self._behaviour, self._vacuous = behaviour, vacuous
        self.state = state = RunState(
            campaign.model_copy(update={"seed": seed}), workflow, RunBudget(campaign.limits)
        )
        state.start(_pins_of(campaign))
        self.histories = dict(resumes.histories) if resumes else {}
        self.launched = []
        if resumes:
            state.trials += (stored := resumes.result.trials)
            answers = StoredTrials(stored, lambda each: state.blank_record(TrialSpec("", each, seed)))
            state.budget.resume(answers, sum(map(counts_against_limit, stored)), 0)
        if protects:
            state.workflow.preflight.pool.guarded = {"agent": protects}
        self._before = len(state.trials)
        trio.run(self._run_stages, clock=MockClock(autojump_threshold=0))
        self.result = state.result()

    @property
    def starts(self):
        return sum(request.mutant is None for request in self.launched)

    async def _run_stages(self):
        state = self.state
        pool = state.workflow.preflight.pool
        dispatcher = Dispatcher(self, state.budget, state.errors, state.campaign.concurrency, pool)
        for studies in state.workflow.stages():
            await dispatcher.run(studies)

    async def run(self, request, scope):
        state, number = self.state, int(request.drawn)
        self.launched.append(request)
        launch = self._before + len(self.launched)
        campaign, name = state.campaign.for_task(request.drawn), request.subject.agent
        env = {"AGENT": json.dumps(asdict(self._behaviour(number, request)))}
        agents = {name: campaign.agents[name].model_copy(update={"env": env})}
        spec = TrialSpec(
            f"t-{launch}", request, state.seed, state.workflow.degraded_after(request), launch=launch
        )
        accepts = request.mutant and number in self._vacuous
        if accepts:
            spec = replace(spec, request=replace(request, mutant=None))
        luck = f"{state.seed} {launch}"
        trial, history = await SimulatedTrial(
            spec, campaign.model_copy(update={"agents": agents}), luck
        ).run()
        trial = trial.model_copy(update={"mutant": request.mutant})
        self.histories[trial.id] = history
        state.add(trial, history)
        return trial

    async def recall(self, trial):
        await trio.lowlevel.checkpoint()
        self.state.recall(trial, Artifacts(self.histories[trial.id], b"", b"", b""))
