"""The trials of one profile, by level and by the steps that its faults were moved to.

Steps are never pooled. A pass with the fault at many steps counts for each of them. A failure counts against
a step only if the fault was at that step alone.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

from hardknock_chaos.results import Placement, Trial
from hardknock_chaos.studies.coverage import placing
from hardknock_chaos.studies.coverage.placing import FIRST, SAMPLED_STEPS, FaultStep, Rung, Site, is_single
from hardknock_chaos.studies.coverage.steps import StepLog, StepMap, Trace, is_undisturbed, matching, struck
from hardknock_chaos.studies.series import Cell, Series, failures_allowed
from hardknock_chaos.studies.study import Stages, TrialRequest

TRIALS_TO_LOCATE = 5
FAILURES_TO_STOP_STRIKING_ALL = 3
_TRIALS_TO_REACH_A_STEP = 6
_STEPS_TRIED_BEFORE_TESTING = 60  # one trial at each costs little, beside the full tests of a few
_DEAD_ENDS_TO_GIVE_UP = 2


class StepCell(Cell):
    """A cell that also records which steps its trials struck."""

    def __init__(self, request: TrialRequest, rung: Rung, planned: int, sites: placing.FaultSites) -> None:
        super().__init__(request, sites.faults_at(rung, request.placement), planned)
        if request.placement:
            self.request = replace(request, faults=tuple(self.faults))
        self.rung = rung
        self.passed_at: set[FaultStep] = set()
        """The steps that were struck in a trial that passed."""
        self.reached: set[FaultStep] = set()
        """The steps that were taken in a trial that passed, or only lacked its fault."""
        self.gave_up_at: set[Site] = set()
        """The last struck step of each trial that failed or, where steps overlap, those left unfinished."""
        self.kinds_hit: set[str] = set()
        self._sites = sites

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        super().tell(request, trial)
        if trial.of_set:
            self._sites.learn_task(trial.task)
        trace, is_known = self._sites.log.take(trial), self._sites.learn_steps()
        result = self.result_of(trial)
        did_the_work = result in ("success", "unexercised") and not trial.exit_code
        starts_over = any(fault.restarts_agent for fault in self.faults)  # and so takes some steps twice
        for index, (declared, known) in enumerate(zip(self._sites.declared, self._sites.maps, strict=True)):
            hit = struck(steps := known.identified(matching(trace, declared)), index, self.faults[index])
            self.kinds_hit.update(steps[position].kind for position in hit)
            if self._sites.counts_requests(self.faults[index]):
                known.learn_overlaps(steps)
            # What only a recovery calls has no steps in the controls, so the other faults stand in for them.
            is_usual = index in self._sites.only_in_recovery and all(
                at == index for at, *_ in request.placement
            )
            if did_the_work and is_known and not starts_over and (is_usual or is_undisturbed(trace, index)):
                known.learn(steps)
            if trial.succeeded or result == "unexercised":
                numbers = known.numbers(steps)
                if trial.succeeded:
                    self.passed_at.update((index, number) for at in hit if (number := numbers[at]))
                self.reached.update((index, number) for number in numbers if number)
            elif hit and not is_single(request.placement):
                self.gave_up_at.update(((index, step, step),) for step in _given_up(steps, hit, known))


def _given_up(steps: Trace, hit: list[int], known: StepMap) -> Iterator[int]:
    """The numbers of the steps at which a failed trial most likely gave up."""
    failed = [at for at in hit if not steps[at].ok] or hit[-1:]
    likeliest = failed[:SAMPLED_STEPS] if known.overlaps else failed[-1:]
    return filter(None, (known.number_of_failed(steps, at) for at in likeliest))


CellTest = Callable[[StepCell, bool], Stages[bool]]
"""A test of whether a cell holds. The flag says that its step has already had one chance to pass by luck."""


class StepTrials(placing.FaultSites):
    """A profile's cells, and the procedures that fill them: `find_weak_step`, `locate`, `test_every_step`.

    The first `planned` trials of each level, at the default site, are not adaptive.
    """

    def __init__(
        self, conditions: placing.Conditions, log: StepLog, target: float, seed: int, planned: int = 0
    ) -> None:
        super().__init__(conditions, log, seed)
        self.cells: dict[Rung, dict[Placement, StepCell]] = {rung: {} for rung in conditions.rungs}
        self._target = target
        self._planned = planned

    def cell(self, rung: Rung, placement: Placement = FIRST) -> StepCell:
        if placement not in self.cells[rung]:
            request = self.conditions.request_at(rung)
            if placement:
                purpose = "coverage" if request.purpose == "probe" else request.purpose
                request = replace(request, purpose=purpose, placement=placement)
            self.learn_steps()
            self.cells[rung][placement] = StepCell(request, rung, 0 if placement else self._planned, self)
        return self.cells[rung][placement]

    def singles(self, rung: Rung) -> dict[Site, StepCell]:
        return {placement: cell for placement, cell in self.cells[rung].items() if is_single(placement)}

    def passing_cells(self, rung: Rung) -> Iterator[StepCell]:
        """The cells that have held at this level, or at one known to be no easier."""
        for each in self.conditions.no_easier_than(rung):
            yield from filter(self.holds, self.cells[each].values())

    def uncovered_sites(self, rung: Rung, skip: Collection[Placement] = ()) -> list[Site]:
        """The sites that no passing cell covers at this level, or whose own trials there fall short."""
        passing = list(self.passing_cells(rung))
        failing = {site for site, cell in self.singles(rung).items() if cell.trials and not self.holds(cell)}
        sites = (site for site in self.sites(rung) if site not in skip)
        return [site for site in sites if site in failing or not any(self._covers(c, site) for c in passing)]

    def unexplained(self, rung: Rung) -> StepCell | None:
        """The cell that struck every step and fell short, if the agent's steps vary. A weak call may then
        have a new position in each trial, so passes at fixed positions cannot clear it."""
        cell = self.cells[rung].get(whole) if (whole := self.everywhere(rung)) else None
        return cell if cell and cell.sure and self.varies(rung) and not self.holds(cell) else None

    def find_weak_step(
        self,
        rung: Rung,
        trials: int = 1,
        skip: Collection[Placement] = (),
        *,
        together: bool = True,
        sampled: int = SAMPLED_STEPS,
        alone: int = 1,
    ) -> Stages[Placement | None]:
        """Try this level at the uncovered sites, and return one that fails, or None if all hold. After an
        `unexplained` failure it returns the placement at every step. A site that is tried by itself
        gets at least `alone` trials."""
        # First the sites that have trials of their own.
        tried_alone = [site for site in self.uncovered_sites(rung, skip) if site in self.cells[rung]]
        if (weak := (yield from self._first_failing(rung, tried_alone, 1))) is not None:
            return weak
        # Then every step in one trial, if the fault allows that.
        whole = self.everywhere(rung) if together else ()
        if whole and whole not in skip and self._uncovered_within(rung, whole, skip):
            yield [self._series(cell := self.cell(rung, whole), trials, trials)]
            if not self.holds(cell):
                more = min(2 * trials - 1, TRIALS_TO_LOCATE)  # after a failure, it takes more to clear a step
                weak = yield from self.locate(rung, self._uncovered_within(rung, whole, skip), more)
                if weak is not None:
                    return weak
                if self.varies(rung):
                    yield [self._series(cell, trials, TRIALS_TO_LOCATE)]
                if self.unexplained(rung):
                    return whole
                trials = more
        else:
            trials = 1
        # Last, a sample of the sites that are left, each alone.
        left = set(self.uncovered_sites(rung, skip))
        singles = [site for site in self.sample(rung, sampled) if site in left]
        return (yield from self._first_failing(rung, singles, max(alone, min(trials, TRIALS_TO_LOCATE))))

    def _uncovered_within(self, rung: Rung, whole: Placement, skip: Collection[Placement]) -> list[Site]:
        return [site for site in self.uncovered_sites(rung, skip) if placing.is_within(site, whole)]

    def locate(self, rung: Rung, sites: Sequence[Site], trials: int) -> Stages[Site | None]:
        """Find a site that fails alone, after they failed together. Start where the agent gave up."""
        given_up = self.cell(rung, self.everywhere(rung)).gave_up_at
        likely = [site for site in sites if site in given_up or site == FIRST]
        later = [site for site in sites if site != FIRST]
        weak = yield from self._first_failing(rung, likely, TRIALS_TO_LOCATE if self.varies(rung) else trials)
        if self.varies(rung) or weak == FIRST:
            return weak
        if weak is None:
            return (yield from self._bisect(rung, later, trials))
        at = later.index(weak)  # One trial on each side of it shows whether it is the only weak step.
        sides = [placing.spanning(side) for side in (later[:at], later[at + 1 :]) if side]
        yield from self._failing(rung, sides, 1)
        return weak

    def _bisect(self, rung: Rung, sites: list[Site], trials: int) -> Stages[Site | None]:
        """Halve each group of sites that fails, until one site fails alone."""
        if len(sites) < 2:
            return (yield from self._first_failing(rung, sites, trials))
        stack, dead_ends = [sites], 0
        while stack and dead_ends < _DEAD_ENDS_TO_GIVE_UP:
            group = stack.pop()
            middle = len(group) // 2
            halves = {placing.spanning(half): half for half in (group[:middle], group[middle:])}
            failing = yield from self._failing(rung, list(halves), trials)
            if alone := [placement for placement in failing if is_single(placement)]:
                return alone[0]
            stack += [halves[placement] for placement in reversed(failing)]
            dead_ends += not failing
        return None

    def passes_together(self, rung: Rung) -> Stages[bool]:
        """Whether the agent passes with every step struck in one trial. It may fail that and still pass at
        each step alone, as when all its calls share one budget of retries."""
        if not self.can_strike_all(rung):
            return False
        cell = self.cell(rung, self.everywhere(rung))
        yield [self._series(cell, 1, TRIALS_TO_LOCATE)]
        usual = (site for site in self.sites(rung) if not site or site[0][1] in self.maps[site[0][0]].always)
        return cell.reaches(self._target) and all(self._covers(cell, site) for site in usual)

    def test_every_step(self, rung: Rung, test: CellTest) -> Stages[bool]:
        """Whether the level passes `test` at every step, including any that the tests bring to light."""
        while True:
            known = self.sites(rung)
            if not (yield from self._test_known_steps(rung, test)):
                return False
            if self.sites(rung) == known:
                return True

    def _test_known_steps(self, rung: Rung, test: CellTest) -> Stages[bool]:
        if self.needs_no_moving(rung):
            return (yield from test(self.cell(rung), False))
        # First the steps that look weak, since one of them may end the whole test early.
        passed: list[Placement] = []
        find_weak = partial(self.find_weak_step, rung, skip=passed, sampled=_STEPS_TRIED_BEFORE_TESTING)
        while (weak := (yield from find_weak())) is not None:
            if not (yield from test(self.cell(rung, weak), False)):
                return False
            passed.append(weak)
        # Then one test of all the steps together, which is enough if it passes.
        alone = [site for site in self.sample(rung, rare=False) if not site or self.is_struck(rung, site)]
        if had_a_chance := (yield from self.passes_together(rung)):
            if (yield from test(self.cell(rung, self.everywhere(rung)), False)):
                return True
            if (weak := (yield from self.locate(rung, self.sites(rung), TRIALS_TO_LOCATE))) is not None:
                alone.insert(0, weak)
        if weak is None and self.unexplained(rung):
            return False
        # Otherwise a test of each step alone.
        for site in dict.fromkeys(alone):
            if site not in passed and not (yield from test(self.cell(rung, site), had_a_chance)):
                return False
        return True

    def is_struck(self, rung: Rung, site: Site) -> bool:
        """Whether the fault fired there in a pass. A cut, for one, fires only on a stream."""
        covering = (cell for cell in self.passing_cells(rung) if self._covers(cell, site))
        return any(placing.fault_step(site) in cell.passed_at for cell in covering)

    def holds(self, cell: StepCell) -> bool:
        """Whether the cell's trials reach the target. If one failed, each larger group of steps that fell
        short counts as one more failure. Otherwise a flaky step would get a new chance with every halving."""
        sure, placement = cell.sure, cell.request.placement
        if not sure:  # its fault found nothing to strike, so there is nothing to hold against it
            return bool(cell.sample.results)
        if not all(sure) and placement and all(last for _, _, last in placement):
            ends = [((at, end, end),) for at, first, last in placement for end in (first, last or first)]
            for group, other in self.cells[cell.rung].items():
                is_around = other is not cell and all(placing.is_within(site, group) for site in ends)
                if is_around and other.sure and not other.reaches(self._target):
                    sure.append(False)
        return sum(sure) / len(sure) >= self._target

    def _covers(self, cell: StepCell, site: Site) -> bool:
        """Whether the cell's trials tested this site. They did not if the agent left the service before that
        step. They did if it merely made fewer calls of that kind, since it met the fault at all of those."""
        placement = cell.request.placement
        if site == placement or not placing.is_within(site, placement):
            return site == placement
        if not site or not cell.sure or placing.fault_step(site) in cell.reached:
            return True
        fault, step = placing.fault_step(site)
        return step not in self.maps[fault].reachable and self.maps[fault].occurrence(step) > 1

    def _first_failing(self, rung: Rung, sites: Sequence[Site], trials: int) -> Stages[Site | None]:
        return next(iter((yield from self._failing(rung, sites, trials))), None)

    def _failing(self, rung: Rung, placements: Sequence[Placement], trials: int) -> Stages[list[Placement]]:
        """Try each placement, and return those that fall short. A single site is retried after a failure."""
        cells = {placement: self.cell(rung, placement) for placement in placements}
        yield [
            self._series(cell, trials, TRIALS_TO_LOCATE if is_single(placement) else trials)
            for placement, cell in cells.items()
        ]
        return [placement for placement, cell in cells.items() if not self.holds(cell)]

    def _series(self, cell: StepCell, least: int, most: int) -> Series:
        """A series that stops once the cell has held over `least` trials, or cannot hold within `most`."""
        return Series(cell, partial(self._wanted, cell, least, max(least, most)))

    def _wanted(self, cell: StepCell, least: int, most: int) -> int:
        if not (sure := cell.sure):
            # The fault has nothing to do at a step that was taken. One that was not may be taken next time.
            was_taken = all((index, first) in cell.reached for index, first, _ in cell.request.placement)
            return int(len(cell.sample.results) < (1 if was_taken else _TRIALS_TO_REACH_A_STEP))
        has_held = len(sure) >= least and self.holds(cell)
        is_hopeless = sure.count(False) > failures_allowed(most, self._target) or cell.sample.is_futile
        return 0 if has_held or is_hopeless or len(sure) >= most else max(1, least - len(sure))
