"""What a run has done so far, and the result that this adds up to."""

import secrets
from collections.abc import Callable
from copy import deepcopy
from datetime import UTC, datetime
from time import monotonic
from typing import Any, TypeVar

from hardknock_chaos.analysis.differences import differences
from hardknock_chaos.analysis.overload import overload_caveats
from hardknock_chaos.analysis.scorecard import samples_of, scorecard
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.errors import ExitCode
from hardknock_chaos.history import Billed
from hardknock_chaos.results import Contract, Record, RunResult, Trial
from hardknock_chaos.results.pins import models_of
from hardknock_chaos.scheduler.dispatch import Dispatcher, Execute
from hardknock_chaos.scheduler.ending import ending_caveats, exit_code_of, status_of, stop_that_mattered
from hardknock_chaos.scheduler.options import RunOptions
from hardknock_chaos.scheduler.pins.pins import model_changes
from hardknock_chaos.scheduler.recordings import RecordingStore
from hardknock_chaos.scheduler.resume.unfinished import Unfinished
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.trial.environment.secrets import redactor_for

AnyRecord = TypeVar("AnyRecord", bound=Record)


def without_secrets(result: RunResult, redact: Callable[[Any], Any]) -> RunResult:
    def cleaned(record: AnyRecord, key: str = "faults") -> AnyRecord:
        return record.model_copy(update={key: redact(getattr(record, key))})

    def fix(record: Any) -> Any:
        changes = {key: cleaned(each) for key in ("before", "after") if (each := getattr(record, key, None))}
        return record.model_copy(update={**changes, "comparisons": list(map(cleaned, record.comparisons))})

    changes = {
        "envelopes": list(map(cleaned, result.envelopes)),
        "interactions": [cleaned(each, "as_profile") for each in result.interactions],
        "candidates": list(map(fix, result.candidates)),
        "reflexes": list(map(fix, result.reflexes)),
    }
    return result.model_copy(update=changes)


class RunState:
    def __init__(
        self, campaign: Campaign, options: RunOptions, execute: Execute, resumed: Unfinished | None = None
    ) -> None:
        before = resumed.result if resumed else None
        fresh_seed = secrets.randbelow(2**31) if campaign.seed is None else campaign.seed
        self.id = before.run if before else f"r-{secrets.token_hex(4)}"
        self.seed = before.seed if before else fresh_seed
        self.recording_store = RecordingStore(campaign, resumed.recorded if resumed else ())
        self.dispatcher = Dispatcher(campaign.limits, campaign.concurrency, execute)
        self.context = WorkflowContext(
            campaign, self.id, self.seed, self.dispatcher.trials_left, self.recording_store.recording_index
        )
        self.workflow = options.workflow(self.context)
        self.trials: list[Trial] = []
        self.contracts: dict[str, Contract] = {}
        self.surroundings: dict[str, str] | None = None
        self._campaign = campaign
        self._started_at = before.started_at if before else datetime.now(UTC).isoformat(timespec="seconds")
        self._began = monotonic() - ((before.duration_ms or 0) / 1000 if before else 0)

    def charge(self, bill: Billed) -> None:
        if bill.cost is not None:
            self.dispatcher.spend(bill.cost)
        elif self._campaign.limits.cost is not None:
            model = bill.asked or bill.answered or "with no name"
            self.dispatcher.stop(
                "no_price", f"limits.cost cannot be kept, as the model {model} has no price."
            )

    def result(self, signal: ExitCode | None) -> RunResult:
        return self.draft(signal)()

    def draft(self, signal: ExitCode | None) -> Callable[[], RunResult]:
        """The result as of now. The call adds what takes every trial, and is safe in a thread."""
        campaign, dispatcher, workflow = self._campaign, self.dispatcher, self.workflow
        stop, findings = stop_that_mattered(dispatcher, workflow), workflow.findings()
        trials, broken = list(self.trials), list(dispatcher.broken)
        outline = RunResult(
            run=self.id,
            kind=workflow.kind,
            campaign=campaign.name,
            seed=self.seed,
            status=status_of(stop),
            exit_code=None,
            started_at=self._started_at,
            duration_ms=round((monotonic() - self._began) * 1000, 1),
            target=campaign.target,
            confidence=campaign.confidence,
            pins=deepcopy(self.context.pins),
            surroundings=self.surroundings,
            contracts=list(self.contracts.values()),
            caveats=[
                *ending_caveats(campaign.limits, stop, dispatcher, workflow),
                *workflow.caveats(),
                *self.recording_store.caveats,
            ],
            **findings,
        )

        def complete() -> RunResult:
            result = _with_trials(outline, campaign, trials)
            return result.model_copy(update={"exit_code": signal or exit_code_of(result, stop, broken)})

        return complete


def _with_trials(outline: RunResult, campaign: Campaign, trials: list[Trial]) -> RunResult:
    models, samples = models_of(trials), samples_of(campaign, trials, outline.envelopes)
    return without_secrets(outline, redactor_for(campaign).value).model_copy(
        update={
            "pins": {**outline.pins, "models": models},
            "scorecards": [scorecard(campaign, sample) for sample in samples],
            "differences": list(differences(samples, campaign.confidence, outline.envelopes)),
            "caveats": [*outline.caveats, *model_changes(models), *overload_caveats(trials)],
            "trials": trials,
        }
    )
