"""The workflow of `baseline`."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from hardknock_chaos.campaign.loading.loader import MAX_CONDITIONS
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.profiles import Profile
from hardknock_chaos.common.units import a_few_of, counted
from hardknock_chaos.errors import UsageError
from hardknock_chaos.results import Caveat
from hardknock_chaos.results.gate import MAX_BASELINE_TRIALS, Condition, Recorded
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.coverage.trials import StepCell
from hardknock_chaos.studies.preflight.mutants import mutant_trials
from hardknock_chaos.studies.regression.conditions import all_trials, unjudged_caveats
from hardknock_chaos.studies.regression.confirmation import DEFAULT_SIZES, Confirmation
from hardknock_chaos.studies.regression.forecast import Forecast, Pace, pace_of, require_time_and_money
from hardknock_chaos.studies.regression.measurement import Measurement
from hardknock_chaos.studies.regression.sensitivity import Night
from hardknock_chaos.studies.regression.sizing import PROMISED_POWER, design_for
from hardknock_chaos.studies.sample import are_beyond_the_recording, may_hide_a_failure, unjudged_caveat
from hardknock_chaos.studies.series import failures_allowed
from hardknock_chaos.studies.study import Study, Subject
from hardknock_chaos.studies.workflows.base import Workflow

TRIALS_OF_A_REPLAY = 5
"""Strict replays hardly vary, so a few show a break as well as many."""


def default_trials(campaign: Campaign) -> int:
    """The trials of each condition, unless `--trials` says otherwise."""
    return TRIALS_OF_A_REPLAY if campaign.is_all_replayed else 30


class BaselineWorkflow(Workflow):
    """Trials of every condition, to find the conditions that hold.

    Each gets `trials`, or as many more as it takes to `detect` a fall to that success rate."""

    kind = "baseline"

    def __init__(
        self,
        trials: int,
        context: WorkflowContext,
        detect: float | None = None,
        announce: Callable[[Forecast], None] | None = None,
    ) -> None:
        super().__init__(context)
        if trials > MAX_BASELINE_TRIALS:
            raise UsageError(
                f"a baseline takes at most {MAX_BASELINE_TRIALS:,} trials of each condition",
                "Lower --trials.",
            )
        services = self.campaign.services.items() if self.campaign.task_set else ()
        if unkept := [name for name, each in services if each.replay and not each.cassette]:
            raise UsageError(
                f"{self.campaign.file}: the service '{unkept[0]}' has `replay` and no `cassette`, so a gate "
                "would have no recording of a task that has begun to fail",
                "Give it a `cassette`, or remove `replay`.",
            )
        self._least, self._detect, self._announce = trials, detect, announce
        subjects, pool = self.preflight.subjects, self.preflight.pool
        known = len(subjects) * _count(self.campaign.profiles)
        self._design = design_for(detect, self.campaign.target, known, trials)
        first, most = self._design.looks[0], self._design.looks[-1]
        needed = math.ceil(round(first * self.campaign.target, 9))
        if not Confirmation(needed, first, 1, self._design.sizes).alarms(0):
            raise UsageError(
                f"a baseline of {needed} successes in {first} trials could never show a regression",
                "Raise --trials.",
            )
        self._measurements: list[Measurement] = []
        self._is_laid_out = False
        # A set's conditions share their tasks, each of which takes a control. Half may have to be set aside.
        self._task_controls, most_task_controls = (
            len(subjects) * min(pool.total, 2 * each) if pool else 0 for each in (first, most)
        )
        controls = len(subjects) * self.campaign.controls
        self._planned = known * first + controls + self._task_controls
        like = Condition(agent="", task="", sizes=self._design.sizes, successes=first, trials=first)
        night = Night([like] * min(known, MAX_CONDITIONS))
        self._require_room(known, known * most + controls + most_task_controls, night)

    def own_stages(self) -> Iterator[Sequence[Study]]:
        spelt_out = self.preflight.profiles
        fit: dict[Subject, dict[str, Profile]] = {}
        for subject, controls in self.preflight.sound().items():
            if not self.preflight.pool and (unfit := self.preflight.unfit(subject)):
                self.obstacles.append(self.about(subject, unfit, "nothing was recorded, because "))
            elif controls.is_complete:
                fit[subject] = {name: spelt_out[subject, name] for name in self.campaign.profiles}
        count = sum(map(_count, fit.values()))
        spent = self.campaign.limits.trials - self.context.trials_left()
        self._design = design = design_for(self._detect, self.campaign.target, count, self._least)
        if is_going := self.context.trials_left() > 0:
            self._require_room(count, spent + count * design.looks[-1])
        elif count > MAX_CONDITIONS:  # The run has been stopped, and there are too many to list.
            return
        conditions = (each for subject, profiles in fit.items() for each in _conditions(subject, profiles))
        self._measurements = [Measurement(condition, design, self.context) for condition in conditions]
        if is_going and self._measurements:
            forecast = self._forecast()
            most = self._require_room(count, spent + forecast.most_trials, forecast.night)
            if self._detect:
                require_time_and_money(self.campaign, most, forecast.pace)
            if self._announce:
                self._announce(forecast)
        self._is_laid_out = True
        yield self._measurements
        yield from self.preflight.look_for_shared_state()

    def _forecast(self) -> Forecast:
        controls = [trial for each in self.preflight.controls.values() for trial in each.trials]
        is_like_them = not any(each.replay for each in self.campaign.services.values())
        return Forecast(
            trials=sum(each.size for each in self._measurements),
            most_trials=sum(each.size_at(self._design.looks[-1]) for each in self._measurements),
            night=Night([each.if_flawless() for each in self._measurements]),
            pace=pace_of(controls, self.campaign.concurrency) if is_like_them else Pace(),
        )

    def findings(self) -> dict[str, Any]:
        return {**super().findings(), "recorded": Recorded(held=self.held(), dropped=self.dropped())}

    def held(self) -> list[Condition]:
        return [self._recorded(each) for each in self._measurements if each.holds]

    def dropped(self) -> list[Condition]:
        return [self._recorded(each) for each in self._measurements if not each.holds]

    def _recorded(self, measurement: Measurement) -> Condition:
        condition = measurement.as_recorded()
        tasks = self.preflight.task_counts(condition.agent, all_trials(measurement.steps))
        return condition.model_copy(update={"tasks": tasks})

    def caveats(self) -> list[Caveat]:
        """A baseline speaks only for the tasks that pass, however few of the set they are."""
        pool = self.preflight.pool
        has_tasks = pool and not any(map(pool.has_given_up, self.campaign.agents))
        return [each for each in super().caveats() if not (has_tasks and each.code == "most_tasks_set_aside")]

    @property
    def planned(self) -> int:
        return self._planned + mutant_trials(self.campaign)

    @property
    def expected(self) -> int:
        if not self._is_laid_out:
            return self.planned
        before = len(self.preflight.subjects) * self.campaign.controls + mutant_trials(self.campaign)
        before += self._task_controls
        return before + sum(each.expected_if(each.size) for each in self._measurements)

    @property
    def own_stages_are_complete(self) -> bool:
        return self._is_laid_out and all(each.is_over for each in self._measurements)

    def own_caveats(self) -> Iterator[Caveat]:
        beyond = []
        for cell in (each.cell for each in self._measurements if each.is_over and not each.holds):
            if cell.trials and are_beyond_the_recording(cell.trials, self.campaign):
                beyond.append(cell.trials[0])
            elif caveat := self._left_out(cell):
                yield self.about(cell.request.subject, caveat)
        if beyond:
            what = f"The recording cannot settle {counted(len(beyond), 'condition')}, which nothing guards."
            yield unjudged_caveat(what, beyond[0]).model_copy(update={"code": "beyond_the_recording"})
        if self.is_complete and self._measurements and not self.held():
            text = "No scenario holds, so there is nothing to guard."
            yield Caveat(code="nothing_holds", text=text, unsound=True)
        yield from unjudged_caveats(all_trials(*(each.steps for each in self._measurements if each.holds)))
        yield from self._unkept_promise() if self._detect else self._weakness()

    def _left_out(self, cell: StepCell) -> Caveat | None:
        """A condition that is dropped for want of verdicts would go unguarded, though it may well hold."""
        failures = sum(result in ("failure", "unprovoked") for result in cell.sample.results)
        unjudged = [trial for trial in cell.trials if not trial.judged or trial.retry_of]
        if failures > failures_allowed(self._design.looks[0], self.campaign.target) or not unjudged:
            return None
        example = max(unjudged, key=may_hide_a_failure)
        return unjudged_caveat(
            f"a scenario of {cell.request.profile or 'no fault'} is left out, as its trials could not be "
            "judged.",
            example,
            unsound=cell.sample.is_futile and may_hide_a_failure(example),
        )

    def _weakness(self) -> Iterator[Caveat]:
        held = self.held()
        # One condition that falls to a fifth must raise an alarm, and so must all of them failing at once.
        weak = sum(
            not Confirmation(each.successes, each.trials, 1).alarms(DEFAULT_SIZES.confirmation // 5)
            or not Confirmation(each.successes, each.trials, len(held)).alarms(0)
            for each in held
        )
        if weak:
            yield Caveat(
                code="weak_baseline",
                text=f"With {self._least} trials each, even a steep drop may raise no alarm "
                f"in {weak} of the conditions.",
                fix="Raise --trials, or give --detect.",
            )

    def _unkept_promise(self) -> Iterator[Caveat]:
        night = Night(self.held())
        measured = zip((each for each in self._measurements if each.holds), night.conditions, strict=True)
        weak = [
            f"{self.label(each.cell.request)} ({math.floor(100 * chance)}%)"
            for each, condition in measured
            if (chance := night.chances(condition).least) < PROMISED_POWER
        ]
        if weak:
            yield Caveat(
                code="weak_baseline",
                text=f"A fall to {100 * night.share:g}% is caught on fewer than {PROMISED_POWER:.0%} of "
                f"nights in {counted(len(weak), 'scenario')} whose success rate is too close to it: "
                f"{a_few_of(weak)}.",
                fix="Give --detect a lower rate, or make the agent more reliable there.",
            )

    def _require_room(self, conditions: int, needed: int, night: Night | None = None) -> int:
        """The trials that the limit must allow: those `needed` or, under `--detect`, a night's if more."""
        limit = self.campaign.limits.trials
        if conditions > MAX_CONDITIONS:
            raise UsageError(
                f"{self.campaign.file}: a baseline has at most {MAX_CONDITIONS:,} conditions, "
                f"not {conditions:,}",
                "Use fewer levels, or pick profiles with --only.",
            )
        what = f"a baseline of {conditions} conditions"
        if night and self._detect and night.trials_to_catch > needed:
            what, needed = f"a night on {what}", night.trials_to_catch
        if needed > limit:
            less = "give --detect a lower rate" if self._design.looks[-1] > self._least else "lower --trials"
            raise UsageError(
                f"{self.campaign.file}: {what} takes up to {needed} trials, and limits.trials is {limit}",
                f"Raise it to {needed}, {less}, or pick profiles with --only.",
            )
        return needed


def _count(profiles: Mapping[str, Profile]) -> int:
    """How many conditions these profiles make, with the one of no fault."""
    return 1 + sum(
        math.prod(len(each.levels) for each in profile.ladders.values()) for profile in profiles.values()
    )


def _conditions(subject: Subject, profiles: Mapping[str, Profile]) -> Iterator[Condition]:
    yield Condition(agent=subject.agent, task=subject.task)
    for name, profile in profiles.items():
        steps = max((len(profile.ladders[key].levels) for key in profile.counted_in_steps), default=None)
        for values in product(*(ladder.levels for ladder in profile.ladders.values())):
            levels = dict(zip(profile.ladders, values, strict=True))
            yield Condition(
                agent=subject.agent,
                task=subject.task,
                profile=name,
                levels=levels,
                faults=[fault.settings for fault in profile.faults_at(levels)],
                expect=profile.expect,
                of_steps=steps,
            )
