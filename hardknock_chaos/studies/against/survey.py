"""The first look at both sides: their envelopes, and each side's trials wherever the other's ask for them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from hardknock_chaos.campaign.model.profiles import Profile
from hardknock_chaos.faults.base import Fault
from hardknock_chaos.results import Envelope, Placement, Treatment, Trial
from hardknock_chaos.results.base import placement_text
from hardknock_chaos.results.fixes import WORKING_TREE
from hardknock_chaos.studies.against.conditions import Scenario
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.coverage.placing import FIRST, Rung, is_single
from hardknock_chaos.studies.coverage.steps import Trace, matching
from hardknock_chaos.studies.envelopes.budget import SharedBudget
from hardknock_chaos.studies.envelopes.line import Line, LineStudy, lines_of
from hardknock_chaos.studies.envelopes.profile import study_of
from hardknock_chaos.studies.envelopes.search_study import SearchStudy
from hardknock_chaos.studies.fixes.criteria import MIN_SPOT_CHECKS
from hardknock_chaos.studies.fixes.remeasure import Remeasurement
from hardknock_chaos.studies.preflight import reach
from hardknock_chaos.studies.preflight.preflight import Preflight
from hardknock_chaos.studies.series import Cell, fixed_series
from hardknock_chaos.studies.study import Stages, Subject, TrialRequest

TREATMENT = Treatment(id=WORKING_TREE)
UNDONE = f"{WORKING_TREE} undone"
"""The `comparison` of a trial of the present files, with only the changes that git tracks undone."""


class Survey:
    """Collects the `Scenario`s of one agent and task. It claims nothing."""

    def __init__(self, subject: Subject, context: WorkflowContext, preflight: Preflight) -> None:
        self._subject = subject
        self._context = context
        self._campaign = context.campaign
        self._preflight = preflight
        request = TrialRequest("pair", subject, faults=(), of_any_task=True)
        controls = [each for each in preflight.controls[subject].trials if each.is_finished]
        self.no_fault = Scenario(request, "", self._campaign.is_all_replayed, before=controls)
        self._conditions: dict[str, Scenario] = {}
        self._arms: dict[bool, list[Remeasurement]] = {False: [], True: []}  # by whether it is treated

    @property
    def under_faults(self) -> list[Scenario]:
        return [each for each in self._conditions.values() if each.after]

    @property
    def ref_works(self) -> bool:
        return any(each.succeeded for each in self.no_fault.before)

    def envelopes(self, *, is_treated: bool) -> list[Envelope]:
        return list(filter(None, (each.envelope() for each in self._arms[is_treated])))

    def try_no_fault(self) -> Stages[None]:
        trials = max(MIN_SPOT_CHECKS, self._campaign.controls)
        yield from self._fill([self.no_fault], trials, is_treated=True)
        yield from self._fill([self.no_fault], trials, is_treated=False)

    def try_the_ref_in_place(self) -> Stages[Trial | None]:
        """A trial in which the ref's code passed among the user's other files, such as an untracked .env."""
        cell = Cell(replace(self.no_fault.request, comparison=UNDONE))
        yield [fixed_series(cell, MIN_SPOT_CHECKS)]
        return next((each for each in cell.trials if each.succeeded), None)

    def try_profiles(self) -> Stages[None]:
        self._arms = {
            False: list(self._lines(None)) if self.ref_works else [],
            True: list(self._lines(WORKING_TREE)),
        }
        arms = [*self._arms[True], *self._arms[False]]
        searches = [each.study for each in arms if isinstance(each.study, SearchStudy)]
        # The tests that decide come later, and must not be starved.
        budget = SharedBudget(self._context.trials_left() // (2 * len(self._preflight.subjects)), searches)
        for search in searches:
            search.grant(budget)
        yield arms
        for is_treated, own in self._arms.items():
            for arm in own:
                self._take(arm.study, is_treated)
        yield from self._look_behind_failures()
        conditions, repeats = self._conditions.values(), min(self._campaign.repeats, MIN_SPOT_CHECKS)
        tried = (each for each in conditions if is_single(each.request.placement) or self._held(each))
        yield from self._fill(list(tried), repeats, is_treated=True)
        yield from self._fill(
            [each for each in conditions if not each.is_flawless], repeats, is_treated=False
        )

    def hardest_that_held(self) -> Iterator[Scenario]:
        """Where the ref has most to lose: at each line's hardest level, or at all if none is harder."""
        for line in (arm.study.line for arm in self._arms[False]):
            whole = (
                each
                for rung in line.rungs
                for each in self.at_level(line.name, line.levels_at(rung))
                if not (each.request.placement and is_single(each.request.placement))
            )
            usable = [each for each in whole if each.is_judged and any(it.succeeded for it in each.before)]
            # Of one level, the later is the one that struck every step.
            held = list({repr(each.request.levels): each for each in usable if self._held(each)}.values())
            yield from (held[-1:] if line.profile.is_ordered else held) or usable[:1]

    def at_level(self, profile: str | None, levels: object) -> list[Scenario]:
        own = (it for it in self.under_faults if (it.request.profile, it.request.levels) == (profile, levels))
        return sorted(own, key=lambda each: bool(each.request.placement))

    def has_other_steps(self, profile: str) -> bool:
        """Whether a step's number may stand for one call at the ref and for another in the working tree."""
        return any(map(self._has_other_steps, self._campaign.profiles[profile].faults))

    def _has_other_steps(self, fault: Fault) -> bool:
        before, after = (
            {tuple(step.kind for step in matching(trace, fault)) for trace in self._usual(arm)}
            for arm in (None, WORKING_TREE)
        )
        if len(before) > 1 or len(after) > 1:  # Its steps vary anyway, so only those up to the fault tell.
            before, after = ({steps[: fault.at] for steps in each} for each in (before, after))
        return bool(before and after) and before.isdisjoint(after)

    def _usual(self, candidate: str | None) -> list[Trace]:
        return self._context.steps.usual(self._subject, candidate)

    def _held(self, condition: Scenario) -> bool:
        passes = sum(each.succeeded for each in condition.before)
        return passes > 0 and passes >= self._campaign.target * len(condition.before)

    def _lines(self, candidate: str | None) -> Iterator[Remeasurement]:
        control_ms = self._preflight.control_ms(self._subject)
        task_counts = partial(self._preflight.task_counts, self._subject.agent)
        for name, declared in self._campaign.profiles.items():
            profile = self._spelt_out(declared, self._usual(candidate))
            if all(ladder.levels for ladder in profile.ladders.values()):
                for line in lines_of(self._subject, name, profile, candidate):
                    study, basis = study_of(line, self._context), self._campaign.basis
                    yield Remeasurement(
                        study, TREATMENT, basis, control_ms, task_counts, is_treated=bool(candidate)
                    )

    def _spelt_out(self, profile: Profile, usual: Sequence[Trace]) -> Profile:
        steps = {
            ladder: max((len(matching(trace, fault)) for trace in usual), default=0)
            for ladder, fault in profile.counted_in_steps.items()
        }
        profile = profile.with_steps(steps)
        has_times = self._preflight.control_ms(self._subject) and all(steps.values())
        return reach.within(profile, usual)[0] if has_times else profile

    def _take(self, study: LineStudy, is_treated: bool) -> None:
        for rung, cells in study.steps.cells.items():
            for placement, cell in cells.items():
                if trials := [each for each in cell.trials if each.is_finished]:
                    condition = self._condition(study, rung, placement)
                    (condition.after if is_treated else condition.before).extend(trials)

    def _condition(self, study: LineStudy, rung: Rung, placement: Placement) -> Scenario:
        line, levels = study.line, study.line.levels_at(rung)
        if (key := repr((line.name, sorted(levels.items()), placement))) not in self._conditions:
            faults = study.steps.faults_at(rung, placement)
            request = TrialRequest(
                "pair", self._subject, line.name, levels, faults=faults, placement=placement
            )
            is_replay = self.no_fault.is_replay and all(each.probability in (0, 1) for each in faults)
            self._conditions[key] = Scenario(request, _in_words(line, request), is_replay)
        return self._conditions[key]

    def _look_behind_failures(self) -> Stages[None]:
        """An envelope ends at the first step that fails, which may hide a new weakness at another. So follow
        each other step up the levels that failed, until it fails too."""
        climbs = []
        for study in (arm.study for arm in self._arms[True]):
            tried = (rung for rung in study.line.rungs if study.trials_at(rung))
            failed = [it for it in tried if not all(each.succeeded for each in study.trials_at(it))]
            for site in study.steps.sample(failed[0]) if failed else ():
                climb = [self._condition(study, rung, site) for rung in failed if site != FIRST]
                climbs += [climb] if study.line.profile.is_ordered else [[each] for each in climb]
        while climbs := list(filter(None, climbs)):
            yield from self._fill([each[0] for each in climbs], 1, is_treated=True)
            for climb in (each for each in climbs if not each[0].is_flawless):
                self._forget(climb[1:])
            climbs = [each[1:] for each in climbs if each[0].is_flawless]

    def _forget(self, conditions: Sequence[Scenario]) -> None:
        unused = [each for each in conditions if not (each.before or each.after)]
        self._conditions = {key: each for key, each in self._conditions.items() if each not in unused}

    def _fill(self, conditions: Sequence[Scenario], trials: int, *, is_treated: bool) -> Stages[None]:
        """Run one side in those of the conditions that it has not met."""
        arm, key = TREATMENT if is_treated else None, f"{WORKING_TREE} survey"
        cells = {
            each: Cell(replace(each.request, treatment=arm, comparison=key), each.request.faults or ())
            for each in conditions
            if not (each.after if is_treated else each.before)
        }
        yield [fixed_series(cell, trials) for cell in cells.values()]
        for condition, cell in cells.items():
            (condition.after if is_treated else condition.before).extend(cell.trials)


def _in_words(line: Line, request: TrialRequest) -> str:
    axes = ((line.profile.ladders[name].axis, level) for name, level in request.levels.items())
    levels = (f"{'step' if axis.key == 'at' else axis.key} {axis.text(level)}" for axis, level in axes)
    where = placement_text(request.placement, [fault.settings for fault in line.profile.faults])
    return f"{' and '.join(levels)} {where}".strip()
