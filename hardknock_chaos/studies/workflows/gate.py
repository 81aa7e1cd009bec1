"""The agenda of `run --baseline`: the baseline's conditions, then every `require` of the campaign."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from hardknock_chaos.history import History
from hardknock_chaos.results import Caveat, Trial
from hardknock_chaos.results.gate import Baseline, Gate
from hardknock_chaos.results.pins import Pins, checks_of, models_of, pin_changes
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.preflight.preflight import Preflight
from hardknock_chaos.studies.regression.check import RegressionCheck, gate_stages
from hardknock_chaos.studies.regression.conditions import unjudged_caveats
from hardknock_chaos.studies.regression.confirmation import SCREENING_TRIALS
from hardknock_chaos.studies.study import Study, Subject, TrialRequest
from hardknock_chaos.studies.workflows.base import Workflow
from hardknock_chaos.studies.workflows.campaign import CampaignWorkflow


class GateWorkflow(Workflow):
    """The mutants run too, since a grader that has gone blind would pass every night."""

    kind = "gate"

    def __init__(self, baseline: Baseline, context: WorkflowContext) -> None:
        super().__init__(context)
        self._baseline = baseline
        campaign = self.campaign
        required = {name: each for name, each in campaign.profiles.items() if each.require is not None}
        self._has_require = bool(required) or any(task.require for task in campaign.tasks.values())
        records = any(
            context.recording_index.lacking(each.agent, each.task, for_control=False)
            for each in baseline.conditions
        )
        lean = {
            "controls": campaign.controls if records or self._has_require else 0,
            "profiles": {name: each.model_copy(update={"combine": False}) for name, each in required.items()},
            "candidates": {},
            "verify_reflexes": False,
        }
        lean_context = replace(context, campaign=campaign.model_copy(update=lean))
        self._preflight = Preflight(lean_context, whole=campaign)
        self._required = CampaignWorkflow(lean_context, self._preflight)
        self._watches = [RegressionCheck(condition, context) for condition in baseline.conditions]
        self._trials: list[Trial] = []

    def stages(self) -> Iterator[Sequence[Study]]:
        yield from self._preflight.stages()
        for stage in gate_stages(self._watches, self._can_run):
            yield stage
            yield from self._preflight.look_for_shared_state()
        yield from self._required.stages_after_controls()

    def observe(self, trial: Trial, history: History) -> None:
        self._preflight.observe(trial, history)
        self._trials.append(trial)

    def degraded_after(self, request: TrialRequest) -> float | None:
        return (
            super().degraded_after(request)
            if request.purpose == "gate"
            else self._preflight.degraded_after(request)
        )

    @property
    def planned(self) -> int:
        return self._required.planned + SCREENING_TRIALS * len(self._watches)

    @property
    def is_complete(self) -> bool:
        return self._required.is_complete and all(watch.is_over for watch in self._watches)

    @property
    def wants_more(self) -> bool:
        return self._required.wants_more

    def findings(self) -> dict[str, Any]:
        before = self._baseline.pins
        used = models_of(self._trials)
        changes = pin_changes(before, {**self.context.pins, "models": used or before.get("models", {})})
        gate = Gate(
            conditions=[watch.screened() for watch in self._watches],
            changed_pins=changes if self.context.pins else [],
            first_step_only=any(
                watch.steps.movable(None) and not watch.condition.every_step for watch in self._watches
            ),
            changed_checks=self._changed(checks_of),
            changed_tests=self._changed(_tests_of),
        )
        return {
            "mutants": self._preflight.findings()["mutants"],
            "gate": gate,
            "requirements": self._required.requirements(),
            "envelopes": self._required.envelopes(),
        }

    def caveats(self) -> list[Caveat]:
        found = [*self._preflight.caveats(), *self._required.caveats_after_controls()]
        screened = (watch.screened() for watch in self._watches)
        if unknown := [each for each in screened if each.outcome == "unknown"]:
            example = next((each.example for each in unknown if each.example), None)
            found.append(
                Caveat(
                    code="gate_undecided",
                    text=f"{len(unknown)} of the baseline's conditions could not be decided.",
                    fix=f"See: hardknock-chaos show {example}" if example else None,
                    unsound=True,
                )
            )
        if tasks := self._changed(checks_of):
            text = (
                f"The checks, `forbid` or `fail_on` of '{tasks[0]}' have changed since the baseline, "
                "so tonight's passes cannot be compared with it."
            )
            fix = "Put them back, or record the baseline again."
            found.append(Caveat(code="checks_changed", text=text, fix=fix, unsound=True))
        found += unjudged_caveats([trial for trial in self._trials if trial.purpose == "gate"])
        for noun, names in self._unguarded():
            which = f"{noun}s {', '.join(names[:-1])} and {names[-1]}" if names[1:] else f"{noun} {names[0]}"
            so = "they were" if names[1:] else "it was"
            text = f"The baseline has no condition of the {which}, so {so} not checked for a regression."
            found.append(Caveat(code="not_in_baseline", text=text))
        then, now = (pins.get("settings", {}) for pins in (self._baseline.pins, self.context.pins))
        for name in dict.fromkeys(each.profile for each in self._baseline.conditions):
            if name and now and then.get(f"profiles.{name}") != now.get(f"profiles.{name}"):
                text = (
                    f"The profile {name} has been edited. Its conditions were run as the baseline has them."
                )
                found.append(Caveat(code="not_in_baseline", text=text, fix="Record the baseline again."))
        return found

    def _changed(self, pin: Callable[[Pins, str], str | None]) -> list[str]:
        """The baseline's tasks for which both runs have that pin, and it differs."""
        tasks = dict.fromkeys(each.task for each in self._baseline.conditions)
        pins = self._baseline.pins, self.context.pins
        return [task for task in tasks if len({pin(each, task) for each in pins} - {None}) > 1]

    def _unguarded(self) -> Iterator[tuple[str, list[str]]]:
        campaign = self.campaign
        names = {"agent": [*campaign.agents], "task": [*campaign.tasks], "profile": [*campaign.profiles]}
        for noun, known in names.items():
            guarded = {getattr(each, noun) for each in self._baseline.conditions}
            if others := [name for name in known if name not in guarded]:
                yield noun, others

    def _can_run(self, watch: RegressionCheck) -> bool:
        agent, task = watch.condition.agent, watch.condition.task
        has_recordings = not self.context.recording_index.lacking(agent, task, for_control=False)
        return Subject(agent, task) in self._preflight.sound() and has_recordings


def _tests_of(pins: Pins, task: str) -> str | None:
    """A path under `outputs` is the agent's to rewrite, and so grades no more."""
    judges = pins.get("judges", {}).get(task)
    return None if judges is None else f"{judges.get('workspace')} {judges.get('outputs')}"
