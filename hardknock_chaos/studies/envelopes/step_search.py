"""The study that turns a `Search`'s levels into trial requests, and picks the steps that they strike."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from hardknock_chaos.results import Placement, Trial
from hardknock_chaos.studies.coverage.placing import Site, is_single
from hardknock_chaos.studies.coverage.trials import StepCell, StepTrials
from hardknock_chaos.studies.search.search import Claim, Search, Ticket
from hardknock_chaos.studies.stats.e_process import Side
from hardknock_chaos.studies.study import TrialRequest


class StepSearch:
    """A search whose trials strike the site `focus`. With `strikes_all`, those for holding strike every step.

    The claim that some step breaks then needs no correction for the number of steps, and `focus` may change
    freely: if every step holds, a bet on breaking loses at any of them.
    """

    def __init__(
        self,
        search: Search,
        steps: StepTrials,
        focus: Site,
        name: str,
        budget: Callable[[], int],
        *,
        strikes_all: bool,
    ) -> None:
        self.search = search
        self.focus = focus
        self.strikes_all = strikes_all
        self.pauses = 0
        self._steps = steps
        self._rungs = steps.conditions.rungs
        self._name = name
        self._budget = budget
        self._in_flight: dict[int, tuple[Ticket, StepCell]] = {}
        self._failed_together: list[int] = []

    def ask(self) -> TrialRequest | None:
        if self.unexplained() is not None or (ticket := self.search.ask(self._budget())) is None:
            return None
        level, side, _ = ticket.about
        cell = self._steps.cell(self._rungs[level], self._placement(level, side))
        request = replace(cell.launch(), series=self._name)
        self._in_flight[request.ticket] = ticket, cell
        return request

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        ticket, cell = self._in_flight.pop(request.ticket)
        if request.recalled:
            cell.take_back(request)
            self.search.sample.take_back_last()
            self._recall(request.recalled)
            return
        cell.tell(request, trial)
        self.search.tell(ticket, cell.result_of(trial))
        self._note_failure(ticket.about.level, cell, trial)

    def _note_failure(self, level: int, cell: StepCell, trial: Trial) -> None:
        if not is_single(cell.request.placement) and cell.result_of(trial) in ("failure", "unjudged"):
            self._failed_together.append(level)

    @property
    def is_over(self) -> bool:
        if self._in_flight:
            return False
        return self.unexplained() is not None or not self.search.wants_more(self._budget())

    def unexplained(self) -> int | None:
        """A level that failed with every step struck but not at `focus`, so another step may be weaker. The
        search pauses at the 1st, 2nd, 4th such failure and so on, so that a flaky agent costs few pauses."""
        if len(self._failed_together) < 2**self.pauses:
            return None
        level = min(self._failed_together[2**self.pauses // 2 :])
        alone = self._steps.cells[self._rungs[level]].get(self.focus)
        return None if alone and 2 * sum(alone.possible) < len(alone.possible) else level

    def resume(self, focus: Site) -> None:
        self.focus = focus
        self.pauses = len(self._failed_together).bit_length()

    def cells_for_holding(self, level: int) -> Iterator[StepCell]:
        for harder in range(level, len(self._rungs)):
            if cell := self._steps.cells[self._rungs[harder]].get(self._placement(harder, "hold")):
                yield cell

    def _placement(self, level: int, side: Side) -> Placement:
        rung = self._rungs[level]
        if self._steps.needs_no_moving(rung):
            return ()
        return self._steps.everywhere(rung) if self.strikes_all and side == "hold" else self.focus

    def _recall(self, trials: Sequence[Trial]) -> None:
        levels = [self._steps.conditions.request_at(rung).levels for rung in self._rungs]
        for trial in trials:
            level = levels.index(trial.levels)
            cell = self._steps.cell(self._rungs[level], trial.placement)
            cell.recall(trial)
            self._note_failure(level, cell, trial)
            is_for_holding = trial.placement == self._placement(level, "hold")
            self.search.recall(level, cell.result_of(trial), "hold" if is_for_holding else "break")


def weakest_of(searches: Sequence[StepSearch]) -> Claim:
    """The claim of a line's last search, which is at the weakest step, with any break that others found."""
    claim = searches[-1].search.claim()
    claim = replace(claim, certified=claim.certified and not claim.is_under_a_dip)
    for earlier in (each.search.claim() for each in searches[:-1]):
        if claim.breaks_at is None and not claim.dips:
            is_beyond = earlier.breaks_at is not None and earlier.breaks_at > claim.held
            dips = tuple(level for level in earlier.dips if level > claim.held)
            claim = replace(claim, breaks_at=earlier.breaks_at if is_beyond else None, dips=dips)
    return claim
