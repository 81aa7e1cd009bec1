"""The agenda of `baseline`: a fixed number of trials of every condition, to find those that hold."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from hardknock_chaos.campaign.loader import MAX_CONDITIONS
from hardknock_chaos.campaign.profiles import Profile
from hardknock_chaos.errors import UsageError
from hardknock_chaos.history import History
from hardknock_chaos.results import Caveat, Trial
from hardknock_chaos.results.gate import Condition
from hardknock_chaos.studies.agenda import Agenda, Brief
from hardknock_chaos.studies.footing import Footing
from hardknock_chaos.studies.gate.confirmation import MOST_TRIALS, Confirmation
from hardknock_chaos.studies.gate.series import Series, unjudged_caveats
from hardknock_chaos.studies.mutants import mutant_trials
from hardknock_chaos.studies.study import Order, Study, Subject

MAX_BASELINE_TRIALS = 10_000
_FIRST_REPEAT = 3_000_000


class Recording(Agenda):
    kind = "baseline"

    def __init__(self, trials: int, brief: Brief) -> None:
        super().__init__(brief)
        if trials > MAX_BASELINE_TRIALS:
            raise UsageError(
                f"a baseline takes at most {MAX_BASELINE_TRIALS:,} trials of each condition",
                "Lower --trials.",
            )
        self._trials = trials
        self._needed = math.ceil(round(trials * self.campaign.target, 9))
        if not Confirmation(self._needed, trials, 1).alarms(0):
            raise UsageError(
                f"a baseline of {self._needed} successes in {trials} trials could never show a regression",
                "Raise --trials.",
            )
        self._footing = Footing(brief)
        self._series: list[Series] = []
        self._skipped: list[Caveat] = []
        self._is_laid_out = False
        subjects = self._footing.subjects
        known = len(subjects) * _count(self.campaign.profiles)
        self._planned = self._require_room(known, len(subjects) * self.campaign.controls)

    def stages(self) -> Iterator[Sequence[Study]]:
        yield from self._footing.stages()
        fit: dict[Subject, dict[str, Profile]] = {}
        for subject, controls in self._footing.sound().items():
            if unfit := self._footing.unfit(subject):
                self._skipped.append(self.about(subject, unfit, "nothing was recorded, because "))
            elif controls.is_complete:
                fit[subject] = {
                    name: self._footing.profiles[subject, name] for name in self.campaign.profiles
                }
        count = sum(map(_count, fit.values()))
        if left := self.brief.trials_left():
            self._require_room(count, self.campaign.limits.trials - left)
        elif count > MAX_CONDITIONS:  # The run has been stopped, and there are too many to list.
            return
        conditions = (each for subject, profiles in fit.items() for each in _conditions(subject, profiles))
        self._series = [Series(condition, _FIRST_REPEAT, self._wanted) for condition in conditions]
        self._is_laid_out = True
        yield self._series

    def held(self) -> list[Condition]:
        return [self._as_recorded(series) for series in self._series if self._holds(series)]

    def dropped(self) -> list[Condition]:
        return [self._as_recorded(series) for series in self._series if not self._holds(series)]

    def observe(self, trial: Trial, history: History) -> None:
        self._footing.observe(trial, history)

    def degraded_after(self, order: Order) -> float | None:
        return self._footing.degraded_after(order)

    @property
    def planned(self) -> int:
        return self._planned + mutant_trials(self.campaign)

    @property
    def is_complete(self) -> bool:
        return self._is_laid_out and self._footing.is_complete and all(each.is_over for each in self._series)

    def findings(self) -> dict[str, Any]:
        return self._footing.findings()

    def caveats(self) -> list[Caveat]:
        found = [*self._footing.caveats(), *self._skipped]
        for series in self._series:
            if series.is_futile and (example := series.example):
                where = series.condition.profile or "no fault"
                text = (
                    f"a condition of {where} is left out, as its trials could not be judged. {example.reason}"
                )
                subject = Subject(series.condition.agent, series.condition.task)
                found.append(
                    self.about(subject, Caveat(text=text, fix=f"See: hardknock-chaos show {example.id}"))
                )
        if self.is_complete and self._series and not self.held():
            found.append(Caveat(text="No condition holds, so there is nothing to guard.", unsound=True))
        guarded = [trial for series in self._series if self._holds(series) for trial in series.trials]
        return [*found, *unjudged_caveats(guarded), *self._weakness()]

    def _weakness(self) -> Iterator[Caveat]:
        held = self.held()
        # One condition that falls to a fifth must raise an alarm, and so must all of them failing at once.
        weak = sum(
            not Confirmation(each.successes, each.trials, 1).alarms(MOST_TRIALS // 5)
            or not Confirmation(each.successes, each.trials, len(held)).alarms(0)
            for each in held
        )
        if weak:
            yield Caveat(
                text=f"With {self._trials} trials each, even a steep drop may raise no alarm "
                f"in {weak} of the conditions.",
                fix="Raise --trials.",
            )

    def _wanted(self, passed: Sequence[bool]) -> int:
        """A condition is dropped as soon as it cannot reach the target."""
        failures_left = self._trials - self._needed + 1 - passed.count(False)
        return max(0, min(failures_left, self._trials - len(passed)))

    def _holds(self, series: Series) -> bool:
        is_whole = len(series.passed) >= self._trials and sum(series.passed) >= self._needed
        return is_whole and series.is_exercised

    def _as_recorded(self, series: Series) -> Condition:
        counts = {"successes": sum(series.passed), "trials": len(series.passed), "basis": self.campaign.basis}
        return series.condition.model_copy(update=counts)

    def _require_room(self, conditions: int, other_trials: int) -> int:
        needed, limit = conditions * self._trials + other_trials, self.campaign.limits.trials
        if conditions > MAX_CONDITIONS:
            raise UsageError(
                f"{self.campaign.file}: a baseline has at most {MAX_CONDITIONS:,} conditions, "
                f"not {conditions:,}",
                "Use fewer levels, or pick profiles with --only.",
            )
        if needed > limit:
            raise UsageError(
                f"{self.campaign.file}: a baseline of {conditions} conditions takes up to {needed} trials, "
                f"and limits.trials is {limit}",
                f"Raise it to {needed}, lower --trials, or pick profiles with --only.",
            )
        return needed


def _count(profiles: Mapping[str, Profile]) -> int:
    return 1 + sum(
        math.prod(len(each.levels) for each in profile.ladders.values()) for profile in profiles.values()
    )


def _conditions(subject: Subject, profiles: Mapping[str, Profile]) -> Iterator[Condition]:
    yield Condition(agent=subject.agent, task=subject.task)
    for name, profile in profiles.items():
        for values in product(*(ladder.levels for ladder in profile.ladders.values())):
            levels = dict(zip(profile.ladders, values, strict=True))
            faults = [fault.settings for fault in profile.faults_at(levels)]
            yield Condition(
                agent=subject.agent, task=subject.task, profile=name, levels=levels, faults=faults
            )
