"""A run from start to result."""

import secrets
import signal
import threading
from contextlib import ExitStack
from itertools import count

import trio

from hardknock_chaos.analysis.lessons.merging import lessons_of
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.common.units import a_few_of, counted
from hardknock_chaos.dojo.snapshots.snapshot import Snapshot
from hardknock_chaos.errors import ExitCode, HardknockError, HarnessError, leaves
from hardknock_chaos.evidence.running.run_files import PendingReport
from hardknock_chaos.evidence.store import Evidence, open_evidence
from hardknock_chaos.results import RunResult, Trial
from hardknock_chaos.scheduler.ending import RESUMABLE
from hardknock_chaos.scheduler.executor import Executor, Job
from hardknock_chaos.scheduler.options import RunOptions
from hardknock_chaos.scheduler.pins.adopting import adopt_unpinned
from hardknock_chaos.scheduler.pins.present import own_output_of
from hardknock_chaos.scheduler.precedents import Precedents
from hardknock_chaos.scheduler.resources.descriptors import secure_descriptors
from hardknock_chaos.scheduler.resources.service_locks import lock_services
from hardknock_chaos.scheduler.resources.snapshots import snapshot_of
from hardknock_chaos.scheduler.resume.inputs import RunInputs
from hardknock_chaos.scheduler.resume.unfinished import (
    Unfinished,
    claim_unfinished,
    lacks_trials,
    refuse_changes,
    store_lost_trials,
)
from hardknock_chaos.scheduler.saving import Saver
from hardknock_chaos.scheduler.state import RunState
from hardknock_chaos.studies.fixes.merging import as_first_known
from hardknock_chaos.studies.stored_trials import StoredTrials, counts_against_limit
from hardknock_chaos.studies.study import TrialRequest
from hardknock_chaos.trial.environment.secrets import redactor_for
from hardknock_chaos.trial.record import unfinished_record
from hardknock_chaos.trial.spec import TrialSpec

__all__ = ["RunOptions", "conduct"]


def conduct(campaign: Campaign, options: RunOptions) -> RunResult:
    """It blocks. In the main thread, SIGINT and SIGTERM end the run early."""
    secure_descriptors()
    run = Run(campaign, options)
    try:
        return trio.run(run.complete)
    except ExceptionGroup as group:
        error = leaves(group)[0]
        if isinstance(error, HarnessError) and run.can_be_resumed:
            fix = f"{error.fix or ''} Then continue with --resume.".strip()
            raise HarnessError(error.cause, fix) from None
        if isinstance(error, HardknockError):
            raise error from None
        raise


class Run:
    _evidence: Evidence
    _executor: Executor
    _saver: Saver
    _inputs: RunInputs

    def __init__(self, campaign: Campaign, options: RunOptions) -> None:
        self.can_be_resumed = False
        self._campaign = campaign
        self._options = options
        self._progress = options.progress
        self._state = RunState(campaign, options, self._execute)
        self._precedents = Precedents()
        self._own_output = own_output_of(campaign, options.own_output)
        self._redact = redactor_for(campaign).value
        self._resumed: Unfinished | None = None
        self._launches = count(1)
        self._locks = ExitStack()
        self._preparing = trio.CancelScope()
        self._signal: ExitCode | None = None

    async def complete(self) -> RunResult:
        async with trio.open_nursery() as watchers:
            if threading.current_thread() is threading.main_thread():
                await watchers.start(self._watch_signals)
            watchers.start_soon(self._watch_clock)
            async with open_evidence() as self._evidence:
                if self._options.resume:
                    await self._claim()
                with self._locks:
                    result = await self._conduct()
            watchers.cancel_scope.cancel()
        return result

    async def _claim(self) -> None:
        self._resumed = await claim_unfinished(self._evidence, self._campaign, self._state.workflow)
        if self._resumed:
            self._state = RunState(self._campaign, self._options, self._execute, self._resumed)
        else:
            self._progress.note("There is no unfinished run to resume, so this is a new one.")

    async def _conduct(self) -> RunResult:
        campaign, state = self._campaign, self._state
        if self._options.recordings_of:
            await state.recording_store.restock(self._options.recordings_of.trials, self._evidence)
            for trial in self._options.recordings_of.trials:
                if trial.purpose == "control" and trial.succeeded:
                    self._precedents.observe(trial, (await self._evidence.load_trial(trial.id)).artifacts)
        self._inputs = RunInputs(campaign, self._own_output, self._evidence.home, state.id)
        snapshot = self._options.snapshot
        with self._preparing:
            snapshot = snapshot or await self._take_snapshot()
        if snapshot is not None:
            state.surroundings = snapshot.surroundings
            job = Job(campaign, snapshot, self._own_output, state.charge, self._progress.note)
            async with self._options.executor(job) as self._executor:
                await self._prepare()
                if state.context.pins or not self._resumed:
                    await self._run_stages()
        if self._resumed and not state.context.pins:  # It was stopped before it could be checked.
            before = self._resumed.result
            status = "interrupted" if self._signal else "stopped"
            return before.model_copy(
                update={"status": status, "exit_code": self._signal or ExitCode.NO_SOUND_ANSWER}
            )
        result = state.result(self._signal)
        caveats = [*result.caveats, *([] if self._signal else await self._inputs.caveats())]
        lessons = lessons_of(result, await self._evidence.lessons())
        result = result.model_copy(update={"lessons": lessons, "caveats": caveats})
        if lacks_trials(result):
            await self._inputs.note_outputs()
        await self._evidence.save_run(result, campaign.file)
        return result

    async def _take_snapshot(self) -> Snapshot:
        snapshot = await snapshot_of(self._campaign, self._own_output)
        if self._resumed:
            return await self._inputs.compare(snapshot, self._resumed.result.pins["tree"])
        return snapshot

    async def _prepare(self) -> None:
        state = self._state
        with trio.CancelScope() as self._preparing:
            if state.dispatcher.stopped_by is None:
                pins, contracts = await self._executor.prepare()
                await lock_services(self._campaign, self._locks, self._progress.note)
                state.context.pins.update(pins)
                state.contracts = {each.task: each for each in contracts}

    async def _take_up(self, resumed: Unfinished) -> None:
        state, before = self._state, resumed.result
        refuse_changes(
            before, self._campaign, state.context.pins, self._inputs.in_workspace, self._inputs.others
        )
        if names := self._inputs.passed_over:
            self._progress.note(f"Taken for the run's own output, and not compared: {a_few_of(names)}.")
        state.trials += [*before.trials, *await store_lost_trials(self._evidence, before)]
        for control, recordings in resumed.recorded:
            state.recording_store.keep(control, recordings)
        self._launches = count(1 + max((trial.launch or 0 for trial in state.trials), default=0))
        earlier = StoredTrials(state.trials, lambda request: self._blank(TrialSpec("", request, state.seed)))
        started = sum(map(counts_against_limit, state.trials))
        state.dispatcher.resume(earlier, self._observe_again, started, resumed.spent)
        self._saver.behind = kept = sum(trial.is_finished for trial in state.trials)
        await self._saver.save_as_running(before)
        self._progress.note(f"Resuming {state.id}, which has {counted(kept, 'finished trial')}.")

    async def _run_stages(self) -> None:
        state = self._state
        self._saver = Saver(self._evidence, state, self._campaign.file)
        if self._resumed:
            await self._take_up(self._resumed)
        if state.workflow.kind in RESUMABLE:
            await self._inputs.record()
        if state.context.pins:
            await adopt_unpinned(self._evidence, self._campaign, state.context.pins)
        own = {trial.id for trial in state.trials}
        for reflex in await self._evidence.reflexes():
            state.context.known[reflex.reflex_id] = as_first_known(reflex, own) if own else reflex
        await self._saver.save_so_far()
        if self._options.owes_report:
            PendingReport(self._evidence.home, state.id).create()
        self.can_be_resumed = state.workflow.kind in RESUMABLE
        left = max(0, state.workflow.planned - sum(trial.is_finished for trial in state.trials))
        self._progress.run_started(state.id, self._campaign.name, state.seed, left)
        if (most := state.workflow.most_trials) > state.workflow.planned:
            self._progress.note(f"Their results may call for more trials, up to {most} in all.")
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._saver.keep_saving)
            if self.can_be_resumed:
                nursery.start_soon(self._inputs.show_life)
            for studies in state.workflow.stages():
                await self._saver.save_so_far()
                await state.dispatcher.run(studies)
            nursery.cancel_scope.cancel()

    async def _execute(self, request: TrialRequest, scope: trio.CancelScope) -> Trial:
        state, workflow = self._state, self._state.workflow
        spec = TrialSpec(
            f"t-{secrets.token_hex(6)}",
            request,
            state.seed,
            workflow.degraded_after(request),
            state.contracts[request.subject.task].hash,
            self._options.keep_worktrees,
            next(self._launches),
            state.context.invariants.get(request.subject.task, ()),
        )
        spec = self._precedents.added_to(spec)
        await self._log_launch(spec)
        label = workflow.label(request)
        self._progress.trial_started(spec.id, label)
        outcome = await self._executor.run(spec, scope, state.recording_store.recordings(request))
        await self._evidence.save_trial(state.id, outcome.trial, outcome.artifacts)
        state.recording_store.keep(outcome.trial, outcome.artifacts.recordings)
        state.trials.append(outcome.trial)
        self._precedents.observe(outcome.trial, outcome.artifacts)
        workflow.observe(outcome.trial, outcome.artifacts.history)
        self._saver.behind -= outcome.trial.is_finished
        self._progress.trial_ended(outcome.trial, label)
        if outcome.changed_file:
            state.dispatcher.stop("changed_file", outcome.changed_file)
        return outcome.trial

    async def _log_launch(self, spec: TrialSpec) -> None:
        """Not once the run is falling: a resume would take it for a trial that died while under way."""
        await trio.lowlevel.checkpoint_if_cancelled()
        self._evidence.launch_log(self._state.id).add(self._blank(spec))

    def _blank(self, spec: TrialSpec) -> Trial:
        return unfinished_record(spec, self._campaign, self._redact)

    async def _observe_again(self, trial: Trial) -> None:
        artifacts = (await self._evidence.load_trial(trial.id)).artifacts
        self._precedents.observe(trial, artifacts)
        self._state.workflow.observe(trial, artifacts.history)
        self._saver.behind -= 1

    async def _watch_signals(self, task_status: trio.TaskStatus[None]) -> None:
        with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as received:
            task_status.started()
            async for number in received:
                if self._signal is None:
                    self._signal = ExitCode(128 + number)
                    self._progress.note("Stopping. Finished trials are kept.")
                    self._state.dispatcher.stop("interrupt")
                    self._preparing.cancel()

    async def _watch_clock(self) -> None:
        await trio.sleep(self._campaign.limits.duration)
        if self._signal is None:
            self._state.dispatcher.stop("duration")
            self._preparing.cancel()
