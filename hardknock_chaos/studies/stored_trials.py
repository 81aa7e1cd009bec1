"""Matching the requests of a resumed run to the trials that it already has."""

import json
from collections.abc import Callable, Sequence

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.results import Trial
from hardknock_chaos.results.base import FREE_OF_THE_LIMIT
from hardknock_chaos.studies.seed_spaces import SCREENING_OF_A_TASK
from hardknock_chaos.studies.study import TrialRequest

_SAME_SEARCH = {"agent", "task", "profile", "comparison", "series"}
_SAME_REQUEST = {*_SAME_SEARCH, "purpose", "levels", "repeat", "mutant", "faults", "treatment"}


def counts_against_limit(trial: Trial) -> bool:
    return not trial.cancelled and trial.purpose not in FREE_OF_THE_LIMIT


class StoredTrials:
    """A resumed run's trials, each handed out once. `blank` gives the record that a request starts with."""

    def __init__(self, trials: Sequence[Trial], blank: Callable[[TrialRequest], Trial]) -> None:
        self._blank = blank
        # A request keeps the place of its first launch, and the result of its last.
        in_order = sorted(trials, key=lambda each: each.launch or 0)
        self._trials = {_key(trial, _SAME_REQUEST): trial for trial in in_order}
        self.unclaimed = sum(map(_is_paid_for, self._trials.values()))
        """How many trials count against `limits.trials` and have yet to be asked for."""
        searched = (key for key, trial in self._trials.items() if trial.series)
        self._searches = grouped(searched, lambda key: _key(self._trials[key], _SAME_SEARCH))
        finished = (key for key, trial in self._trials.items() if trial.is_finished)
        self._screenings = [key for key in finished if self._trials[key].repeat == SCREENING_OF_A_TASK]

    def screenings_before(self, trial: Trial) -> list[Trial]:
        """The screenings of a set's tasks that were launched before a trial. No study asks for them."""
        left = ((key, self._trials[key]) for key in self._screenings if key in self._trials)
        taken = [self._trials.pop(key) for key, each in left if (each.launch or 0) < (trial.launch or 0)]
        self.unclaimed -= sum(map(_is_paid_for, taken))
        return taken

    def take(self, request: TrialRequest) -> list[Trial]:
        """The trial that answers a request. A search's request gets all its trials, in launch order."""
        if not self._trials:
            return []
        blank = self._blank(request)
        if request.series:
            keys = self._searches.pop(_key(blank, _SAME_SEARCH), [])
        else:
            stored = self._trials.get(key := _key(blank, _SAME_REQUEST))
            answers = stored and (stored.is_finished or (stored.cancelled and request.is_sequential))
            keys = [key] if answers else []
        taken = [self._trials.pop(key) for key in keys]
        self.unclaimed -= sum(map(_is_paid_for, taken))
        return taken

    def error_of(self, request: TrialRequest) -> Trial | None:
        """The request's unfinished trial, if it has one."""
        return self._trials.pop(_key(self._blank(request), _SAME_REQUEST), None) if self._trials else None


def _key(trial: Trial, fields: set[str]) -> str:
    """A study asks for a set's trial before its task is drawn, so only a screening goes by its own task."""
    task = trial.task if trial.repeat == SCREENING_OF_A_TASK else trial.subject_task
    return json.dumps(trial.model_dump(include=fields) | {"task": task}, sort_keys=True, default=str)


def _is_paid_for(trial: Trial) -> bool:
    return trial.is_finished and counts_against_limit(trial)
