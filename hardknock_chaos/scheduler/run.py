"""A run from start to result."""

import secrets
import signal
import threading
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import trio

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.dojo.snapshot import Snapshot
from hardknock_chaos.errors import ExitCode
from hardknock_chaos.evidence.store import Evidence, open_evidence
from hardknock_chaos.history import Billed
from hardknock_chaos.progress import Progress
from hardknock_chaos.results import Contract, RunResult, Trial
from hardknock_chaos.scheduler.bench import open_bench, rehearse, snapshot_of
from hardknock_chaos.scheduler.dispatch import Dispatcher
from hardknock_chaos.scheduler.ending import ending_caveats, exit_code_of, status_of
from hardknock_chaos.scheduler.library import Library
from hardknock_chaos.scheduler.pins import Pins, contracts_of, model_changes, models_of, pins_of
from hardknock_chaos.studies.plan import plan_campaign
from hardknock_chaos.studies.programme import Programme
from hardknock_chaos.studies.proposals import Proposals
from hardknock_chaos.studies.scorecard import differences, samples_of, scorecard
from hardknock_chaos.studies.study import Order
from hardknock_chaos.trial.run import run_trial
from hardknock_chaos.trial.spec import Bench, TrialSpec

_SECONDS_BETWEEN_SAVES = 2.0


class Run:
    """`own_output` is what this tool writes, which is no part of the workspace."""

    _evidence: Evidence
    _bench: Bench

    def __init__(self, campaign: Campaign, progress: Progress, own_output: Sequence[Path]) -> None:
        self._id = f"r-{secrets.token_hex(4)}"
        self._seed = secrets.randbelow(2**31) if campaign.seed is None else campaign.seed
        self._started_at = datetime.now(UTC)
        self._campaign = campaign
        self._progress = progress
        self._library = Library(campaign)
        self._own_output = [*own_output, *self._library.cassettes]
        self._programme = Programme(campaign, self._library.shelf)
        self._proposals = Proposals(self._id, campaign.name)
        self._dispatcher = Dispatcher(campaign.limits, campaign.concurrency, self._execute)
        self._preparing = trio.CancelScope()
        self._trials: list[Trial] = []
        self._pins: Pins = {}
        self._contracts: dict[str, Contract] = {}
        self._spent = 0.0
        self._signal: ExitCode | None = None

    async def complete(self) -> RunResult:
        async with trio.open_nursery() as watchers:
            if threading.current_thread() is threading.main_thread():
                await watchers.start(self._watch_signals)
            watchers.start_soon(self._watch_clock)
            result = await self._conduct()
            watchers.cancel_scope.cancel()
        return result

    async def _conduct(self) -> RunResult:
        campaign = self._campaign
        async with open_evidence() as self._evidence:
            snapshot = None
            with self._preparing:
                snapshot = await snapshot_of(campaign, self._own_output)
            if snapshot is not None:
                async with open_bench(campaign, snapshot, self._own_output, self._charge) as self._bench:
                    await self._run_stages(snapshot)
            result = self._result()
            await self._evidence.save_run(result, campaign.file)
        return result

    async def _run_stages(self, snapshot: Snapshot) -> None:
        campaign = self._campaign
        with trio.CancelScope() as self._preparing:
            if self._dispatcher.stopped_by is None:
                await rehearse(self._bench)
                self._pins = await pins_of(self._bench, snapshot)
                self._contracts = {each.task: each for each in contracts_of(self._bench, self._pins)}
        await self._save_so_far()
        plan = plan_campaign(campaign)
        planned = min(plan.trials, campaign.limits.trials) + plan.mutants
        self._progress.run_started(self._id, campaign.name, self._seed, planned)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._keep_saving)
            for studies in self._programme.stages():
                await self._save_so_far()
                await self._dispatcher.run(studies)
            nursery.cancel_scope.cancel()

    async def _keep_saving(self) -> None:
        """So that a run that is killed, or looked at meanwhile, has its envelopes."""
        while True:
            await trio.sleep(_SECONDS_BETWEEN_SAVES)
            await self._save_so_far()

    async def _save_so_far(self) -> None:
        running = self._result().model_copy(update={"status": "running", "exit_code": None})
        await self._evidence.save_run(running, self._campaign.file)

    async def _execute(self, order: Order, scope: trio.CancelScope) -> Trial:
        degraded_after, contract = self._programme.degraded_after(order), self._contracts[order.subject.task]
        spec = TrialSpec(f"t-{secrets.token_hex(6)}", order, self._seed, degraded_after, contract.hash)
        label = self._programme.label(order)
        self._progress.trial_started(spec.id, label)
        outcome = await run_trial(spec, self._bench, scope, self._library.tapes(order))
        await self._evidence.save_trial(self._id, outcome.trial, outcome.artifacts)
        self._library.keep(outcome.trial, outcome.artifacts.recordings)
        self._trials.append(outcome.trial)
        self._proposals.consider(outcome.trial, outcome.artifacts.history)
        self._progress.trial_ended(outcome.trial, label)
        if outcome.changed_file:
            self._dispatcher.stop("changed_file", outcome.changed_file)
        return outcome.trial

    def _charge(self, bill: Billed) -> None:
        self._spent += bill.cost or 0
        if (limit := self._campaign.limits.cost) is None:
            return
        if bill.cost is None:
            model = bill.asked or bill.answered or "with no name"
            self._dispatcher.stop(
                "no_price", f"limits.cost cannot be kept, as the model {model} has no price."
            )
        elif self._spent >= limit:
            self._dispatcher.stop("cost")

    async def _watch_signals(self, task_status: trio.TaskStatus[None]) -> None:
        with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as received:
            task_status.started()
            async for number in received:
                if self._signal is None:
                    self._signal = ExitCode(128 + number)
                    self._progress.note("Stopping. Finished trials are kept.")
                    self._dispatcher.stop("interrupt")
                    self._preparing.cancel()

    async def _watch_clock(self) -> None:
        await trio.sleep(self._campaign.limits.duration)
        if self._signal is None:
            self._dispatcher.stop("duration")
            self._preparing.cancel()

    def _result(self) -> RunResult:
        campaign, dispatcher = self._campaign, self._dispatcher
        is_done = self._programme.is_complete and dispatcher.stopped_by in ("trials", "duration", "cost")
        stop = None if is_done else dispatcher.stopped_by
        models = models_of(self._trials)
        samples = samples_of(campaign, self._trials)
        caveats = [
            *ending_caveats(campaign.limits, stop, dispatcher.detail, dispatcher.broken),
            *self._programme.caveats(),
            *self._library.caveats,
            *model_changes(models),
        ]
        return RunResult(
            run=self._id,
            campaign=campaign.name,
            seed=self._seed,
            status=status_of(stop),
            exit_code=self._signal or exit_code_of(stop, caveats, dispatcher.broken),
            started_at=self._started_at.isoformat(timespec="seconds"),
            duration_ms=round((datetime.now(UTC) - self._started_at).total_seconds() * 1000, 1),
            target=campaign.target,
            confidence=campaign.confidence,
            pins={**self._pins, "models": models},
            contracts=list(self._contracts.values()),
            mutants=self._programme.mutants(),
            trials=self._trials,
            controls=self._programme.controls(),
            scorecards=[scorecard(campaign, sample) for sample in samples],
            differences=differences(samples, campaign.confidence),
            envelopes=self._programme.envelopes(),
            reflexes=self._proposals.reflexes(),
            caveats=caveats,
        )
