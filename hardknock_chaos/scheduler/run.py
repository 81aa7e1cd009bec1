"""A run from start to result: prepare, execute, summarise."""

from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from functools import partial
from time import process_time

import trio

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.plugins import passed_over, pin_plugins
from hardknock_chaos.common.units import a_few_of, counted
from hardknock_chaos.dojo.files import in_thread
from hardknock_chaos.dojo.snapshots.snapshot import Snapshot
from hardknock_chaos.errors import ExitCode, HardknockError, HarnessError, leaves
from hardknock_chaos.evidence.running.run_files import PendingReport
from hardknock_chaos.evidence.store import Evidence, open_evidence
from hardknock_chaos.progress import Forecasts
from hardknock_chaos.results import RunResult, Trial
from hardknock_chaos.results.base import FAULT_FREE
from hardknock_chaos.results.pins import Pins
from hardknock_chaos.scheduler.budget import RunBudget
from hardknock_chaos.scheduler.changes.inputs import inputs_of
from hardknock_chaos.scheduler.changes.since import KEEPING_INPUTS, since_of
from hardknock_chaos.scheduler.checkouts import checkout_of
from hardknock_chaos.scheduler.dispatch import Dispatcher
from hardknock_chaos.scheduler.executor import Executor, Job, Prepared
from hardknock_chaos.scheduler.lessons import RunLessons
from hardknock_chaos.scheduler.options import RunOptions
from hardknock_chaos.scheduler.pins.adopting import adopt_unpinned
from hardknock_chaos.scheduler.pins.present import own_output_of, snapshot_of
from hardknock_chaos.scheduler.recipe_check import recipe_check
from hardknock_chaos.scheduler.resources.service_locks import lock_services
from hardknock_chaos.scheduler.resources.setup import raise_descriptor_limit
from hardknock_chaos.scheduler.resume.inputs import RunInputs
from hardknock_chaos.scheduler.resume.unfinished import (
    claim_unfinished,
    lacks_trials,
    refuse_changes,
    store_lost_trials,
)
from hardknock_chaos.scheduler.runner import TrialRunner
from hardknock_chaos.scheduler.state import RunState

_SECONDS_BETWEEN_SAVES = 2.0
_SHARE_SPENT_SAVING = 0.01
"""A summary costs more to work out the more trials it has, so it is then saved less often."""


def run_workflow(campaign: Campaign, options: RunOptions) -> RunResult:
    """Run a workflow and return its result. Blocks; handles SIGINT and SIGTERM in the main thread."""
    raise_descriptor_limit()
    with ExitStack() as until_the_end, _ungrouped_errors():
        return trio.run(_run, campaign, options, until_the_end)


async def _run(campaign: Campaign, options: RunOptions, until_the_end: ExitStack) -> RunResult:
    budget = RunBudget(campaign.limits)
    state = RunState(campaign, options.workflow, budget, clock=options.clock)
    async with budget.watching(options.progress.note), open_evidence() as evidence:
        if options.resume:
            state = await _state_to_resume(state, options, evidence)
        run = _Run(state, options, evidence, until_the_end)
        async with run.prepare() as runner:
            if runner:
                await run.execute(runner)
        return await run.summarise()


async def _state_to_resume(new: RunState, options: RunOptions, evidence: Evidence) -> RunState:
    if unfinished := await claim_unfinished(evidence, new.campaign, new.workflow):
        return RunState(new.campaign, options.workflow, new.budget, unfinished, options.clock)
    options.progress.note("There is no unfinished run to resume, so this is a new one.")
    return new


class _Run:
    """The three phases of a run, each followed by its own steps."""

    def __init__(
        self, state: RunState, options: RunOptions, evidence: Evidence, until_the_end: ExitStack
    ) -> None:
        self._state = state
        self._campaign = state.campaign
        self._options = options
        self._note = options.progress.note
        self._evidence = evidence
        self._until_the_end = until_the_end
        self._own_output = own_output_of(state.campaign, options.own_output)
        self._inputs = RunInputs(state.campaign, self._own_output, evidence.home, state.id)
        self._lessons = RunLessons(state.campaign)
        self._seconds_to_summarise = 0.0
        self._finished_before = 0

    @asynccontextmanager
    async def prepare(self) -> AsyncIterator[TrialRunner | None]:
        """Take the snapshot, open the executor and pin the run. An early stop leaves no runner."""
        state = self._state
        state.checkout = await trio.to_thread.run_sync(checkout_of, self._campaign)
        await self._learn_from_original()
        if not (snapshot := self._options.snapshot or await self._take_snapshot()):
            yield None
            return
        job = Job(self._campaign, snapshot, self._own_output, state.budget.charge, self._note, state.repin)
        async with self._options.executor(job) as executor:
            pins, contracts = await self._pin(executor)
            if state.resumed and not pins:  # It cannot be checked against the stored run.
                yield None
                return
            stored = []
            if state.resumed:
                pins = pin_plugins(pins, state.resumed.result.pins.get("plugins", ()))
                stored = await self._reopen(state.resumed.result, pins)
            if state.workflow.is_resumable:
                await self._inputs.record()
            if pins:
                self._lessons.read_candidates(snapshot.prefix, self._options.diffs)
                await adopt_unpinned(self._evidence, self._campaign, pins)
            if pins and state.workflow.kind in KEEPING_INPUTS:
                listed = partial(inputs_of, self._campaign, snapshot, pins, self._own_output)
                state.inputs = await in_thread("list the run's files", listed)
            state.start(pins, contracts, snapshot.surroundings, await self._evidence.reflexes(), stored)
            yield TrialRunner(state, executor, self._evidence, self._options)

    async def _learn_from_original(self) -> None:
        """A replay runs no controls, so it takes their recordings and precedents from the original run."""
        for trial in self._options.recordings_of.trials if self._options.recordings_of else ():
            if trial.purpose in FAULT_FREE and trial.succeeded:
                self._state.borrow_control(trial, (await self._evidence.load_trial(trial.id)).artifacts)

    async def _take_snapshot(self) -> Snapshot | None:
        """None if the run is stopped meanwhile."""
        with self._state.budget.cancel_scope() as scope, scope:
            snapshot = await snapshot_of(self._campaign, self._own_output)
            if resumed := self._state.resumed:
                return await self._inputs.compare(snapshot, resumed.result.pins["tree"])
            return snapshot
        return None

    async def _pin(self, executor: Executor) -> Prepared:
        """The pins and contracts, which are empty if the run is stopped meanwhile."""
        budget = self._state.budget
        with budget.cancel_scope() as scope, scope:
            if budget.stopped_by is None:
                prepared = await executor.prepare()
                await lock_services(self._campaign, self._until_the_end, self._note)
                return prepared
        return {}, []

    async def _reopen(self, before: RunResult, pins: Pins) -> list[Trial]:
        """Mark the stored run as running again, unless its inputs have changed, and return its trials."""
        refuse_changes(before, self._campaign, pins, self._inputs)
        if names := self._inputs.passed_over:
            self._note(
                f"These files count as the run's own output, so they were not compared: {a_few_of(names)}."
            )
        trials = [
            *before.trials,
            *await store_lost_trials(self._evidence, before, self._inputs.last_heartbeat),
        ]
        await self._save_as_running(before)
        finished = sum(trial.is_finished for trial in trials)
        self._note(f"Resuming {before.run}, which has {counted(finished, 'finished trial')}.")
        return trials

    async def execute(self, runner: TrialRunner) -> None:
        """Dispatch the workflow's stages, one after another."""
        state, workflow = self._state, self._state.workflow
        await self._save_so_far()
        if self._options.owes_report:
            PendingReport(self._evidence.home, state.id).create()
        if workflow.is_resumable:
            self._until_the_end.enter_context(_advising_to_resume())
        self._announce()
        dispatcher = Dispatcher(
            runner, state.budget, state.errors, self._campaign.concurrency, workflow.preflight.pool
        )
        async with trio.open_nursery() as background:
            background.start_soon(self._keep_saving)
            if workflow.is_resumable:
                background.start_soon(self._inputs.heartbeat)
            for studies in workflow.stages():
                await self._save_so_far()
                self._forecast()
                await dispatcher.run(studies)
            background.cancel_scope.cancel()

    def _announce(self) -> None:
        state, planned = self._state, self._state.workflow.planned
        self._finished_before = sum(trial.is_finished for trial in state.trials)
        left = max(0, planned + state.workflow.preflight.reference_trials - self._finished_before)
        self._options.progress.run_started(state.id, self._campaign.name, state.seed, left)
        if (most := state.workflow.most_trials) > planned:
            self._note(f"Depending on their results, more trials may follow, up to {most} in all.")
        for flaw in passed_over():
            self._note(f"A plugin is left out of this run: {flaw.cause}. {flaw.fix}")

    async def _keep_saving(self) -> None:
        """Keep the stored summary fresh, so that a run that is killed, or shown meanwhile, has envelopes."""
        while True:
            await trio.sleep(max(_SECONDS_BETWEEN_SAVES, self._seconds_to_summarise / _SHARE_SPENT_SAVING))
            await self._save_so_far()
            self._forecast()

    def _forecast(self) -> None:
        state, progress = self._state, self._options.progress
        if isinstance(progress, Forecasts):
            progress.forecast(
                max(
                    0,
                    state.workflow.expected
                    + state.workflow.preflight.reference_trials
                    - self._finished_before,
                ),
                state.budget.seconds_left(),
            )

    async def _save_so_far(self) -> None:
        if self._state.is_catching_up:
            return
        began = process_time()
        result = await trio.to_thread.run_sync(self._state.draft())
        self._seconds_to_summarise = process_time() - began
        await self._save_as_running(result)

    async def _save_as_running(self, result: RunResult) -> None:
        running = result.model_copy(update={"status": "running", "exit_code": None})
        await self._evidence.save_run(running, self._campaign.file)

    async def summarise(self) -> RunResult:
        """Work out the result and its lessons, and store them."""
        state, signal = self._state, self._state.budget.signal
        if state.resumed and not state.pins:  # It was stopped before it went on, so the stored run stands.
            status = "interrupted" if signal else "stopped"
            ending = {"status": status, "exit_code": signal or ExitCode.NO_SOUND_ANSWER}
            return state.resumed.result.model_copy(update=ending)
        state.recording_store.finish()
        result = state.result()
        caveats = [*result.caveats, *([] if signal else await self._inputs.caveats())]
        lessons = await self._lessons.of(result, self._evidence)
        result = result.model_copy(update={"lessons": lessons, "caveats": caveats})
        check = await trio.to_thread.run_sync(recipe_check, result, self._campaign, self._own_output)
        since = await since_of(result, self._campaign, state.workflow, self._evidence)
        result = result.model_copy(update={"recipe_check": check, "since": since})
        if lacks_trials(result):
            await self._inputs.note_outputs()
        await self._evidence.save_run(result, self._campaign.file)
        return result


@contextmanager
def _ungrouped_errors() -> Iterator[None]:
    """Trio wraps errors in groups. One that is meant for the user is raised on its own."""
    try:
        yield
    except ExceptionGroup as group:
        if isinstance(error := leaves(group)[0], HardknockError):
            raise error from None
        raise


@contextmanager
def _advising_to_resume() -> Iterator[None]:
    try:
        yield
    except HarnessError as error:
        raise HarnessError(error.cause, f"{error.fix or ''} Then continue with --resume.".strip()) from None
