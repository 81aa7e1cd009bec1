"""Every level of a line, a fixed number of times. It observes, and certifies nothing."""

from collections.abc import Sequence
from itertools import takewhile

from hardknock_chaos.results import Basis, Envelope, Level, Trial
from hardknock_chaos.studies.conditions import Line
from hardknock_chaos.studies.counts import Outcome, point
from hardknock_chaos.studies.study import Order


class Sweep:
    def __init__(self, line: Line, repeats: int, target: float) -> None:
        self.line = line
        self._repeats = repeats
        self._target = target
        self._orders = (line.order(rung, repeat) for rung in line.rungs for repeat in range(repeats))
        self._trials: dict[Level | None, list[Trial]] = {rung: [] for rung in line.rungs}

    def ask(self) -> Order | None:
        return next(self._orders, None)

    def tell(self, order: Order, trial: Trial) -> None:
        self._trials[self.line.rung_of(trial)].append(trial)

    @property
    def trials(self) -> list[Trial]:
        return [trial for trials in self._trials.values() for trial in trials]

    @property
    def is_complete(self) -> bool:
        return all(map(self._has_all_repeats, self._trials.values()))

    def envelope(self, basis: Basis, control_ms: float | None, *, exercised: bool) -> Envelope:
        """Without `exercised`, some fault never fired in the whole profile, and no level holds."""
        points = [
            point(rung, trials, self._outcome(trials, exercised), control_ms)
            for rung, trials in self._trials.items()
        ]
        held = list(takewhile(lambda each: each.outcome == "held", points))
        last_held = max((index for index, each in enumerate(points) if each.outcome == "held"), default=0)
        return Envelope(
            **self.line.heading(basis),
            holds_up_to=held[-1].level if held else None,
            breaks_at=next((each.level for each in points if each.outcome == "broke"), None),
            dips=[
                each.level
                for each in points[:last_held]
                if each.outcome == "broke" and each.level is not None
            ],
            points=points,
        )

    @property
    def held(self) -> dict[Level | None, list[Trial]]:
        """The trials of each level that holds, if the profile was exercised."""
        return {
            rung: trials for rung, trials in self._trials.items() if self._outcome(trials, True) == "held"
        }

    def _has_all_repeats(self, trials: Sequence[Trial]) -> bool:
        return sum(not trial.cancelled for trial in trials) >= self._repeats

    def _outcome(self, trials: Sequence[Trial], exercised: bool) -> Outcome:
        successes = sum(trial.succeeded for trial in trials)
        failures = [trial for trial in trials if trial.verdict == "fail"]
        provoked = sum(trial.faults_fired > 0 for trial in failures)
        if provoked and successes / (successes + provoked) < self._target:
            return "broke"
        # Failures tend to end later than passes, so a level that was cut short would look too good.
        is_sound = exercised and successes and self._has_all_repeats(trials)
        return "held" if is_sound and successes / (successes + len(failures)) >= self._target else "unknown"
