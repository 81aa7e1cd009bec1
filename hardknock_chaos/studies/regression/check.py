"""The gate's studies: a few screening trials of each condition, then fresh trials of those that failed."""

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

from hardknock_chaos.results import Placement, TaskCounts, Trial
from hardknock_chaos.results.gate import Condition, Screened, StepChange
from hardknock_chaos.studies import seed_spaces
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.coverage.placing import FIRST
from hardknock_chaos.studies.coverage.steps import StepMap, steps_for
from hardknock_chaos.studies.coverage.summary import coverage_of
from hardknock_chaos.studies.regression.conditions import all_trials, findings_in, trials_of
from hardknock_chaos.studies.regression.confirmation import (
    FALSE_ALARMS_OF_SPENDING,
    TRIALS_TO_AWAIT_A_FAULT,
    Confirmation,
    risk_of_successes,
    screening_trials,
)
from hardknock_chaos.studies.regression.guarded_tasks import failed_tasks
from hardknock_chaos.studies.regression.sensitivity import screening_of_later_steps
from hardknock_chaos.studies.regression.spending import Overspending, guarded, slower_ms
from hardknock_chaos.studies.sample import FAILED, id_to_show, result_of
from hardknock_chaos.studies.series import Cell, Series
from hardknock_chaos.studies.study import Procedure, Stages, Study


class Suspect(Series):
    """The fresh trials of a condition that failed its screening, at the step where it failed."""

    def __init__(self, cell: Cell, test: Confirmation) -> None:
        super().__init__(cell, self._still_wanted)
        self._test = test
        self.most_trials = test.most_trials

    @property
    def finding(self) -> Literal["cleared", "regressed", "unknown"]:
        if self._test.finding(self._at_best) == "regressed":
            return "regressed"
        is_clear = self._test.finding(self._at_worst) == "cleared" and self.cell.is_exercised
        return "cleared" if is_clear else "unknown"

    @property
    def p_value(self) -> float | None:
        return self._test.p_value(self._at_best) if self.finding == "regressed" else None

    @property
    def _at_worst(self) -> list[bool]:
        return self.cell.sure[: self.most_trials]

    @property
    def _at_best(self) -> list[bool]:
        """Whether each trial possibly succeeded. As in the baseline, a failure before any fault counts."""
        results = (result for result in self.cell.sample.results if result != "unexercised")
        return [result not in FAILED for result in results][: self.most_trials]

    def _still_wanted(self) -> int:
        if self.cell.sample.is_futile or self.finding != "unknown":
            return 0
        if self._test.finding(self._at_worst) == "cleared":  # it only awaits a fault
            return int(len(self.cell.sure) < TRIALS_TO_AWAIT_A_FAULT)
        return min(filter(None, map(self._test.fewest_more, (self._at_worst, self._at_best))), default=0)


class RegressionCheck:
    """The check of one baseline condition. A screening trial that is no success makes its step a suspect."""

    def __init__(
        self, condition: Condition, context: WorkflowContext, step_change: StepChange | None = None
    ) -> None:
        # What a step that the baseline never struck ought to cost is not known.
        self.condition = condition.model_copy(update={"spending": None}) if step_change else condition
        self.step_change = step_change
        self._context = context
        self.screening_trials = screening_trials(condition)
        self.steps = trials_of(condition, context, seed_spaces.GATE_SCREENING, target=1)
        self.failed_at: Placement | None = None
        """The step that failed its screening, until `confirm` gives it fresh trials."""
        self.is_screened = False
        self._fresh = trials_of(condition, context, seed_spaces.GATE_CONFIRMATION, target=1)
        self._suspects: dict[Placement, Suspect] = {}
        self._overspending: Overspending | None = None
        self._main: Placement = FIRST

    def follow_each(self) -> "list[RegressionCheck]":
        """Under `at: {sweep: each}`: note whether this step is gone, and return checks for new steps."""
        condition = self.condition
        ladders = [name for name in condition.levels if name.endswith(".at")]
        if condition.of_steps is None or len(ladders) != 1 or not self.steps.learn_steps():
            return []
        index, step = int(ladders[0].partition(".")[0]), condition.levels[ladders[0]]
        if not self.steps.declared[index].counts_steps:
            return []
        if step > (tonight := len(self.steps.maps[index].steps)) > 0:
            self.step_change, self.is_screened = "gone", True
        added = []
        for new in range(condition.of_steps + 1, tonight + 1):
            faults = [
                fault | {"at": new} if at == index else fault for at, fault in enumerate(condition.faults)
            ]
            changes = {"levels": condition.levels | {ladders[0]: new}, "faults": faults}
            added.append(RegressionCheck(condition.model_copy(update=changes), self._context, "new"))
        return added

    def follow_at(self) -> "Iterator[RegressionCheck]":
        """Under a typed `at`: checks for the steps to which its call may have moved."""
        condition, coverage = self.condition, self.screened().coverage
        if not (condition.steps and coverage and coverage.steps) or coverage.spared(condition.hit):
            return
        aimed = {
            index: StepMap([steps_for(trace, fault) for trace in self.steps.usual])
            for index, fault in enumerate(self.steps.declared)
            if "at" in fault.chosen_steps
        }
        gained = coverage.steps - condition.steps
        for shift in filter(None, range(min(gained, 0), max(gained, 0) + 1)):
            faults, levels = list(condition.faults), dict(condition.levels)
            for index, known in aimed.items():
                fault, step = faults[index], faults[index]["at"] + shift
                if step in known.range and known.steps[step - 1].kind in condition.hit:
                    moved = {key: fault[key] + shift for key in ("at", "until") if fault.get(key)}
                    faults[index] = fault | moved
                    levels |= {name: moved[key] for key in moved if (name := f"{index}.{key}") in levels}
            if faults != condition.faults:
                changes = {"levels": levels, "faults": faults, "steps": None}
                yield RegressionCheck(condition.model_copy(update=changes), self._context, "shifted")

    def screen(self) -> Stages[None]:
        """Screen until a step fails. Called again once that is cleared, it screens the steps left."""
        steps, condition = self.steps, self.condition
        if condition.placement and not self._suspects and steps.learn_steps() and steps.can_strike_all(None):
            self._main = steps.everywhere(None)
        cell = steps.cell(None, self._main)
        yield [Series(cell, lambda: _to_screen(cell, self.screening_trials))]
        has_failed = False in cell.sure and self._main not in self._suspects
        # The search for the step that failed can lose a true fall, so a promised power does without it.
        is_tested_whole = self._main != FIRST and condition.sizes.detect is not None and False in cell.sure
        if has_failed and (self._main == FIRST or is_tested_whole):
            self.failed_at = self._main
        elif condition.every_step and not is_tested_whole and steps.learn_steps():
            sampled, alone = screening_of_later_steps(condition, sys.maxsize)
            self.failed_at = yield from steps.find_weak_step(
                None,
                condition.sizes.screening,
                self._suspects,
                together=condition.later is None,
                sampled=sampled,
                alone=alone,
            )
            if self.failed_at is None and has_failed and not self._suspects:
                self.failed_at = self._main
        self.is_screened = self.failed_at is None

    def confirm(self, suspects: int, risk: float) -> Suspect:
        placement = self.failed_at
        assert placement is not None
        before, is_rate = self.condition.counts_at(placement), self.condition.is_rate_of_a_set
        test = Confirmation(*before, suspects, self.condition.sizes, is_rate=is_rate, risk=risk)
        suspect = Suspect(self._fresh.cell(None, placement), test)
        self._suspects[placement], self.failed_at = suspect, None
        return suspect

    def check_spending(self, risk: float) -> Overspending:
        """The study of its cost and calls, each at this risk. It runs no trial unless one looks doubled."""
        self._overspending = self._study_of_spending(risk)
        return self._overspending

    def _study_of_spending(self, risk: float) -> Overspending:
        fresh = trials_of(self.condition, self._context, seed_spaces.GATE_SPENDING, target=1)
        return Overspending(fresh.cell(None, self._main), self.condition, self._at_the_baselines_steps, risk)

    @property
    def awaits_spending(self) -> bool:
        """Whether it still succeeds, and what that costs is yet to be checked."""
        holds = self.is_screened and self.is_cleared and self.step_change != "gone"
        return holds and bool(guarded(self.condition)) and self._overspending is None

    @property
    def _at_the_baselines_steps(self) -> list[Trial]:
        """The trials that struck the steps at which the baseline measured what the condition spends."""
        cells = (each.cells[None].get(self._main) for each in (self.steps, self._fresh))
        return [trial for cell in cells if cell for trial in cell.trials]

    @property
    def expected_trials(self) -> int:
        """How many trials it is likely to come to. An open suspect is taken to need all that it may."""
        steps, suspects = self.steps, self._suspects.values()
        fresh = sum(len(each.cell.trials) if each.is_over else each.most_trials for each in suspects)
        screening = len(all_trials(steps))
        if not (self.is_screened or suspects or self.step_change == "gone"):
            later, trials = screening_of_later_steps(self.condition, self._later_steps)
            screening = max(screening, self.screening_trials + later * trials)
        return screening + fresh + (len(self._overspending.cell.trials) if self._overspending else 0)

    @property
    def _later_steps(self) -> int:
        """How many of tonight's steps after the first need trials of their own."""
        is_together = self.condition.later is None and self.steps.can_strike_all(None)
        return 0 if is_together or not self.condition.every_step else len(self.steps.sites(None)) - 1

    @property
    def is_cleared(self) -> bool:
        return all(suspect.finding == "cleared" for suspect in self._suspects.values())

    @property
    def is_over(self) -> bool:
        studies = [*self._suspects.values(), *filter(None, [self._overspending])]
        is_settled = (self.is_screened or not self.is_cleared) and not self.awaits_spending
        return is_settled and all(each.is_over for each in studies)

    def screened(self) -> Screened:
        cell: Cell = self.steps.cell(None, self._main)
        screening, trials = all_trials(self.steps), all_trials(self.steps, self._fresh)
        is_steady = self.is_screened and len(cell.sure) >= self.screening_trials and cell.is_exercised
        outcome = "steady" if is_steady or self.step_change == "gone" else "unknown"
        fields: dict[str, Any] = {"outcome": outcome}
        if self._suspects:
            fields["placement"], suspect = next(reversed(self._suspects.items()))
            cell, is_unfinished = suspect.cell, suspect.finding == "cleared" and not self.is_screened
            fields |= {"outcome": "unknown" if is_unfinished else suspect.finding, "p_value": suspect.p_value}
        cells = (cell, *self.steps.cells[None].values())
        example = next((each.example for each in cells if each.example), None)
        results, before = cell.sample.results, self.condition.findings
        found = Screened(
            condition=self.condition,
            screen_failures=sum(result_of(trial) == "failure" for trial in screening),
            successes=results.count("success"),
            trials=sum(result in ("success", *FAILED) for result in results),
            unjudged=sum(result_of(trial) == "unjudged" for trial in trials),
            example=id_to_show(example),
            new_findings=[each for each in findings_in(trials) if before is not None and each not in before],
            coverage=coverage_of(self.steps, [None]) if cell.trials else None,
            later_steps=self._later_steps,
            step_change=self.step_change,
            tasks=self._task_counts(trials),
            broken_tasks=failed_tasks(trials),
            **fields,
        )
        # A failure at a shifted step may be of a call that the baseline never guarded.
        is_open = self.step_change == "shifted" if found.outcome == "regressed" else found.spared
        if is_open:
            return found.model_copy(update={"outcome": "unknown", "p_value": None})
        return self._with_spending(found) if found.outcome in ("steady", "cleared") else found

    def _with_spending(self, found: Screened) -> Screened:
        study = self._overspending or self._study_of_spending(risk=0)  # If the run stopped before it.
        changes = list(study.changes())
        outcomes = {found.outcome, *(each.outcome for each in changes)}
        outcome = next(each for each in ("regressed", "unknown", "cleared", "steady") if each in outcomes)
        slower = slower_ms(self.condition, self._at_the_baselines_steps)
        fields: dict[str, Any] = {"outcome": outcome, "spending": changes, "slower_ms": slower}
        if study.cell.trials and outcome != "cleared":
            fields["example"] = id_to_show(study.example)
        return found.model_copy(update=fields)

    def _task_counts(self, trials: Sequence[Trial]) -> TaskCounts | None:
        if not (task_set := self._context.campaign.task_set):
            return None
        ran, aside = {each.task for each in trials}, {task for each in trials for task in each.passed_over}
        return TaskCounts(total=len(task_set.rows), tried=len(ran | aside), set_aside=len(aside))


def _to_screen(cell: Cell, trials: int) -> int:
    sure = cell.sure
    awaits_a_fault = all(sure) and not cell.is_exercised and len(sure) < TRIALS_TO_AWAIT_A_FAULT
    return 0 if cell.sample.is_futile else max(int(awaits_a_fault), trials - len(sure))


def _add(checks: list[RegressionCheck], more: Sequence[RegressionCheck]) -> list[RegressionCheck]:
    """Add to `checks` the conditions that it lacks, and return those."""

    def identity(check: RegressionCheck) -> str:
        return check.condition.model_dump_json(include={"agent", "task", "profile", "faults"})

    known = set(map(identity, checks))
    added = [each for key, each in {identity(each): each for each in more}.items() if key not in known]
    checks += added
    return added


def gate_stages(
    checks: list[RegressionCheck], can_run: Callable[[RegressionCheck], bool] = bool
) -> Iterator[Sequence[Study]]:
    """The stages of a gate. Conditions with no fault go first: they show new steps, which add to `checks`."""
    yield [Procedure(each.screen()) for each in checks if can_run(each) and not each.condition.faults]
    _add(checks, [new for each in checks for new in each.follow_each()])
    faulted = (each for each in checks if each.condition.faults and each.step_change != "gone")
    yield [Procedure(each.screen()) for each in faulted if can_run(each)]
    shifted = _add(checks, [new for each in checks for new in each.follow_at()])
    yield [Procedure(each.screen()) for each in shifted]
    tests = sum(len(guarded(each.condition)) for each in checks)
    suspects, risk = 0, risk_of_successes(guards_spending=tests > 0)
    while failed := [each for each in checks if each.failed_at is not None]:
        suspects += len(failed)
        yield [each.confirm(suspects, risk) for each in failed]
        yield [Procedure(each.screen()) for each in failed if each.is_cleared]
    # Every measure takes its share, suspect or not: a baseline that was cheap by chance makes both a suspect
    # and an alarm likelier.
    yield [each.check_spending(FALSE_ALARMS_OF_SPENDING / tests) for each in checks if each.awaits_spending]
