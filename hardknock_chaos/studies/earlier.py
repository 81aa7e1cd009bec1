"""The trials that a resumed run already has. Each is handed out once, to the order that it answers."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import count, takewhile

from hardknock_chaos.results import Reflex, Trial
from hardknock_chaos.studies.fixes.pairs import extended
from hardknock_chaos.studies.study import Order

_WHAT_WAS_ORDERED = {
    *("purpose", "agent", "task", "profile", "levels", "repeat"),
    *("mutant", "faults", "comparison", "treatment"),
}


def is_finished(trial: Trial) -> bool:
    return not trial.cancelled and trial.verdict != "error"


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
        return taken if order.series is not None else list(filter(is_finished, taken))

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
    return is_finished(trial) and counts_against_limit(trial)


def as_first_known(reflex: Reflex, own: Collection[str]) -> Reflex:
    """With the pairs that it had before those of the trials `own`, which will be read again.

    A contradicted reflex is not tested again, so it keeps them all.
    """
    if reflex.status == "contradicted":
        return reflex
    comparisons = []
    for record in reflex.comparisons:
        before = list(takewhile(lambda pair: pair.treated not in own, record.pairs))
        comparisons.append(extended(record.model_copy(update={"pairs": []}), before, [], None))
    return reflex.model_copy(update={"comparisons": comparisons})
