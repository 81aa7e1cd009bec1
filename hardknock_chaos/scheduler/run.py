"""A run from start to result."""

import secrets
import signal
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import trio

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.dojo.snapshot import Snapshot
from hardknock_chaos.errors import ExitCode, HardknockError, leaves
from hardknock_chaos.evidence.store import Evidence, evidence_home, open_evidence
from hardknock_chaos.history import Billed
from hardknock_chaos.pins import models_of
from hardknock_chaos.progress import Progress, Silence
from hardknock_chaos.redaction import Redactor
from hardknock_chaos.results import Contract, RunResult, Trial
from hardknock_chaos.scheduler.bench import open_bench, rehearse, snapshot_of
from hardknock_chaos.scheduler.dispatch import Dispatcher
from hardknock_chaos.scheduler.ending import ending_caveats, exit_code_of, status_of, stop_that_mattered
from hardknock_chaos.scheduler.library import Library
from hardknock_chaos.scheduler.pins import contracts_of, model_changes, pins_of
from hardknock_chaos.scheduler.secrecy import without_secrets
from hardknock_chaos.studies.agenda import Agenda, Brief
from hardknock_chaos.studies.lessons.book import lessons_of
from hardknock_chaos.studies.programme import Programme
from hardknock_chaos.studies.scorecard import differences, samples_of, scorecard
from hardknock_chaos.studies.study import Order
from hardknock_chaos.trial.environment import passed_secrets
from hardknock_chaos.trial.run import run_trial
from hardknock_chaos.trial.spec import Bench, TrialSpec

_SECONDS_BETWEEN_SAVES = 2.0


@dataclass(frozen=True)
class Commission:
    """What a run is asked to do with its campaign."""

    agenda: Callable[[Brief], Agenda] = Programme
    progress: Progress = field(default_factory=Silence)
    own_output: Sequence[Path] = ()
    """What this tool writes, besides the evidence, which is no part of the workspace."""
    snapshot: Snapshot | None = None
    """In place of the workspace as it is now."""
    recordings_of: RunResult | None = None
    """The run whose controls' recordings are replayed."""
    keep_worktrees: bool = False
    resume: bool = False


def conduct(campaign: Campaign, commission: Commission) -> RunResult:
    """It blocks. In the main thread, SIGINT and SIGTERM end the run early."""
    try:
        return trio.run(Run(campaign, commission).complete)
    except ExceptionGroup as group:
        if isinstance(error := leaves(group)[0], HardknockError):
            raise error from None
        raise


class Run:
    _evidence: Evidence
    _bench: Bench

    def __init__(self, campaign: Campaign, commission: Commission) -> None:
        self._id = f"r-{secrets.token_hex(4)}"
        self._seed = secrets.randbelow(2**31) if campaign.seed is None else campaign.seed
        self._started_at = datetime.now(UTC)
        self._campaign = campaign
        self._commission = commission
        self._progress = commission.progress
        self._library = Library(campaign)
        self._own_output = [evidence_home(), *commission.own_output, *self._library.cassettes]
        self._dispatcher = Dispatcher(campaign.limits, campaign.concurrency, self._execute)
        self._brief = Brief(campaign, self._id, self._seed, self._dispatcher.trials_left, self._library.shelf)
        self._agenda = commission.agenda(self._brief)
        self._preparing = trio.CancelScope()
        self._trials: list[Trial] = []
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
            if self._commission.recordings_of:
                await self._library.restock(self._commission.recordings_of.trials, self._evidence)
            snapshot = self._commission.snapshot
            with self._preparing:
                snapshot = snapshot or await snapshot_of(campaign, self._own_output)
            if snapshot is not None:
                async with open_bench(campaign, snapshot, self._own_output, self._charge) as self._bench:
                    await self._run_stages(snapshot)
            result = self._result()
            result = result.model_copy(update={"lessons": lessons_of(result, await self._evidence.lessons())})
            await self._evidence.save_run(result, campaign.file)
        return result

    async def _run_stages(self, snapshot: Snapshot) -> None:
        campaign = self._campaign
        with trio.CancelScope() as self._preparing:
            if self._dispatcher.stopped_by is None:
                await rehearse(self._bench)
                self._brief.pins.update(await pins_of(self._bench, snapshot))
                self._contracts = {each.task: each for each in contracts_of(self._bench, self._brief.pins)}
        self._brief.known.update({each.reflex_id: each for each in await self._evidence.reflexes()})
        await self._save_so_far()
        self._progress.run_started(self._id, campaign.name, self._seed, self._agenda.planned)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._keep_saving)
            for studies in self._agenda.stages():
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
        degraded_after, contract = self._agenda.degraded_after(order), self._contracts[order.subject.task]
        spec = TrialSpec(
            f"t-{secrets.token_hex(6)}",
            order,
            self._seed,
            degraded_after,
            contract.hash,
            self._commission.keep_worktrees,
        )
        label = self._agenda.label(order)
        self._progress.trial_started(spec.id, label)
        outcome = await run_trial(spec, self._bench, scope, self._library.tapes(order))
        await self._evidence.save_trial(self._id, outcome.trial, outcome.artifacts)
        self._library.keep(outcome.trial, outcome.artifacts.recordings)
        self._trials.append(outcome.trial)
        self._agenda.observe(outcome.trial, outcome.artifacts.history)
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
        campaign, dispatcher, agenda = self._campaign, self._dispatcher, self._agenda
        stop, findings = stop_that_mattered(dispatcher, agenda), agenda.findings()
        models = models_of(self._trials)
        samples = samples_of(campaign, self._trials, findings.get("envelopes", ()))
        result = RunResult(
            run=self._id,
            kind=agenda.kind,
            campaign=campaign.name,
            seed=self._seed,
            status=status_of(stop),
            exit_code=None,
            started_at=self._started_at.isoformat(timespec="seconds"),
            duration_ms=round((datetime.now(UTC) - self._started_at).total_seconds() * 1000, 1),
            target=campaign.target,
            confidence=campaign.confidence,
            pins={**self._brief.pins, "models": models},
            contracts=list(self._contracts.values()),
            scorecards=[scorecard(campaign, sample) for sample in samples],
            differences=differences(samples, campaign.confidence),
            caveats=[
                *ending_caveats(campaign.limits, stop, dispatcher, agenda),
                *agenda.caveats(),
                *self._library.caveats,
                *model_changes(models),
            ],
            **findings,
        )
        redact = Redactor(passed_secrets(campaign)).value
        exit_code = self._signal or exit_code_of(result, stop, dispatcher.broken)
        return without_secrets(result, redact).model_copy(
            update={"exit_code": exit_code, "trials": self._trials}
        )
