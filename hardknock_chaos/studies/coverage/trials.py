"""The trials of one profile, by level and by the steps that its faults were moved to.

Steps are never pooled. A pass with the fault at many steps speaks for each of them. A failure speaks against
a step only if the fault was at that step alone.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

from hardknock_chaos.results import Placement, Trial
from hardknock_chaos.studies.coverage.placing import (
    FIRST,
    SAMPLED_STEPS,
    Conditions,
    FaultSites,
    Rung,
    Site,
    is_single,
    is_within,
    spanning,
)
from hardknock_chaos.studies.coverage.steps import StepLog, is_undisturbed, matching, struck
from hardknock_chaos.studies.series import Cell, Series, failures_allowed
from hardknock_chaos.studies.study import Stages, TrialRequest

TRIALS_TO_LOCATE = 5
_TRIALS_TO_REACH_A_STEP = 6
_STEPS_TRIED_BEFORE_TESTING = 60
"""Beside the tests of a few steps, one trial at each of the others costs little."""
_DEAD_ENDS_TO_GIVE_UP = 2


class StepCell(Cell):
    """A cell that knows which steps its trials struck. A point is a fault, and a step that it matches."""

    def __init__(self, request: TrialRequest, rung: Rung, planned: int, places: FaultSites) -> None:
        super().__init__(request, places.faults_at(rung, request.placement), planned)
        if request.placement:
            self.request = replace(request, faults=tuple(self.faults))
        self.rung = rung
        self.passed_at: set[tuple[int, int]] = set()
        """The points that were struck in a trial that passed."""
        self.reached: set[tuple[int, int]] = set()
        """The points that a trial came to which passed, or only lacked its fault."""
        self.gave_up_at: dict[Site, None] = {}
        """The last struck step of each trial that failed or, where steps overlap, those left unfinished."""
        self.kinds_hit: set[str] = set()
        self._places = places

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        super().tell(request, trial)
        walk, is_known = self._places.log.claim(trial), self._places.learn_steps()
        result = self.result_of(trial)
        did_the_work = result in ("success", "unexercised") and not trial.exit_code
        for index, (typed, known) in enumerate(zip(self._places.typed, self._places.maps, strict=True)):
            hit = struck(steps := matching(walk, typed), index, self.faults[index])
            self.kinds_hit.update(steps[position].kind for position in hit)
            if self._places.counts_requests(self.faults[index]):
                known.learn_overlaps(steps)
            if did_the_work and is_known and is_undisturbed(walk, index):
                known.learn(steps)
            if trial.succeeded or result == "unexercised":
                numbers = known.numbers(steps)
                if trial.succeeded:
                    self.passed_at.update((index, number) for at in hit if (number := numbers[at]))
                self.reached.update((index, number) for number in numbers if number)
            elif hit and not is_single(request.placement):
                spoiled = [at for at in hit if not steps[at].ok] or hit[-1:]
                for at in spoiled[:SAMPLED_STEPS] if known.overlaps else spoiled[-1:]:
                    if number := known.suspect(steps, at):
                        self.gave_up_at[((index, number, number),)] = None


Test = Callable[[StepCell, bool], Stages[bool]]
"""Decides whether a cell holds. The flag says that its step has already had one chance to pass by luck."""


class StepTrials(FaultSites):
    """The first `planned` trials of each level, with the faults where they start, are not adaptive."""

    def __init__(self, of: Conditions, log: StepLog, target: float, seed: int, planned: int = 0) -> None:
        super().__init__(of, log, seed)
        self.cells: dict[Rung, dict[Placement, StepCell]] = {rung: {} for rung in of.rungs}
        self._target = target
        self._planned = planned

    def cell(self, rung: Rung, placement: Placement = FIRST) -> StepCell:
        if placement not in self.cells[rung]:
            request = self.of.request_at(rung)
            if placement:
                purpose = "coverage" if request.purpose == "probe" else request.purpose
                request = replace(request, purpose=purpose, placement=placement)
            self.learn_steps()
            self.cells[rung][placement] = StepCell(request, rung, 0 if placement else self._planned, self)
        return self.cells[rung][placement]

    def singles(self, rung: Rung) -> dict[Site, StepCell]:
        return {placement: cell for placement, cell in self.cells[rung].items() if is_single(placement)}

    def vouching(self, rung: Rung) -> Iterator[StepCell]:
        """The cells that have held at this level, or at one known to be no easier."""
        rungs = self.of.rungs
        for each in rungs[rungs.index(rung) :] if self.of.is_ordered else [rung]:
            yield from filter(self.holds, self.cells[each].values())

    def open_sites(self, rung: Rung) -> list[Site]:
        """Those for which no trial speaks at this level, or whose own trials there fall short."""
        vouching = list(self.vouching(rung))
        failing = {site for site, cell in self.singles(rung).items() if cell.trials and not self.holds(cell)}
        return [
            site
            for site in self.sites(rung)
            if site in failing or not any(self._tried(cell, site) for cell in vouching)
        ]

    def unexplained(self, rung: Rung) -> StepCell | None:
        """The trials that struck every step and fell short, if the agent's steps vary. A weak call may then
        have a new place in each trial, so passes at fixed places cannot clear it."""
        cell = self.cells[rung].get(whole) if (whole := self.everywhere(rung)) else None
        return cell if cell and cell.sure and self.varies(rung) and not self.holds(cell) else None

    def confirm(
        self,
        rung: Rung,
        trials: int = 1,
        skip: Collection[Placement] = (),
        *,
        together: bool = True,
        sampled: int = SAMPLED_STEPS,
    ) -> Stages[Placement | None]:
        """Try this level at the steps for which nothing speaks yet. It gives one that fails, if any does,
        or else every step at once, if that is `unexplained`."""

        def left() -> list[Site]:
            return [site for site in self.open_sites(rung) if site not in skip]

        tried_alone = [site for site in left() if site in self.cells[rung]]
        if weak := (yield from self._failing(rung, tried_alone, 1)):
            return weak[0]
        whole = self.everywhere(rung) if together else ()
        if whole and whole not in skip and any(is_within(site, whole) for site in left()):
            yield [self._series(cell := self.cell(rung, whole), trials, trials)]
            if not self.holds(cell):
                least, trials = (
                    trials,
                    min(2 * trials - 1, TRIALS_TO_LOCATE),
                )  # it takes more to clear a suspect
                suspects = [site for site in left() if is_within(site, whole)]
                if (found := (yield from self.locate(rung, suspects, trials))) is not None:
                    return found
                if self.varies(rung):
                    yield [self._series(cell, least, TRIALS_TO_LOCATE)]
                if self.unexplained(rung):
                    return whole
        else:
            trials = 1
        unsettled = set(left())
        singles = [site for site in self.sample(rung, sampled) if site in unsettled]
        return next(iter((yield from self._failing(rung, singles, min(trials, TRIALS_TO_LOCATE)))), None)

    def locate(self, rung: Rung, sites: Sequence[Site], trials: int) -> Stages[Site | None]:
        """Find a step that fails alone, once they have failed together. It tries those at which the agent
        gave up, and then bisects."""
        given_up = self.cell(rung, self.everywhere(rung)).gave_up_at
        likely = [site for site in sites if site in given_up or not site]
        later = [site for site in sites if site != FIRST]
        failing = yield from self._failing(rung, likely, TRIALS_TO_LOCATE if self.varies(rung) else trials)
        if self.varies(rung) or FIRST in failing:
            return next(iter(failing), None)
        if failing:  # One trial on each side of it shows whether it is the only weak step.
            at = later.index(failing[0])
            yield from self._failing(
                rung, [spanning(side) for side in (later[:at], later[at + 1 :]) if side], 1
            )
            return failing[0]
        if len(later) < 2:
            return next(iter((yield from self._failing(rung, later, trials))), None)
        stack, dead_ends = [later], 0
        while stack and dead_ends < _DEAD_ENDS_TO_GIVE_UP:
            group = stack.pop()
            halves = {spanning(half): half for half in (group[: len(group) // 2], group[len(group) // 2 :])}
            failing = yield from self._failing(rung, list(halves), trials)
            if alone := [placement for placement in failing if is_single(placement)]:
                return alone[0]
            stack += [halves[placement] for placement in reversed(failing)]
            dead_ends += not failing
        return None

    def passes_together(self, rung: Rung) -> Stages[bool]:
        """Whether trials that strike every step can speak for this level. An agent may be unable to bear
        them though it bears each step alone, as when all its calls share one budget of retries."""
        if not self.can_strike_all(rung):
            return False
        cell = self.cell(rung, self.everywhere(rung))
        yield [self._series(cell, 1, TRIALS_TO_LOCATE)]
        usual = (site for site in self.sites(rung) if not site or site[0][1] in self.maps[site[0][0]].always)
        return cell.reaches(self._target) and all(self._tried(cell, site) for site in usual)

    def test_every_step(self, rung: Rung, test: Test) -> Stages[bool]:
        """Whether the level passes `test` at every step, including any that the tests bring to light."""
        while True:
            known = self.sites(rung)
            if not (yield from self._test_known_steps(rung, test)):
                return False
            if self.sites(rung) == known:
                return True

    def _test_known_steps(self, rung: Rung, test: Test) -> Stages[bool]:
        """Those that look weak go first."""
        if self.is_plain(rung):
            return (yield from test(self.cell(rung), False))
        passed: list[Placement] = []
        while (
            weak := (yield from self.confirm(rung, skip=passed, sampled=_STEPS_TRIED_BEFORE_TESTING))
        ) is not None:
            if not (yield from test(self.cell(rung, weak), False)):
                return False
            passed.append(weak)
        alone = [
            site for site in self.sample(rung, rare=False) if site == FIRST or self.is_struck(rung, site)
        ]
        if had_a_chance := (yield from self.passes_together(rung)):
            if (yield from test(self.cell(rung, self.everywhere(rung)), False)):
                return True
            if (weak := (yield from self.locate(rung, self.sites(rung), TRIALS_TO_LOCATE))) is not None:
                alone.insert(0, weak)
        if weak is None and self.unexplained(rung):
            return False
        for site in dict.fromkeys(alone):
            if site not in passed and not (yield from test(self.cell(rung, site), had_a_chance)):
                return False
        return True

    def is_struck(self, rung: Rung, site: Site) -> bool:
        """A fault may find nothing to do at a step, as a cut does where the reply is no stream."""
        return any(site[0][:2] in cell.passed_at for cell in self.vouching(rung) if self._tried(cell, site))

    def holds(self, cell: StepCell) -> bool:
        """Each group of steps that fell short counts as a failure against any part of it that has failed too.
        Otherwise a shaky step would get a new chance with every halving."""
        sure, placement = cell.sure, cell.request.placement
        if not sure:  # its fault found nothing to strike, so there is nothing to hold against it
            return bool(cell.sample.results)
        if not all(sure) and placement and all(last for _, _, last in placement):
            ends = [
                ((index, end, end),) for index, first, last in placement for end in (first, last or first)
            ]
            for group, other in self.cells[cell.rung].items():
                is_around = other is not cell and all(is_within(site, group) for site in ends)
                if is_around and other.sure and not other.reaches(self._target):
                    sure.append(False)
        return sum(sure) / len(sure) >= self._target

    def _tried(self, cell: StepCell, site: Site) -> bool:
        """An agent that turns away from a service after one fault never takes the later steps. One that
        merely made fewer calls of some kind this time has met the fault at all that it made."""
        placement = cell.request.placement
        if site == placement or not is_within(site, placement):
            return site == placement
        if not site or not cell.sure or site[0][:2] in cell.reached:
            return True
        ((fault, step, _),) = site
        steps = self.maps[fault]
        return step not in steps.always and steps.occurrence(step) > 1

    def _failing(self, rung: Rung, placements: Sequence[Placement], trials: int) -> Stages[list[Placement]]:
        """One step alone gets further trials after a failure, which may have been chance."""
        cells = {placement: self.cell(rung, placement) for placement in placements}
        yield [
            self._series(cell, trials, TRIALS_TO_LOCATE if is_single(placement) else trials)
            for placement, cell in cells.items()
        ]
        return [placement for placement, cell in cells.items() if not self.holds(cell)]

    def _series(self, cell: StepCell, least: int, most: int) -> Series:
        return Series(cell, partial(self._wanted, cell, least, max(least, most)))

    def _wanted(self, cell: StepCell, least: int, most: int) -> int:
        """It stops once it has held over `least` trials, or cannot within `most`."""
        if not (sure := cell.sure):
            # The fault has nothing to do at a step that was taken. One that was not may be taken next time.
            was_taken = all((index, first) in cell.reached for index, first, _ in cell.request.placement)
            return int(len(cell.sample.results) < (1 if was_taken else _TRIALS_TO_REACH_A_STEP))
        has_held = len(sure) >= least and self.holds(cell)
        is_hopeless = sure.count(False) > failures_allowed(most, self._target) or cell.sample.is_futile
        return 0 if has_held or is_hopeless or len(sure) >= most else max(1, least - len(sure))
