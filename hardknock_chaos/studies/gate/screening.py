"""The agenda of `run --baseline`: a glance at every condition, then a close look at those that failed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from hardknock_chaos.history import History
from hardknock_chaos.pins import models_of, pin_changes
from hardknock_chaos.results import Caveat, Trial
from hardknock_chaos.results.gate import Baseline, Condition, Gate, Screened
from hardknock_chaos.studies.agenda import Agenda, Brief
from hardknock_chaos.studies.footing import Footing
from hardknock_chaos.studies.gate.confirmation import MOST_TRIALS, SCREENING_TRIALS, Confirmation
from hardknock_chaos.studies.gate.series import Series, unjudged_caveats
from hardknock_chaos.studies.study import Study, Subject

_FIRST_SCREENING, _FIRST_CONFIRMING = 4_000_000, 5_000_000


def _screen(condition: Condition) -> Series:
    def wanted(passed: Sequence[bool]) -> int:
        results = series.surely_passed
        awaits_a_fault = all(results) and not series.is_exercised and len(results) < MOST_TRIALS
        return max(int(awaits_a_fault), SCREENING_TRIALS - len(results))

    series = Series(condition, _FIRST_SCREENING, wanted)
    return series


def _confirm(condition: Condition, test: Confirmation) -> Series:
    def wanted(passed: Sequence[bool]) -> int:
        clears = test.finding(passed) == "cleared"
        awaits_a_fault = clears and not series.is_exercised and len(passed) < MOST_TRIALS
        to_rule_out = test.fewest_more(_at_worst(series)) if clears and series.unjudged else 0
        return max(int(awaits_a_fault), test.fewest_more(passed), to_rule_out)

    series = Series(condition, _FIRST_CONFIRMING, wanted)
    return series


def _at_worst(series: Series) -> list[bool]:
    """A trial that could not be judged must not help to clear a suspect. It raises no alarm either."""
    return series.surely_passed[:MOST_TRIALS]


class Night:
    """The screening and the confirming, apart from the rest of a run."""

    def __init__(self, baseline: Baseline) -> None:
        self.screens = [_screen(condition) for condition in baseline.conditions]
        self._suspects: dict[Series, tuple[Confirmation, Series]] = {}

    def confirming(self) -> list[Series]:
        suspects = [screen for screen in self.screens if False in screen.surely_passed]
        for screen in suspects:
            test = Confirmation(screen.condition.successes, screen.condition.trials, len(suspects))
            self._suspects[screen] = test, _confirm(screen.condition, test)
        return [series for _, series in self._suspects.values()]

    @property
    def is_over(self) -> bool:
        return all(self._latest(screen).is_over for screen in self.screens)

    def screened(self) -> list[Screened]:
        return [self._screened(screen) for screen in self.screens]

    def _latest(self, screen: Series) -> Series:
        return self._suspects[screen][1] if screen in self._suspects else screen

    def _screened(self, screen: Series) -> Screened:
        passed = self._latest(screen).passed
        example = self._latest(screen).example or screen.example
        is_steady = len(passed) >= SCREENING_TRIALS and all(screen.surely_passed) and screen.is_exercised
        fields: dict[str, Any] = {"outcome": "steady" if is_steady else "unknown"}
        if screen in self._suspects:
            test, series = self._suspects[screen]
            finding = test.finding(passed) or "unknown"
            is_sure = series.is_exercised and test.finding(_at_worst(series)) == "cleared"
            if finding == "cleared" and not is_sure:
                finding = "unknown"
            fields = {"outcome": finding, "p_value": test.p_value(passed) if finding == "regressed" else None}
        return Screened(
            condition=screen.condition,
            screen_failures=screen.passed.count(False),
            successes=sum(passed),
            trials=len(passed),
            unjudged=sum(each.unjudged for each in {screen, self._latest(screen)}),
            example=example.id if example else None,
            **fields,
        )


class Screening(Agenda):
    """The mutants run too, since a grader that has gone blind would pass every night."""

    kind = "gate"

    def __init__(self, baseline: Baseline, brief: Brief) -> None:
        super().__init__(brief)
        self._baseline = baseline
        campaign = self.campaign
        records = any(
            brief.shelf.lacking(each.agent, each.task, for_control=False) for each in baseline.conditions
        )
        lean = campaign.model_copy(update={"controls": campaign.controls if records else 0})
        self._footing = Footing(replace(brief, campaign=lean))
        self._night = Night(baseline)
        self._trials: list[Trial] = []

    def stages(self) -> Iterator[Sequence[Study]]:
        yield from self._footing.stages()
        yield [screen for screen in self._night.screens if self._can_run(screen)]
        yield self._night.confirming()

    def observe(self, trial: Trial, history: History) -> None:
        self._footing.observe(trial, history)
        self._trials.append(trial)

    @property
    def planned(self) -> int:
        mutants = sum(len(task.all_mutants) for task in self.campaign.tasks.values())
        return mutants + SCREENING_TRIALS * len(self._night.screens)

    @property
    def is_complete(self) -> bool:
        return self._footing.is_complete and self._night.is_over

    def findings(self) -> dict[str, Any]:
        before = self._baseline.pins
        used = models_of(self._trials)
        changes = pin_changes(before, {**self.brief.pins, "models": used or before.get("models", {})})
        gate = Gate(conditions=self._night.screened(), changed_pins=changes if self.brief.pins else [])
        return {"mutants": self._footing.findings()["mutants"], "gate": gate}

    def caveats(self) -> list[Caveat]:
        found = list(self._footing.caveats())
        if unknown := [each for each in self._night.screened() if each.outcome == "unknown"]:
            example = next((each.example for each in unknown if each.example), None)
            found.append(
                Caveat(
                    text=f"{len(unknown)} of the baseline's conditions could not be decided.",
                    fix=f"See: hardknock-chaos show {example}" if example else None,
                    unsound=True,
                )
            )
        found += unjudged_caveats([trial for trial in self._trials if trial.purpose == "gate"])
        for noun, names in self._unguarded():
            which = f"{noun}s {', '.join(names[:-1])} and {names[-1]}" if names[1:] else f"{noun} {names[0]}"
            so = "they were" if names[1:] else "it was"
            found.append(Caveat(text=f"The baseline has no condition of the {which}, so {so} not run."))
        campaign = self.campaign
        if any(each.require is not None for each in campaign.profiles.values()) or any(
            each.require for each in campaign.tasks.values()
        ):
            found.append(Caveat(text="A run against a baseline does not test `require`."))
        return found

    def _unguarded(self) -> Iterator[tuple[str, list[str]]]:
        campaign = self.campaign
        names = {"agent": [*campaign.agents], "task": [*campaign.tasks], "profile": [*campaign.profiles]}
        for noun, known in names.items():
            guarded = {getattr(each, noun) for each in self._baseline.conditions}
            if others := [name for name in known if name not in guarded]:
                yield noun, others

    def _can_run(self, screen: Series) -> bool:
        agent, task = screen.condition.agent, screen.condition.task
        has_recordings = not self.brief.shelf.lacking(agent, task, for_control=False)
        return Subject(agent, task) in self._footing.sound() and has_recordings
