"""The trial runner, which turns a study's request into a stored trial."""

import secrets
from itertools import count

import trio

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
        self._evidence.launch_log(state.id).add(state.blank_record(spec))
        progress.trial_started(spec.id, label)
        outcome = await self._executor.run(spec, scope, state.recording_store.recordings(request))
        await self._evidence.save_trial(state.id, outcome.trial, outcome.artifacts)
        state.add_outcome(request, outcome)
        progress.trial_ended(outcome.trial, label)
        return outcome.trial

    async def recall(self, trial: Trial) -> None:
        self._state.recall(trial, (await self._evidence.load_trial(trial.id)).artifacts)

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
            state.workflow.invariants(request.drawn or task),
            reference=state.recording_store.reference(request.subject),
        )
        return state.precedents.added_to(spec)
