"""`Cell` holds the trials of one condition, and `Series` is a study that adds trials to a cell."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from hardknock_chaos.faults.base import Fault
from hardknock_chaos.results import Trial
from hardknock_chaos.studies.sample import (
    FAILED,
    Entry,
    Result,
    Sample,
    needs_live_model,
    possibly,
    result_of,
    sure_outcomes,
)
from hardknock_chaos.studies.study import TrialRequest, new_ticket


class Cell:
    """All the trials of one condition, as in a cell of an experiment's design. Studies add to it in turn.

    Each trial is a copy of `request` with the next repeat number. The first `planned` are not adaptive.
    """

    def __init__(self, request: TrialRequest, faults: Sequence[Fault] = (), planned: int = 0) -> None:
        self.request = request
        self.faults = faults
        self.sample: Sample[None] = Sample()
        self.trials: list[Trial] = []  # in the order of ending
        self._planned = planned
        self._next_repeat = request.repeat
        self._entries: dict[int, Entry[None]] = {}

    def launch(self) -> TrialRequest:
        adaptive = self.sample.launched >= self._planned
        request = replace(self.request, repeat=self._next_repeat, adaptive=adaptive, ticket=new_ticket())
        self._next_repeat += 1
        self._entries[request.ticket] = self.sample.launch(None)
        return request

    def take_back(self, request: TrialRequest) -> None:
        """Undo the latest launch."""
        del self._entries[request.ticket]
        self._next_repeat -= 1
        self.sample.take_back_last()

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        self.trials.append(trial)
        self.sample.end(self._entries.pop(request.ticket), self.result_of(trial))
        # A replay goes the same way each time, unless a fault is drawn by chance.
        is_certain = all(each.get("probability") in (None, 0, 1) for each in trial.faults)
        so_far = self.sample.is_dead_end or len(self.trials) == 1
        self.sample.is_dead_end = so_far and is_certain and needs_live_model(trial)

    def recall(self, trial: Trial) -> None:
        """Add a stored trial, as the next in launch order."""
        self.tell(self.launch(), trial)
        self._next_repeat = max(self._next_repeat, trial.repeat + 1)

    def result_of(self, trial: Trial) -> Result:
        return result_of(trial, has_faults=not all(fault.is_off for fault in self.faults))

    @property
    def sure(self) -> list[bool]:
        """For a favourable claim: whether each trial surely succeeded, in launch order."""
        return sure_outcomes(self.sample.results)

    @property
    def possible(self) -> list[bool]:
        """For a damning claim: whether each trial possibly succeeded, in launch order."""
        return [possibly(result) for result in self.sample.results if self.counts_toward_breaking(result)]

    def counts_toward_breaking(self, result: Result) -> bool:
        """Whether a damning claim counts this result. It leaves out a pass that lacked its only fault. With
        several faults it cannot, since one fault may fail a trial before another fires."""
        return result != "unexercised" or sum(not fault.is_off for fault in self.faults) != 1

    def reaches(self, target: float) -> bool:
        """Whether the share of sure successes so far is at least `target`."""
        sure = self.sure
        return bool(sure) and sum(sure) / len(sure) >= target

    @property
    def is_exercised(self) -> bool:
        """Whether each fault has fired in some trial. If not, the passes are of an easier condition."""
        return all(
            fault.is_off or any(trial.has_met(at) for trial in self.trials)
            for at, fault in enumerate(self.faults)
        )

    @property
    def example(self) -> Trial | None:
        """A failure, or else a trial that could not be judged."""
        others = (trial for trial in self.trials if self.result_of(trial) not in ("success", "cancelled"))
        return min(others, key=lambda each: self.result_of(each) not in FAILED, default=None)


class Series:
    """A study that adds trials to a cell. `wanted` gives the fewest more results that could end it."""

    def __init__(self, cell: Cell, wanted: Callable[[], int], *, is_sequential: bool = False) -> None:
        self.cell = cell
        self._wanted = wanted
        self._is_sequential = is_sequential

    def ask(self) -> TrialRequest | None:
        if len(self.cell.sample.waiting) >= self._wanted():
            return None
        return replace(self.cell.launch(), is_sequential=self._is_sequential)

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        self.cell.tell(request, trial)

    @property
    def is_over(self) -> bool:
        """A sample of fixed size is never over once a trial was cut short, as that leaves a hole."""
        sample = self.cell.sample
        is_cut_short = not self._is_sequential and any(trial.cancelled for trial in self.cell.trials)
        return not (sample.in_flight or is_cut_short or self._wanted())


def fixed_series(cell: Cell, trials: int) -> Series:
    """A series that fills the cell to that size. It replaces passes that lacked a fault which can fire."""

    def wanted() -> int:
        if cell.sample.is_dead_end:
            return 0
        results = cell.sample.results
        lacked = results.count("unexercised")
        again = min(lacked, trials) if lacked < len(results) else 0
        return max(0, trials + again - len(results))

    return Series(cell, wanted)


class FixedBatch:
    """A `fixed_series` for each of many cells. To save time, full cells are not asked again."""

    def __init__(self, cells: Iterable[Cell], trials: int) -> None:
        self._open = deque(fixed_series(cell, trials) for cell in cells)
        self._owners: dict[int, Series] = {}

    def ask(self) -> TrialRequest | None:
        for series in () if self.is_over else self._open:
            if request := series.ask():
                self._owners[request.ticket] = series
                return request
        return None

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        self._owners.pop(request.ticket).tell(request, trial)

    @property
    def is_over(self) -> bool:
        while self._open and self._open[0].is_over:
            self._open.popleft()
        return not self._open


def failures_allowed(trials: int, target: float) -> int:
    return int(round(trials * (1 - target), 9))
