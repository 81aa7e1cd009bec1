"""What a run has done so far, and the result that this adds up to."""

import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from time import monotonic
from typing import Any

from hardknock_chaos.analysis.differences import differences
from hardknock_chaos.analysis.overload import overload_caveats
from hardknock_chaos.analysis.scorecard import samples_of, scorecard
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.overrides import on_clock
from hardknock_chaos.campaign.plugins import pin_plugins, used_in
from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.history import History
from hardknock_chaos.recipes.choice import with_recipes
from hardknock_chaos.results import Contract, Reflex, RunResult, Trial
from hardknock_chaos.results.base import ClockKind
from hardknock_chaos.results.changes import Inputs
from hardknock_chaos.results.pins import Pins, models_of
from hardknock_chaos.results.run import RunCheckout
from hardknock_chaos.scheduler.budget import RunBudget
from hardknock_chaos.scheduler.dispatch import TrialErrors
from hardknock_chaos.scheduler.ending import error_caveats, exit_code_of, stop_caveat, stop_that_mattered
from hardknock_chaos.scheduler.pins.pins import model_changes
from hardknock_chaos.scheduler.precedents import Precedents
from hardknock_chaos.scheduler.recordings import RecordingStore
from hardknock_chaos.scheduler.resume.unfinished import Unfinished
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.fixes.merging import as_first_known
from hardknock_chaos.studies.stored_trials import StoredTrials, counts_against_limit
from hardknock_chaos.studies.study import TrialRequest
from hardknock_chaos.studies.workflows.base import Workflow
from hardknock_chaos.trial.environment.secrets import redactor_for
from hardknock_chaos.trial.record import unfinished_record
from hardknock_chaos.trial.spec import Outcome, TrialSpec


class RunState:
    """What a run has done so far. A workflow that cannot run is refused here, before any work is done."""

    def __init__(
        self,
        campaign: Campaign,
        make_workflow: Callable[[WorkflowContext], Workflow],
        budget: RunBudget,
        resumed: Unfinished | None = None,
        clock: ClockKind | None = None,
    ) -> None:
        before = resumed.result if resumed else None
        self._clock_override = clock or (before.clock_override if before else None)
        campaign = on_clock(campaign, self._clock_override)
        fresh_seed = secrets.randbelow(2**31) if campaign.seed is None else campaign.seed
        self.id = before.run if before else f"r-{secrets.token_hex(4)}"
        self.seed = before.seed if before else fresh_seed
        self.campaign = campaign
        self.budget = budget
        self.resumed = resumed
        self.recording_store = RecordingStore(campaign, resumed.recorded if resumed else ())
        self.precedents = Precedents()
        self.errors = TrialErrors()
        self.trials: list[Trial] = []
        self.pins: Pins = {}
        """They are replaced when they change, and never edited, so others may hold on to them."""
        self._of_workers: Pins = {}
        self.inputs: Inputs | None = None
        self.contracts: dict[str, Contract] = {}
        self._surroundings: dict[str, str] | None = None
        self.checkout: RunCheckout | None = None
        self._make_workflow = make_workflow
        self.workflow = make_workflow(
            WorkflowContext(campaign, self.id, self.seed, budget.trials_left, self.recording_store.index)
        )
        self._redact = redactor_for(campaign).value
        self._trials_behind = 0
        self._started_at = before.started_at if before else datetime.now(UTC).isoformat(timespec="seconds")
        self._began = monotonic() - ((before.duration_ms or 0) / 1000 if before else 0)

    def start(
        self,
        pins: Pins,
        contracts: Iterable[Contract] = (),
        surroundings: dict[str, str] | None = None,
        reflexes: Iterable[Reflex] = (),
        stored: Sequence[Trial] = (),
    ) -> None:
        """Build the workflow anew with what preparing the run found. `stored` are a resumed run's trials."""
        self.pins, self._surroundings = pins, surroundings
        self.contracts = {each.task: each for each in contracts}
        own = {trial.id for trial in stored}
        known = {each.reflex_id: as_first_known(each, own) if own else each for each in reflexes}
        self.workflow = self._make_workflow(replace(self.workflow.context, pins=pins, known=known))
        if self.resumed:  # Only now, since the workflow must be laid out as it was the first time.
            for control, artifacts in self.resumed.recorded:
                self.recording_store.keep(control, artifacts)
            self.trials += stored
            self._trials_behind = sum(map(_is_asked_for_again, stored))
            answers = StoredTrials(stored, lambda each: self.blank_record(TrialSpec("", each, self.seed)))
            self.budget.resume(answers, sum(map(counts_against_limit, stored)), self.resumed.spent)

    def repin(self, pins: Pins) -> None:
        """Take the pins that a worker has changed by joining a cluster."""
        self._of_workers = pins

    def add_outcome(self, request: TrialRequest, outcome: Outcome) -> None:
        trial, artifacts = outcome.trial, outcome.artifacts
        self.recording_store.keep(trial, artifacts)
        self.precedents.observe(trial, artifacts)
        self.pins = pin_plugins(self.pins, used_in(trial, artifacts.history, request.treatment))
        self.add(trial, artifacts.history)
        if outcome.changed_file:
            self.budget.stop("changed_file", outcome.changed_file)

    def add(self, trial: Trial, history: History) -> None:
        self.trials.append(trial)
        self.workflow.observe(trial, history)
        self._trials_behind -= _is_asked_for_again(trial)

    def recall(self, trial: Trial, artifacts: Artifacts) -> None:
        """Learn again from a trial that finished before the run was resumed."""
        self.precedents.observe(trial, artifacts)
        self.workflow.observe(trial, artifacts.history)
        self._trials_behind -= _is_asked_for_again(trial)

    def borrow_control(self, control: Trial, artifacts: Artifacts) -> None:
        """Learn from a control of another run. Its recordings are written to no cassette."""
        self.recording_store.borrow(control, artifacts)
        self.precedents.observe(control, artifacts)

    @property
    def is_catching_up(self) -> bool:
        """Whether a resumed run's workflow has seen fewer trials than its stored summary rests on."""
        return self._trials_behind > 0

    def blank_record(self, spec: TrialSpec) -> Trial:
        return unfinished_record(spec, self.campaign, self._redact)

    def result(self) -> RunResult:
        return self.draft()()

    def draft(self) -> Callable[[], RunResult]:
        """The result as of now. Calling it does the slow part, which reads every trial, in any thread."""
        campaign, workflow, signal = self.campaign, self.workflow, self.budget.signal
        stop, findings = stop_that_mattered(self.budget, workflow), workflow.findings()
        trials, broken = list(self.trials), list(self.errors.broken)
        outline = RunResult(
            run=self.id,
            kind=workflow.kind,
            campaign=campaign.name,
            seed=self.seed,
            status="complete" if stop is None else "interrupted" if stop == "interrupt" else "stopped",
            exit_code=None,
            started_at=self._started_at,
            duration_ms=round((monotonic() - self._began) * 1000, 1),
            clock_override=self._clock_override,
            target=campaign.target,
            confidence=campaign.confidence,
            pins=self.pins and self.pins | self._of_workers,
            inputs=self.inputs,
            surroundings=self._surroundings,
            checkout=self.checkout,
            picked_tasks=list(campaign.picked_tasks),
            contracts=list(self.contracts.values()),
            caveats=[
                *error_caveats(self.errors),
                *([stop_caveat(stop, self.budget, workflow)] if stop else []),
                *workflow.caveats(),
                *self.recording_store.caveats,
            ],
            **findings,
        )

        def complete() -> RunResult:
            models, samples = models_of(trials), samples_of(campaign, trials, outline.envelopes)
            from_trials = {
                "pins": {**outline.pins, "models": models},
                "scorecards": [scorecard(campaign, sample) for sample in samples],
                "differences": list(differences(samples, campaign.confidence, outline.envelopes)),
                "caveats": [*outline.caveats, *model_changes(models), *overload_caveats(trials)],
                "trials": trials,
            }
            result = _without_secrets(outline, redactor_for(campaign).value).model_copy(update=from_trials)
            result = with_recipes(result)
            return result.model_copy(update={"exit_code": signal or exit_code_of(result, stop, broken)})

        return complete


def _is_asked_for_again(trial: Trial) -> bool:
    """By a resumed run. It skips the reference trials if it has their result."""
    return trial.is_finished and trial.purpose != "reference"


def _without_secrets(result: RunResult, redact: Callable[[Any], Any]) -> RunResult:
    def cleaned(record: Any, key: str = "faults") -> Any:
        return record.model_copy(update={key: redact(getattr(record, key))})

    def fix(record: Any) -> Any:
        arms = ((key, each) for key in ("before", "after") if (each := getattr(record, key)))
        changes = {key: list(map(cleaned, it)) if isinstance(it, list) else cleaned(it) for key, it in arms}
        return record.model_copy(update={**changes, "comparisons": list(map(cleaned, record.comparisons))})

    def recorded(record: Any) -> Any:
        return record.model_copy(update={key: list(map(cleaned, each)) for key, each in record})

    changes = {
        "recorded": result.recorded and recorded(result.recorded),
        "envelopes": list(map(cleaned, result.envelopes)),
        "interactions": [cleaned(each, "as_profile") for each in result.interactions],
        "candidates": [cleaned(fix(each), "hypothesis") for each in result.candidates],
        "reflexes": list(map(fix, result.reflexes)),
    }
    return result.model_copy(update=changes)
