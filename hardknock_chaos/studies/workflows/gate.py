"""The workflow of `run --baseline`."""

import shlex
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hardknock_chaos.campaign.commands.grading_hashes import weakened_graders
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.plugins import pin_plugins, used_in
from hardknock_chaos.common.units import a_few_of
from hardknock_chaos.errors import UsageError
from hardknock_chaos.faults.registry import faults_from
from hardknock_chaos.history import History
from hardknock_chaos.results import Caveat, Trial
from hardknock_chaos.results.base import task_in_words
from hardknock_chaos.results.gate import Baseline, Gate, detected_by
from hardknock_chaos.results.pins import Pins, checks_of, models_of, pin_changes
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.preflight.preflight import Preflight
from hardknock_chaos.studies.regression.check import RegressionCheck, gate_stages
from hardknock_chaos.studies.regression.conditions import unjudged_caveats
from hardknock_chaos.studies.regression.guarded_tasks import GuardedTasks
from hardknock_chaos.studies.regression.sensitivity import Night
from hardknock_chaos.studies.regression.spending import unguarded_spending
from hardknock_chaos.studies.study import Study, Subject, TrialRequest
from hardknock_chaos.studies.workflows.base import Workflow
from hardknock_chaos.studies.workflows.campaign import CampaignWorkflow


class GateWorkflow(Workflow):
    """The baseline's conditions, then every `require` of the campaign.

    The mutants run too, since a grader that has gone blind would pass every night."""

    kind = "gate"
    is_resumable = True

    def __init__(self, baseline: Baseline, file: Path, context: WorkflowContext) -> None:
        campaign = context.campaign
        self._guarded = GuardedTasks(baseline, campaign.task_set)
        required = {name: each for name, each in campaign.profiles.items() if each.require is not None}
        has_require = bool(required) or any(task.require for task in campaign.tasks.values())
        must_record = not campaign.task_set and any(
            context.recording_index.lacking(each.agent, each.task, for_control=False)
            for each in baseline.conditions
        )
        # The part of the campaign that the `require`s need.
        lean = {
            "controls": campaign.controls if must_record or has_require else 0,
            "profiles": {name: each.model_copy(update={"combine": False}) for name, each in required.items()},
            "candidates": {},
            "verify_reflexes": False,
        }
        lean_context = replace(context, campaign=campaign.model_copy(update=lean))
        super().__init__(context, Preflight(lean_context, whole=campaign))
        if self.preflight.pool:
            self.preflight.pool.guarded = self._guarded.by_agent
            if any(service.replay for service in campaign.services.values()):
                self._guarded.require_recordings(context.recording_index)
        self.baseline, self.file = baseline, file
        self._required = CampaignWorkflow(lean_context, self.preflight)
        self._checks = [RegressionCheck(condition, context) for condition in baseline.conditions]
        self._trials: list[Trial] = []
        self._plugins = set(baseline.pins.get("plugins", ()))

    def own_stages(self) -> Iterator[Sequence[Study]]:
        for stage in gate_stages(self._checks, self._can_run):
            yield stage
            yield from self.preflight.look_for_shared_state()
        yield from self._required.own_stages()

    def observe(self, trial: Trial, history: History) -> None:
        super().observe(trial, history)
        self._trials.append(trial)
        self._plugins.update(used_in(trial, history, None))

    def degraded_after(self, request: TrialRequest) -> float | None:
        if request.purpose == "gate":  # The baseline's conditions are not timed against tonight's controls.
            return self.campaign.tasks[request.subject.task].degraded_after
        return super().degraded_after(request)

    @property
    def planned(self) -> int:
        return self._required.planned + sum(check.screening_trials for check in self._checks)

    @property
    def expected(self) -> int:
        return self._required.expected + sum(check.expected_trials for check in self._checks)

    @property
    def own_stages_are_complete(self) -> bool:
        return self._required.own_stages_are_complete and all(check.is_over for check in self._checks)

    @property
    def wants_more(self) -> bool:
        return self._required.wants_more

    def findings(self) -> dict[str, Any]:
        before = self.baseline.pins
        used = models_of(self._trials)
        now = {**self.context.pins, "models": used or before.get("models", {})}
        changes = pin_changes(before, pin_plugins(now, sorted(self._plugins)))
        gate = Gate(
            conditions=[check.screened() for check in self._checks],
            changed_pins=changes if self.context.pins else [],
            first_step_only=any(
                check.steps.movable(None) and not check.condition.every_step for check in self._checks
            ),
            guards_spending=any(each.spending for each in self.baseline.conditions),
            changed_checks=self._changed_checks(),
            changed_tests=self._changed_tests(),
            changed_tasks=self._guarded.changed,
        )
        return {
            "mutants": self.preflight.findings()["mutants"],
            "gate": gate,
            "task_set": self.preflight.findings()["task_set"],
            "requirements": self._required.requirements(),
            "envelopes": self._required.envelopes(),
        }

    def own_caveats(self) -> Iterator[Caveat]:
        yield from self._required.obstacles
        yield from self._required.own_caveats()
        screened = (check.screened() for check in self._checks)
        if unknown := [each for each in screened if each.outcome == "unknown"]:
            example = next((each.example for each in unknown if each.example), None)
            yield Caveat(
                code="gate_undecided",
                text=f"{len(unknown)} of the baseline's scenarios could not be decided.",
                fix=f"See: hardknock-chaos show {example}" if example else None,
                unsound=True,
            )
        changed = [
            f"the checks of {task_in_words(task)} or their settings" for task in self._changed_checks()
        ]
        if changed := changed + self._changed_tests():
            text = (
                f"What judges the agent has changed since the baseline: {a_few_of(changed)}. "
                "So tonight's passes cannot be compared with it."
            )
            fix = "Undo that, or review it and record the baseline again."
            if self._changed_tests():
                fix += (
                    " If a file is the work itself, and no grader, first list it under the task's `outputs`."
                )
            yield Caveat(code="checks_changed", text=text, fix=fix, unsound=True)
        yield from self._guarded.caveats(self._trials)
        yield from unjudged_caveats([trial for trial in self._trials if trial.purpose == "gate"])
        yield from unguarded_spending(self.baseline.conditions, self._trials)
        for noun, names in self._unguarded():
            which = f"{noun}s {', '.join(names[:-1])} and {names[-1]}" if names[1:] else f"{noun} {names[0]}"
            so = "they were" if names[1:] else "it was"
            text = f"The baseline has no condition of the {which}, so {so} not checked for a regression."
            yield Caveat(code="not_in_baseline", text=text)
        then, now = (pins.get("settings", {}) for pins in (self.baseline.pins, self.context.pins))
        for name in dict.fromkeys(each.profile for each in self.baseline.conditions):
            if name and now and then.get(f"profiles.{name}") != now.get(f"profiles.{name}"):
                text = (
                    f"The profile {name} has been edited. Its conditions were run as the baseline has them."
                )
                yield Caveat(code="not_in_baseline", text=text, fix="Record the baseline again.")

    def _judges(self) -> Iterator[tuple[str, Pins, Pins]]:
        """Each task of the baseline with its `judges` pin then and now, where both runs have one."""
        then, now = (pins.get("judges", {}) for pins in (self.baseline.pins, self.context.pins))
        for task in dict.fromkeys(each.task for each in self.baseline.conditions):
            if task in then and task in now:
                yield task, then[task], now[task]

    def _changed_checks(self) -> list[str]:
        changed = [each.pin for each in pin_changes(self.baseline.pins, self.context.pins)]
        return [
            task
            for task, then, now in self._judges()
            if len(
                {checks_of(pins, task, with_rows=False) for pins in (self.baseline.pins, self.context.pins)}
            )
            > 1
            or any(pin.startswith(f"variables.tasks.{task}.") for pin in changed)
            or then.get("setup", now["setup"]) != now["setup"]  # It may write what grades.
            or _allows_more_repeats(then, now)
        ]

    def _changed_tests(self) -> list[str]:
        return sorted({path for _, then, now in self._judges() for path in weakened_graders(then, now)})

    def _unguarded(self) -> Iterator[tuple[str, list[str]]]:
        campaign = self.campaign
        names = {"agent": [*campaign.agents], "task": [*campaign.tasks], "profile": [*campaign.profiles]}
        for noun, known in names.items():
            guarded = {getattr(each, noun) for each in self.baseline.conditions}
            if others := [name for name in known if name not in guarded]:
                yield noun, others

    def _can_run(self, check: RegressionCheck) -> bool:
        agent, task = check.condition.agent, check.condition.task
        has_recordings = not self.context.recording_index.lacking(agent, task, for_control=False)
        has_tasks = not self.campaign.task_set or bool(self._guarded.by_agent.get(agent))
        return Subject(agent, task) in self.preflight.sound() and has_recordings and has_tasks


def gate_for(
    baseline: Baseline, file: Path, campaign: Campaign, only: Collection[str]
) -> Callable[[WorkflowContext], Workflow]:
    """The gate for the baseline in `file`. A condition that cannot run is refused, never skipped."""
    conditions = [each for each in baseline.conditions if not only or each.profile in (None, *only)]
    record = shlex.join(["hardknock-chaos", "baseline", str(campaign.file), "--file", str(file)])
    again = f"Put it back, or record the baseline again: {record}"
    if not conditions:
        raise UsageError(
            f"{file} has no condition to run", "Record it again with `hardknock-chaos baseline`."
        )
    if unguarded := sorted(set(only) - {each.profile for each in conditions}):
        raise UsageError(f"{file} has no condition of {', '.join(unguarded)}", "Leave it out of --only.")
    for each in conditions:
        faults_from(each.faults)  # It refuses a fault whose plugin is gone.
        if lacking := campaign.first_lacking(each.agent, each.task, each.faults, each.profile):
            raise UsageError(f"{file} guards {lacking}, which {campaign.file} no longer has", again)
        if each.profile and each.expect not in (None, expect := campaign.profiles[each.profile].expect):
            cause = f"{file} guards the profile '{each.profile}' with `expect: {each.expect}`"
            raise UsageError(f"{cause}, and it now has `expect: {expect}`", again)
        if each.basis != campaign.basis:
            cause = f"{file} is of a {each.basis} model, and {campaign.file} has a {campaign.basis} one"
            raise UsageError(cause, again)
    if detected_by(conditions) and (needed := Night(conditions).trials_to_catch) > campaign.limits.trials:
        raise UsageError(
            f"a night on {file} takes up to {needed} trials, and limits.trials is {campaign.limits.trials}",
            f"Raise it to {needed} in {campaign.file}, or record the baseline with a lower --detect.",
        )
    if only:  # the profiles that were not asked for have not changed by being left out
        asked = {
            key: value
            for key, value in baseline.pins.get("settings", {}).items()
            if not key.startswith("profiles.") or key.removeprefix("profiles.") in only
        }
        baseline = baseline.model_copy(update={"pins": baseline.pins | {"settings": asked}})
    return partial(GateWorkflow, baseline.model_copy(update={"conditions": conditions}), file)


def _allows_more_repeats(then: Pins, now: Pins) -> bool:
    """Whether a service of the baseline lists a new call under `safe_to_repeat`, which excuses duplicates."""
    before = then.get("safe_to_repeat", {})
    return any({*calls} - {*before.get(name, calls)} for name, calls in now["safe_to_repeat"].items())
