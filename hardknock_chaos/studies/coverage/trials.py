"""The trials of one profile, by level and by the steps that its faults were moved to.

Steps are never pooled. A pass with the fault at many steps speaks for each of them. A failure speaks against
a step only if the fault was at that step alone.
"""

import random
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from hardknock_chaos.faults.base import Fault
from hardknock_chaos.results import Level, Placement, Trial
from hardknock_chaos.studies.coverage.steps import Step, StepLog, Walk, matching, struck
from hardknock_chaos.studies.series import Cell, Series, failures_allowed
from hardknock_chaos.studies.study import Order, Stages

Rung = Level | None
Site = Placement
"""One step alone."""
FIRST: Site = ()
"""Every fault where it starts by itself."""

SAMPLED_STEPS = 10
"""Where each step takes trials of its own, an agent with more steps is tried at about this many."""
TRIALS_TO_LOCATE = 5
_DEAD_ENDS_TO_GIVE_UP = 2


def is_single(placement: Placement) -> bool:
    return not placement or (len(placement) == 1 and placement[0][1] == placement[0][2])


def step_of(site: Site) -> int:
    return site[0][1] if site else 1


def movable(faults: Sequence[Fault], expects_stop: bool) -> list[int]:
    """The faults that leave later steps untried, though the user did not ask for that."""
    return [
        index
        for index, fault in enumerate(faults)
        if fault.counts_steps
        and not (fault.is_off or fault.chosen_steps)
        and (fault.is_bounded or expects_stop)
    ]


def placed(faults: Sequence[Fault], placement: Placement) -> tuple[Fault, ...]:
    moved = {index: faults[index].moved(first, last) for index, first, last in placement}
    return tuple(moved.get(index, fault) for index, fault in enumerate(faults))


class StepCell(Cell):
    """A cell that knows which steps its trials struck."""

    def __init__(self, order: Order, faults: Sequence[Fault], planned: int, log: StepLog, rung: Rung) -> None:
        super().__init__(order, faults, planned)
        self.rung = rung
        self.passed_at: set[tuple[int, int]] = set()
        """Each is a fault, and a matching step that met it in a trial that passed."""
        self.kinds_hit: set[str] = set()
        self.reached = [0] * len(faults)
        """By fault, the most matching steps that a passing trial took."""
        self._log = log

    def tell(self, order: Order, trial: Trial) -> None:
        super().tell(order, trial)
        walk = self._log.claim(trial)
        for index, fault in enumerate(self.faults):
            hit = struck(steps := matching(walk, fault), index, fault)
            self.kinds_hit.update(step.kind for step in hit.values())
            if trial.succeeded:
                self.passed_at.update((index, number) for number in hit)
                self.reached[index] = max(self.reached[index], len(steps))


@dataclass(frozen=True)
class Conditions:
    """What the trials of a `StepTrials` are of."""

    order_at: Callable[[Rung], Order]
    faults_at: Callable[[Rung], tuple[Fault, ...]]
    rungs: Sequence[Rung] = (None,)
    is_ordered: bool = False
    expects_stop: bool = False
    candidate: str | None = None


Test = Callable[[StepCell, bool], Stages[bool]]
"""Decides whether a cell holds. The flag says that its step has already had one chance to pass by luck."""


class StepTrials:
    """The first `planned` trials of each level, with the faults where they start, are not adaptive."""

    def __init__(self, of: Conditions, log: StepLog, target: float, seed: int, planned: int = 0) -> None:
        self.of = of
        self.walks: list[Walk] = []
        self.cells: dict[Rung, dict[Placement, StepCell]] = {rung: {} for rung in of.rungs}
        self._log = log
        self._target = target
        self._seed = seed
        self._planned = planned
        self._steps: dict[int, list[list[Step]]] = {}

    def learn_steps(self) -> bool:
        """Take the agent's steps from the log, once it has them. They stay fixed from then on."""
        if not self.walks:
            self.walks = self._log.usual(self.of.order_at(self.of.rungs[0]).subject, self.of.candidate)
            for index, fault in enumerate(self.of.faults_at(self.of.rungs[0])):
                self._steps[index] = sorted((matching(walk, fault) for walk in self.walks), key=len)
        return bool(self.walks)

    def steps_of(self, fault: int) -> list[Step]:
        """Its matching steps, in the trial that had most."""
        return self._steps[fault][-1] if self._steps.get(fault) else []

    def cell(self, rung: Rung, placement: Placement = FIRST) -> StepCell:
        if placement not in self.cells[rung]:
            order, faults = self.of.order_at(rung), placed(self.of.faults_at(rung), placement)
            if placement:
                purpose = "coverage" if order.purpose == "probe" else order.purpose
                order = replace(order, purpose=purpose, faults=faults, placement=placement)
            planned = 0 if placement else self._planned
            self.cells[rung][placement] = StepCell(order, faults, planned, self._log, rung)
        return self.cells[rung][placement]

    def singles(self, rung: Rung) -> dict[Site, StepCell]:
        return {placement: cell for placement, cell in self.cells[rung].items() if is_single(placement)}

    def movable(self, rung: Rung) -> list[int]:
        return movable(self.of.faults_at(rung), self.of.expects_stop)

    def sites(self, rung: Rung) -> list[Site]:
        later = ((index, step) for index in self.movable(rung) for step in self._numbers(index)[1:])
        return [FIRST, *(((index, step, step),) for index, step in later)]

    def is_plain(self, rung: Rung) -> bool:
        """The faults as they are leave no step untried."""
        return all(len(self.steps_of(index)) < 2 for index in self.movable(rung))

    def everywhere(self, rung: Rung) -> Placement:
        """At every step, for each fault that one trial can repeat."""
        faults = self.of.faults_at(rung)
        return tuple(
            (index, 1, None)
            for index in self.movable(rung)
            if faults[index].can_strike_each_step and self.steps_of(index)[1:] and not self.of.expects_stop
        )

    def can_strike_all(self, rung: Rung) -> bool:
        """One trial can strike every step."""
        repeated = {index for index, _, _ in self.everywhere(rung)}
        return bool(repeated) and all(site[0][0] in repeated for site in self.sites(rung)[1:])

    def sample(self, rung: Rung) -> list[Site]:
        """The first step, the last, one of each kind of call, and others by the seed."""
        chosen = [FIRST]
        for index in self.movable(rung):
            numbers, steps = self._numbers(index), self.steps_of(index)
            of_each_kind = {steps[number - 1].kind: number for number in reversed(numbers)}
            picked = {1, len(steps), *sorted(of_each_kind.values())[: 2 * SAMPLED_STEPS]}
            rest = [number for number in numbers if number not in picked]
            room = min(len(rest), max(0, SAMPLED_STEPS - len(picked)))
            picked.update(random.Random(self._seed).sample(rest, room))
            chosen += [((index, step, step),) for step in sorted(picked) if step > 1]
        return chosen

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

    def confirm(
        self, rung: Rung, trials: int = 1, skip: Collection[Site] = (), *, together: bool = True
    ) -> Stages[Site | None]:
        """Try this level at the steps for which nothing speaks yet. It gives one that fails, if any does."""

        def left() -> list[Site]:
            return [site for site in self.open_sites(rung) if site not in skip]

        tried_alone = [site for site in left() if site in self.cells[rung]]
        if weak := (yield from self._failing(rung, tried_alone, 1)):
            return weak[0]
        whole = self.everywhere(rung) if together else ()
        if whole and any(self._is_within(site, whole) for site in left()):
            yield [self._series(self.cell(rung, whole), trials, trials)]
            if not self.holds(self.cell(rung, whole)):
                trials = min(2 * trials - 1, TRIALS_TO_LOCATE)  # it takes more to clear a suspect
                suspects = [site for site in left() if self._is_within(site, whole)]
                if (found := (yield from self.locate(rung, suspects, trials))) is not None:
                    return found
        else:
            trials = 1
        unsettled = left()
        trials = min(trials, TRIALS_TO_LOCATE)
        sampled = [site for site in self.sample(rung) if site in unsettled]
        return next(iter((yield from self._failing(rung, sampled, trials))), None)

    def locate(self, rung: Rung, sites: Sequence[Site], trials: int) -> Stages[Site | None]:
        """Bisect for a step that fails alone, once they have failed together."""
        if FIRST in sites and (yield from self._failing(rung, [FIRST], trials)):
            return FIRST
        later = [site for site in sites if site != FIRST]
        if len(later) < 2:
            return next(iter((yield from self._failing(rung, later, trials))), None)
        stack, dead_ends = [later], 0
        while stack and dead_ends < _DEAD_ENDS_TO_GIVE_UP:
            group = stack.pop()
            halves = {_spanning(half): half for half in (group[: len(group) // 2], group[len(group) // 2 :])}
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
        return cell.reaches(self._target) and all(self._tried(cell, site) for site in self.sites(rung))

    def test_every_step(self, rung: Rung, test: Test) -> Stages[bool]:
        """Whether the level passes `test` at every step. Those that look weak go first."""
        if self.is_plain(rung):
            return (yield from test(self.cell(rung), False))
        passed: list[Site] = []
        while (weak := (yield from self.confirm(rung, skip=passed))) is not None:
            if not (yield from test(self.cell(rung, weak), False)):
                return False
            passed.append(weak)
        alone = [site for site in self.sample(rung) if site == FIRST or self.is_struck(rung, site)]
        if had_a_chance := (yield from self.passes_together(rung)):
            if (yield from test(self.cell(rung, self.everywhere(rung)), False)):
                return True
            if (weak := (yield from self.locate(rung, self.sites(rung), TRIALS_TO_LOCATE))) is not None:
                alone.insert(0, weak)
        for site in dict.fromkeys(alone):
            if site not in passed and not (yield from test(self.cell(rung, site), had_a_chance)):
                return False
        return True

    def is_struck(self, rung: Rung, site: Site) -> bool:
        """A fault may find nothing to do at a step, as a cut does where the reply is no stream."""
        return any(site[0][:2] in cell.passed_at for cell in self.vouching(rung) if self._tried(cell, site))

    def _numbers(self, fault: int) -> range:
        return range(1, len(self.steps_of(fault)) + 1)

    def holds(self, cell: StepCell) -> bool:
        """Each group of steps that fell short counts as a failure against any part of it that has failed too.
        Otherwise a shaky step would get a new chance with every halving."""
        sure, placement = cell.sure, cell.order.placement
        if not sure:  # its fault found nothing to strike, so there is nothing to hold against it
            return bool(cell.sample.results)
        if not all(sure) and placement:
            own = [((index, first, first),) for index, first, _ in placement]
            own += [((index, last, last),) for index, _, last in placement if last]
            is_open_ended = any(last is None for _, _, last in placement)
            for group, other in () if is_open_ended else self.cells[cell.rung].items():
                is_around = other is not cell and all(self._is_within(site, group) for site in own)
                if is_around and other.sure and not other.reaches(self._target):
                    sure.append(False)
        return sum(sure) / len(sure) >= self._target

    def _is_within(self, site: Site, placement: Placement) -> bool:
        if not site:
            return bool(placement) and all(first == 1 for _, first, _ in placement)
        ((fault, step, _),) = site
        return any(index == fault and first <= step <= (last or step) for index, first, last in placement)

    def _tried(self, cell: StepCell, site: Site) -> bool:
        """An agent that turns away from a service after one fault never takes the later steps. One that
        merely takes fewer this time, as some control did, has met the fault at all that it took."""
        placement = cell.order.placement
        if site == placement or not site or not cell.sure:
            return site == placement or self._is_within(site, placement)
        ((fault, step, _),) = site
        fewest = len(self._steps[fault][0])
        return self._is_within(site, placement) and cell.reached[fault] >= min(step, fewest)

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
        sure = cell.sure
        if not sure:
            return 0 if cell.sample.results else 1
        has_held = len(sure) >= least and self.holds(cell)
        is_hopeless = sure.count(False) > failures_allowed(most, self._target) or cell.sample.is_futile
        return 0 if has_held or is_hopeless or len(sure) >= most else max(1, least - len(sure))


def _spanning(sites: Sequence[Site]) -> Placement:
    steps: dict[int, list[int]] = {}
    for ((fault, step, _),) in sites:
        steps.setdefault(fault, []).append(step)
    return tuple((fault, own[0], own[-1]) for fault, own in steps.items())
