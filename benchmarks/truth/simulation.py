"""Campaigns through the product's API, workflows, dispatcher and run state, with simulated trials on a
virtual clock. All of it follows from the case's seed."""

import random
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import trio
from trio.testing import MockClock

from benchmarks.truth.grammar import Setup
from benchmarks.truth.runner import Ran, Runner
from benchmarks.truth.simulated_trial import SimulatedTrial, hits_in
from benchmarks.truth.spending import spent
from hardknock_chaos import api
from hardknock_chaos.campaign.hashes import digest, settings_hashes
from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.results import RunResult, Trial, Verdict
from hardknock_chaos.results.fixes import WORKING_TREE
from hardknock_chaos.scheduler import commands
from hardknock_chaos.scheduler.budget import RunBudget
from hardknock_chaos.scheduler.dispatch import Dispatcher
from hardknock_chaos.scheduler.options import RunOptions
from hardknock_chaos.scheduler.state import RunState
from hardknock_chaos.studies.against.change import Change
from hardknock_chaos.studies.study import TrialRequest
from hardknock_chaos.studies.workflows.against import AgainstWorkflow
from hardknock_chaos.trial.spec import TrialSpec

Mask = Callable[[Trial, str], Verdict | None]
"""From a trial and its luck, the verdict that it gets in place of its own."""

_BASELINE_TRIALS = 30


class Simulation(Runner):
    def __init__(self, folder: Path, seed: int, mask: Mask | None = None) -> None:
        super().__init__(folder)
        self._rng = random.Random(f"runs {seed}")
        self._mask = mask

    def run(self, setup: Setup, *, against_baseline: bool = False) -> Ran:
        file, run = self._prepare(setup)
        with patch.multiple(api, run_and_write_reports=run.run_workflow, prepare_folder=lambda _: None):
            result = api.run_campaign(file, baseline=self.baseline if against_baseline else None)
        self.trials += len(result.trials)
        return Ran(setup, result, run.hits)

    def compare(self, setup: Setup, *, is_replayed: bool) -> Ran:
        """As `run --against`, with the candidate for the working tree. With `is_replayed`, the product
        takes the services for strict replays, and spends its trials as it would there."""
        file, run = self._prepare(setup)
        campaign = load_campaign(file)
        campaign = campaign.model_copy(update={"candidates": {WORKING_TREE: campaign.candidates["fix"]}})
        options = RunOptions(partial(AgainstWorkflow, Change("HEAD", "0" * 40)))
        with patch.object(Campaign, "is_all_replayed", is_replayed):
            result = run.run_workflow(campaign, options)
        self.trials += len(result.trials)
        return Ran(setup, result, run.hits)

    def record(self, setup: Setup, detect: float | None = None) -> RunResult:
        file, run = self._prepare(setup)
        with patch.object(commands, "run_workflow", run.run_workflow):
            recorded = commands.record_baseline(
                load_campaign(file), self.baseline, _BASELINE_TRIALS, RunOptions(), detect
            )
        self.trials += len(recorded.result.trials)
        return recorded.result

    def _prepare(self, setup: Setup) -> tuple[Path, "SimulatedRun"]:
        return self.write(setup, "http://127.0.0.1:9"), self._run_of(setup, self._rng.getrandbits(31))

    def _run_of(self, setup: Setup, seed: int) -> "SimulatedRun":
        return SimulatedRun(setup, seed, self._mask)


class SimulatedRun:
    """Stands in for `run_workflow` and its trial runner, with no workspace, evidence or signals."""

    def __init__(self, setup: Setup, seed: int, mask: Mask | None) -> None:
        self.hits: dict[str, Counter[int]] = {}
        self._setup, self._seed, self._mask = setup, seed, mask
        self._tries: Counter[str] = Counter()
        self._launches = self._starts = 0

    def run_workflow(self, campaign: Campaign, options: RunOptions, *_: object) -> RunResult:
        self._campaign = campaign
        with (
            patch("secrets.randbelow", lambda _: self._seed),
            # Trio shuffles the tasks that are ready. These two are its hook for tests that must repeat.
            patch("trio._core._run._ALLOW_DETERMINISTIC_SCHEDULING", True),
            patch("trio._core._run._r", random.Random(self._seed)),
        ):
            self._state = state = RunState(campaign, options.workflow, RunBudget(campaign.limits))
            state.start(_pins_of(campaign))
            trio.run(self._run_stages, clock=MockClock(autojump_threshold=0))
        return state.result()

    async def _run_stages(self) -> None:
        state = self._state
        dispatcher = Dispatcher(
            self, state.budget, state.errors, self._campaign.concurrency, state.workflow.preflight.pool
        )
        for studies in state.workflow.stages():
            await dispatcher.run(studies)

    async def run(self, request: TrialRequest, scope: trio.CancelScope) -> Trial:
        state, outage_from = self._state, self._setup.outage_from
        self._launches += 1
        self._starts += request.mutant is None
        degraded_after = state.workflow.degraded_after(request)
        spec = TrialSpec(f"t-{self._launches}", request, state.seed, degraded_after, launch=self._launches)
        is_down = outage_from is not None and self._starts > outage_from
        simulated = SimulatedTrial(spec, self._campaign, luck := self._luck(request), is_down)
        trial, history = await simulated.run()
        if self._mask and (verdict := self._mask(trial, luck)):
            trial = simulated.masked(verdict)
        if (spends := self._setup.agent.spends) and not request.mutant:
            trial = trial.model_copy(update=spent(spends, luck))
        self.hits[trial.id] = hits_in(history)
        state.add(trial, history)
        return trial

    def _luck(self, request: TrialRequest) -> str:
        """Fresh for every trial, and yet the same for the same order in a second run of the case."""
        name = repr(
            (self._seed, request.purpose, request.subject, request.profile, request.levels, request.repeat)
        )
        self._tries[name] += 1
        return f"{name} {self._tries[name]}"


def _pins_of(campaign: Campaign) -> dict[str, object]:
    settings = settings_hashes(campaign)
    return {
        "tree": "",
        "campaign": digest(settings),
        "settings": settings,
        "graders": dict.fromkeys(campaign.tasks, ""),
        "agents": {name: {"version": None, "files": ""} for name in campaign.agents},
        "services": dict.fromkeys(campaign.services, ""),
        "candidates": dict.fromkeys(campaign.candidates, ""),
    }
