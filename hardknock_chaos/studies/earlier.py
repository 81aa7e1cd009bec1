"""The trials that a resumed run already has. Each is handed out once, to the order that it answers."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count, takewhile

from hardknock_chaos.results import Trial
from hardknock_chaos.studies.study import Order

_WHAT_WAS_ORDERED = {
    *("purpose", "agent", "task", "profile", "levels", "repeat"),
    *("mutant", "faults", "comparison", "treatment"),
}


def counts_against_limit(trial: Trial) -> bool:
    return not trial.cancelled and trial.purpose != "mutant"


class Earlier:
    """`blank` gives the record that an order's trial starts with."""

    def __init__(self, trials: Sequence[Trial], blank: Callable[[Order], Trial]) -> None:
        self._blank = blank
        # An order keeps the place of its first launch, and the result of its last.
        self._trials = {_key(trial): trial for trial in sorted(trials, key=lambda each: each.launch or 0)}
        self.unclaimed = sum(map(_is_paid_for, self._trials.values()))
        """How many of them count against `limits.trials` and have yet to be asked for."""

    def take(self, order: Order) -> list[Trial]:
        """Its finished trial or, for an order of a series, all that the series launched, in that order."""
        if not self._trials:
            return []
        taken = [self._trials.pop(key) for key in self._keys(order)]
        self.unclaimed -= sum(map(_is_paid_for, taken))
        return taken if order.series is not None else [trial for trial in taken if trial.is_finished]

    def _keys(self, order: Order) -> list[str]:
        def key(**changes: object) -> str:
            return _key(self._blank(replace(order, **changes)))  # type: ignore[arg-type]

        if order.series is None:
            return [own] if (own := key()) in self._trials else []
        keys: set[str] = set()
        for levels in order.series:
            repeats = (key(levels=levels, repeat=repeat) for repeat in count(order.repeat))
            keys.update(takewhile(self._trials.__contains__, repeats))
        return [each for each in self._trials if each in keys]


def _key(trial: Trial) -> str:
    return json.dumps(trial.model_dump(include=_WHAT_WAS_ORDERED), sort_keys=True, default=str)


def _is_paid_for(trial: Trial) -> bool:
    return trial.is_finished and counts_against_limit(trial)
