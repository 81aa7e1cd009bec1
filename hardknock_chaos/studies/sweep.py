"""Every level of a line, a fixed number of times. It observes, and certifies nothing."""

from collections.abc import Sequence
from itertools import takewhile

from hardknock_chaos.results import Basis, Envelope, Trial
from hardknock_chaos.studies.counts import Outcome, point
from hardknock_chaos.studies.line import Line
from hardknock_chaos.studies.line_study import LineStudy
from hardknock_chaos.studies.study import Order


class Sweep(LineStudy):
    def __init__(self, line: Line, repeats: int, target: float) -> None:
        super().__init__(line)
        self.size = repeats * len(line.rungs)
        self._repeats = repeats
        self._target = target
        self._orders = (self.order(rung, adaptive=False) for rung in line.rungs for _ in range(repeats))

    def ask(self) -> Order | None:
        return next(self._orders, None)

    @property
    def is_complete(self) -> bool:
        return all(map(self._has_all_repeats, self.by_rung.values()))

    def envelope(self, basis: Basis, control_ms: float | None, *, exercised: bool) -> Envelope:
        points = [
            point(rung, trials, self._outcome(trials, exercised), control_ms)
            for rung, trials in self.by_rung.items()
        ]
        held = list(takewhile(lambda each: each.outcome == "held", points))
        last_held = max((index for index, each in enumerate(points) if each.outcome == "held"), default=0)
        return Envelope(
            **self.line.heading(basis),
            holds_up_to=held[-1].level if held else None,
            breaks_at=next((each.level for each in points if each.outcome == "broke"), None),
            exercised=exercised,
            dips=[
                each.level
                for each in points[:last_held]
                if each.outcome == "broke" and each.level is not None
            ],
            points=points,
        )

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
