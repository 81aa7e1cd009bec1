"""The trial runner, which turns a study's request into a stored trial."""

import secrets
from itertools import count

import trio

from hardknock_chaos.campaign.plugins import pin_plugins, used_in
from hardknock_chaos.evidence.store import Evidence
from hardknock_chaos.results import Trial
from hardknock_chaos.scheduler.executor import Executor
from hardknock_chaos.scheduler.options import RunOptions
from hardknock_chaos.scheduler.state import RunState
from hardknock_chaos.studies.study import TrialRequest
from hardknock_chaos.trial.spec import TrialSpec


class TrialRunner:
    """Has the executor run each trial, then adds it to the evidence and to the run's state."""

    def __init__(self, state: RunState, executor: Executor, evidence: Evidence, options: RunOptions) -> None:
        self._state = state
        self._executor = executor
        self._evidence = evidence
        self._options = options
        self._launches = count(1 + max((trial.launch or 0 for trial in state.trials), default=0))

    async def run(self, request: TrialRequest, scope: trio.CancelScope) -> Trial:
        state, progress = self._state, self._options.progress
        spec, label = self._spec_for(request), state.workflow.label(request)
        # A run that is crashing must log no launch: a resume would take it for a trial that died midway.
        await trio.lowlevel.checkpoint_if_cancelled()
        self._evidence.launch_log(state.id).add(state.unfinished_record(spec))
        progress.trial_started(spec.id, label)
        outcome = await self._executor.run(spec, scope, state.recording_store.recordings(request))
        trial, artifacts = outcome.trial, outcome.artifacts
        await self._evidence.save_trial(state.id, trial, artifacts)
        state.recording_store.keep(trial, artifacts.recordings)
        state.precedents.observe(trial, artifacts)
        pin_plugins(state.pins, used_in(trial, artifacts.history, request.treatment))
        state.add(trial, artifacts.history)
        progress.trial_ended(trial, label)
        if outcome.changed_file:
            state.budget.stop("changed_file", outcome.changed_file)
        return trial

    async def recall(self, trial: Trial) -> None:
        artifacts = (await self._evidence.load_trial(trial.id)).artifacts
        self._state.precedents.observe(trial, artifacts)
        self._state.observe(trial, artifacts.history)

    def _spec_for(self, request: TrialRequest) -> TrialSpec:
        state, task = self._state, request.subject.task
        spec = TrialSpec(
            f"t-{secrets.token_hex(6)}",
            request,
            state.seed,
            state.workflow.degraded_after(request),
            state.contracts[task].hash,
            self._options.keep_worktrees,
            next(self._launches),
            state.workflow.invariants(task),
        )
        return state.precedents.added_to(spec)
