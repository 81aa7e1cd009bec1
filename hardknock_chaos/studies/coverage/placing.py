"""Where a profile's faults can be moved to, so that they strike the agent's other steps."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

from hardknock_chaos.faults.base import Fault
from hardknock_chaos.results import Level, Placement
from hardknock_chaos.results.base import WHOLE_SET
from hardknock_chaos.studies.coverage.steps import ObservedStep, StepLog, StepMap, Trace, matching
from hardknock_chaos.studies.study import TrialRequest

Rung = Level | None
"""A level of a ladder as the user wrote it, or None for a profile with no ladder. Where both occur, `rung`
is that value and `level` is its position on the ladder."""
Site = Placement
"""A placement at one step alone: of one fault, or of all that match that step."""
FIRST: Site = ()
"""The default site: no fault is moved, so each starts at the first step that it matches."""
FaultStep = tuple[int, int]
"""A fault's position in its profile, and the number of a step that the fault matches."""

SAMPLED_STEPS = 10
"""Where each step takes trials of its own, an agent with more steps is tried at about this many."""


@dataclass(frozen=True)
class Conditions:
    """The levels of one profile for one agent and task, with the request and the faults at each."""

    request_at: Callable[[Rung], TrialRequest]
    faults_at: Callable[[Rung], tuple[Fault, ...]]
    rungs: Sequence[Rung] = (None,)
    is_ordered: bool = False
    expects_stop: bool = False
    candidate: str | None = None

    def no_easier_than(self, rung: Rung) -> Sequence[Rung]:
        return self.rungs[self.rungs.index(rung) :] if self.is_ordered else [rung]


def movable(faults: Sequence[Fault], expects_stop: bool) -> list[int]:
    """The positions of the faults to move: they miss later steps, and the user did not choose theirs."""
    return [
        index
        for index, fault in enumerate(faults)
        if fault.counts_steps
        and not (fault.is_off or fault.chosen_steps)
        and (fault.is_bounded or expects_stop)
    ]


def is_single(placement: Placement) -> bool:
    return all(first == last for _, first, last in placement)


def fault_step(site: Site) -> FaultStep:
    return site[0][:2]


def is_within(site: Site, placement: Placement) -> bool:
    if not site:
        return bool(placement) and all(first == 1 and last != 1 for _, first, last in placement)
    return all(
        any(index == fault and first <= step <= (last or step) for index, first, last in placement)
        for fault, step, _ in site
    )


def spanning(sites: Sequence[Site]) -> Placement:
    """One placement that strikes all these neighbouring sites."""
    steps: dict[int, list[int]] = {}
    for fault, step, _ in chain.from_iterable(sites):
        steps.setdefault(fault, []).append(step)
    return tuple((fault, min(own), max(own)) for fault, own in sorted(steps.items()))


class FaultSites:
    """The sites to which a profile's faults can be moved, as far as trials have shown the agent's steps."""

    def __init__(self, conditions: Conditions, log: StepLog, seed: int) -> None:
        self.conditions = conditions
        self.log = log
        self.declared = conditions.faults_at(conditions.rungs[0])
        self.maps = [StepMap() for _ in self.declared]
        self.only_in_recovery: set[int] = set()
        """The faults that match no step of the controls, such as one on a fallback or a token endpoint."""
        self._subject = conditions.request_at(conditions.rungs[0]).subject
        self._seed = seed
        self._is_known = False

    @property
    def usual(self) -> list[Trace]:
        return self.log.usual(self._subject, self.conditions.candidate)

    def learn_steps(self) -> bool:
        """Take the agent's steps from the log once it has them, and return whether they are known."""
        if not self._is_known and (usual := self.usual):
            self._is_known = True
            of_set = self._subject.task == WHOLE_SET
            self.maps = [
                StepMap([matching(it, fault) for it in usual], of_set=of_set) for fault in self.declared
            ]
            self.only_in_recovery = {index for index, known in enumerate(self.maps) if not known.steps}
        return self._is_known

    def learn_task(self, task: str) -> None:
        """Add the steps of a task that was drawn from a set. They are not those of a candidate."""
        if self.learn_steps() and not self.conditions.candidate:
            for known, fault in zip(self.maps, self.declared, strict=True):
                known.learn_task(matching(self.log.of_task(self._subject.agent, task) or (), fault))

    def movable(self, rung: Rung) -> list[int]:
        return movable(self.conditions.faults_at(rung), self.conditions.expects_stop)

    def step_at(self, site: Site) -> ObservedStep:
        fault, number = fault_step(site)
        return self.maps[fault].steps[number - 1]

    def varies(self, rung: Rung) -> bool:
        return any(self.maps[index].varies for index in self.movable(rung))

    def sites(self, rung: Rung) -> list[Site]:
        later = (
            ((index, step, step),)
            for index in self.movable(rung)
            for step in self.maps[index].range
            if step > 1 or self.maps[index].first_varies or self._is_shared(rung, index, step)
        )
        return [FIRST, *later, *self._joint_sites(rung)]

    def _joint_sites(self, rung: Rung) -> list[Site]:
        """The later steps that several faults match, with all of those there, as they are at the first."""
        by_call: dict[tuple[str, int], Site] = {}
        indexes = self.movable(rung)
        for index in indexes if indexes[1:] else ():
            steps = self.maps[index]
            for step in steps.range[1:]:
                call = steps.steps[step - 1].kind, steps.occurrence(step)
                by_call[call] = (*by_call.get(call, ()), (index, step, step))
        return [site for site in by_call.values() if site[1:]]

    def needs_no_moving(self, rung: Rung) -> bool:
        """Whether the faults, unmoved, leave no step untried."""
        return all(
            len(self.maps[index].steps) < 2 and not self._is_shared(rung, index, 1)
            for index in self.movable(rung)
        )

    def counts_requests(self, fault: Fault) -> bool:
        """Whether the fault's `times` is meant for one call, so that concurrent calls would use it up."""
        return fault.can_strike_each_step and not self.conditions.expects_stop

    def _is_shared(self, rung: Rung, index: int, step: int) -> bool:
        """Whether the step is several equal calls at once, so that none need meet the whole fault."""
        fault = self.conditions.faults_at(rung)[index]
        return self.maps[index].copies(step) > 1 and self.counts_requests(fault) and fault.times != 1

    def everywhere(self, rung: Rung) -> Placement:
        """The placement that strikes every step, for each fault that can recur within a trial."""
        faults = self.conditions.faults_at(rung)
        return tuple(
            (index, 1, None)
            for index in self.movable(rung)
            if self.counts_requests(faults[index])
            and self.maps[index].steps[1:]
            and not any(self._is_shared(rung, index, step) for step in self.maps[index].range)
        )

    def can_strike_all(self, rung: Rung) -> bool:
        """Whether one trial can strike every step."""
        repeated = {index for index, _, _ in self.everywhere(rung)}
        return bool(repeated) and all(site[0][0] in repeated for site in self.sites(rung)[1:])

    def sample(self, rung: Rung, size: int = SAMPLED_STEPS, *, rare: bool = True) -> list[Site]:
        """The first step, the last, one of each kind of call, and others by the seed. With `rare`, any room
        that is left goes to steps that the agent takes only sometimes."""
        picked: set[FaultStep] = set()
        for index in self.movable(rung):
            steps = self.maps[index]
            of_each_kind = [number for number in steps.range if steps.occurrence(number) == 1]
            own = {*of_each_kind[: 2 * size], max(steps.reachable, default=1)}
            rest = sorted(steps.reachable - own)
            own.update(random.Random(self._seed).sample(rest, min(len(rest), max(0, size - len(own)))))
            if rare:
                room = max(0, min(size, SAMPLED_STEPS) - len(own))
                own.update([number for number in steps.range if number not in own][:room])
            picked.update((index, number) for number in own)
        return [site for site in self.sites(rung) if not site or fault_step(site) in picked]

    def faults_at(self, rung: Rung, placement: Placement) -> tuple[Fault, ...]:
        faults = list(self.conditions.faults_at(rung))
        for index, first, last in placement:
            fault, steps = faults[index], self.maps[index]
            if first == last and first in steps.range and steps.needs_aim(first) and fault.can_be_aimed:
                aimed = fault.model_copy(update={"match": steps.steps[first - 1].aim(fault.match)})
                faults[index] = aimed.moved(steps.occurrence(first), steps.occurrence(first))
            else:
                faults[index] = fault.moved(first, last)
            if first == last:
                faults[index] = self._in_full(rung, index, first, faults[index])
        return tuple(faults)

    def _in_full(self, rung: Rung, index: int, step: int, fault: Fault) -> Fault:
        """The fault, changed so that one call of this step meets all of `times`, whatever else runs."""
        steps = self.maps[index]
        if fault.times and self._is_shared(rung, index, step):
            return fault.model_copy(update={"times": (fault.times - 1) * steps.copies(step) + 1})
        if steps.overlaps and (index, 1, None) in self.everywhere(rung):
            return fault.model_copy(update={"until": fault.at})
        return fault
