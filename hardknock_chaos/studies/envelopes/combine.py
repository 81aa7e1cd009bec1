"""A profile with `combine`: the search for sets of faults that pass alone and fail together."""

import math
import random
from collections import Counter
from collections.abc import Callable, Mapping

from hardknock_chaos.campaign.model.profiles import Profile
from hardknock_chaos.common import seeds
from hardknock_chaos.common.units import counted
from hardknock_chaos.results import Interaction, Trial
from hardknock_chaos.studies import seed_spaces
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.sample import Result
from hardknock_chaos.studies.series import Cell, Series
from hardknock_chaos.studies.stats import paired_test
from hardknock_chaos.studies.study import Procedure, Stages, Subject, TrialRequest

Faults = frozenset[int]
"""A set of a profile's faults, by their positions."""
RunSets = Callable[[list[Faults]], Stages[Mapping[Faults, list[Result]]]]
"""Runs one trial for each item of the list, and returns all the results that those sets have so far."""

# A set's score, which only steers the search: what a result adds, and where the set is taken to fail or pass.
_FOR_A_FAILURE, _FOR_A_SUCCESS, _FAILS_AT, _PASSES_AT = 2, -1, 4, -3
_MAX_UNJUDGED = 3
_DRAWS = 12
"""Random halves: so many find a pair that fails 90% of the time with 95% probability."""
_DRAWS_AT_ONCE = 4
_DISMISSALS_TO_GIVE_UP = 2
"""After so many sets whose failures did not hold up, the agent is taken to fail by chance."""
_ROUNDS_TO_GIVE_UP, _MIN_LEAD_PER_ROUND = 30, 0.3


class Combination:
    """The algorithm: find a set that fails, shrink it, and then test it against its parts on fresh trials."""

    def __init__(self, faults: int, seed: int, confidence: float, run: RunSets) -> None:
        self.alone: set[int] = set()
        """The faults that fail by themselves."""
        self.together: list[Faults] = []
        """Sets that are shown to fail more often than with any one fault removed."""
        self._run = run
        self._risk = 1 - confidence
        self._dismissed: set[Faults] = set()
        self._all = frozenset(range(faults))
        self._random = random.Random(seed)
        self._results: dict[Faults, list[Result]] = {}

    def stages(self) -> Stages[None]:
        for single in (yield from self._screen([frozenset([index]) for index in sorted(self._all)])):
            self.alone |= single
        while len(self._dismissed) < _DISMISSALS_TO_GIVE_UP and (failing := (yield from self._explore())):
            smallest = yield from self._shrink(failing)
            if len(smallest) == 1:
                self.alone |= smallest
            elif smallest not in self._dismissed and (yield from self._exceeds_its_parts(smallest)):
                self.together.append(smallest)
            else:
                self._dismissed.add(smallest)

    def _exceeds_its_parts(self, faults: Faults) -> Stages[bool]:
        """Whether the set fails more often than with any one fault removed. The trials are fresh, since it
        was chosen for its failures. It takes half of the risk left, unsplit, as it must win every test."""
        self._risk /= 2
        gains: dict[Faults, list[paired_test.Gain]] = {faults - {index}: [] for index in sorted(faults)}
        while gains:
            rounds = min(paired_test.fewest_more(each, "gain", self._risk) for each in gains.values())
            sets = [faults, *gains] * min(rounds, _DRAWS_AT_ONCE)
            yield from self._try(sets)
            latest = {each: self._results[each][-sets.count(each) :] for each in (faults, *gains)}
            for smaller, own in list(gains.items()):
                own += map(paired_test.gain_of, latest[smaller], latest[faults])
                lead = sum(gain.at_least or 0 for gain in own)
                if paired_test.answer(own, "gain", self._risk) == "helps":
                    del gains[smaller]
                elif len(own) >= _ROUNDS_TO_GIVE_UP or lead + 1 < _MIN_LEAD_PER_ROUND * len(own):
                    return False
        return True

    def _explore(self) -> Stages[Faults | None]:
        """Find a set that fails: try all the faults, then random halves, as one fault can mask another."""
        rest = sorted(self._all - self.alone)
        halves = ([index for index in rest if self._random.random() < 0.5] for _ in range(_DRAWS))
        candidates = [self._unexplained(each) for each in (rest, rest, *halves)]
        candidates = [each for each in candidates if len(each) > 1]
        later = (candidates[at : at + _DRAWS_AT_ONCE] for at in range(2, len(candidates), _DRAWS_AT_ONCE))
        for batch in (candidates[:2], *later):
            if failing := (yield from self._screen([each for each in batch if self._verdict(each) is None])):
                return min(failing, key=len)
        return None

    def _unexplained(self, indices: list[int]) -> Faults:
        """These faults, without one member of each set that is already known to fail."""
        faults = frozenset(indices)
        for known in self.together:
            if known <= faults:
                faults -= {self._random.choice(sorted(known))}
        return faults

    def _screen(self, sets: list[Faults]) -> Stages[list[Faults]]:
        """The sets that seem to fail. Each gets one trial, and more only if that fails."""
        yield from self._try(sets)
        failing = []
        for faults in dict.fromkeys(sets):
            if "failure" in self._results[faults] and (yield from self._fails(faults)):
                failing.append(faults)
        return failing

    def _shrink(self, faults: Faults) -> Stages[Faults]:
        size = len(faults) // 2
        while size:
            ordered = sorted(faults)
            for start in range(0, len(ordered), size):
                smaller = faults - set(ordered[start : start + size])
                if smaller and (yield from self._fails(smaller)):
                    faults, size = smaller, min(size, len(smaller) // 2)
                    break
            else:
                size //= 2
        return faults

    def _fails(self, faults: Faults) -> Stages[bool]:
        while (verdict := self._verdict(faults)) is None:
            score = self._score(faults)
            soonest = min(math.ceil((_FAILS_AT - score) / _FOR_A_FAILURE), score - _PASSES_AT)
            yield from self._try([faults] * soonest)
        return verdict

    def _verdict(self, faults: Faults) -> bool | None:
        """Whether the set seems to fail, or None if it needs more trials. This certifies nothing."""
        results = self._results.get(faults, [])
        if (score := self._score(faults)) >= _FAILS_AT:
            return True
        gave_up = len(results) - results.count("failure") - results.count("success") >= _MAX_UNJUDGED
        return False if score <= _PASSES_AT or gave_up else None

    def _score(self, faults: Faults) -> int:
        results = self._results.get(faults, [])
        return _FOR_A_FAILURE * results.count("failure") + _FOR_A_SUCCESS * results.count("success")

    def _try(self, sets: list[Faults]) -> Stages[None]:
        if sets:
            self._results.update((yield from self._run(sets)))


class CombineStudy(Procedure):
    """The study that runs a `Combination` on real trials, with the faults outside each set turned off."""

    def __init__(self, subject: Subject, name: str, profile: Profile, context: WorkflowContext) -> None:
        self._subject = subject
        self._name = name
        self._profile = profile
        seed = seeds.derive(context.seed, name)
        self._combination = Combination(len(profile.faults), seed, context.campaign.confidence, self._run)
        self._cells: dict[Faults, Cell] = {}
        super().__init__(self._combination.stages())

    def _run(self, sets: list[Faults]) -> Stages[dict[Faults, list[Result]]]:
        yield [_more_of(self._cell(faults), trials) for faults, trials in Counter(sets).items()]
        return {faults: self._cells[faults].sample.results for faults in sets}

    def _cell(self, on: Faults) -> Cell:
        if on not in self._cells:
            faults = tuple(
                fault if index in on else fault.model_copy(update={"times": 0})
                for index, fault in enumerate(self._profile.faults)
            )
            repeat = seed_spaces.COMBINED_SETS + seed_spaces.REPEATS_PER_SET * len(self._cells)
            request = TrialRequest("probe", self._subject, self._name, repeat=repeat, faults=faults)
            self._cells[on] = Cell(request, faults)
        return self._cells[on]

    @property
    def trials(self) -> list[Trial]:
        return [trial for cell in self._cells.values() for trial in cell.trials if not trial.cancelled]

    @property
    def alone(self) -> list[str]:
        """Each fault that was set aside, with its count of failures."""
        results = {at: self._cells[frozenset([at])].possible for at in sorted(self._combination.alone)}
        return [
            f"{at} ({self._profile.faults[at].kind}, {own.count(False)} of {len(own)})"
            for at, own in results.items()
        ]

    @property
    def lack_of_answer(self) -> str | None:
        """A sentence on what was tried, unless the study ran to its end and found a set."""
        sizes = [len(faults) for faults, cell in self._cells.items() if cell.sample.results]
        tried = (
            f"{counted(sizes.count(1), 'fault')} alone and {counted(len(sizes) - sizes.count(1), 'set')} of "
            f"them in {counted(len(self.trials), 'trial')}"
        )
        if not self.is_over:
            return f"`combine` is unfinished: it tried {tried}."
        if self._combination.together:
            return None
        if unjudged := sum(not trial.judged for trial in self.trials):
            tried += f" ({unjudged} not judged)"
        return (
            f"`combine` tried {tried}, and found no set that fails more often than its parts. "
            "That certifies nothing."
        )

    def interactions(self) -> list[Interaction]:
        return [self._interaction(faults) for faults in self._combination.together]

    def _interaction(self, faults: Faults) -> Interaction:
        cell = self._cells[faults]
        settings = [self._profile.fault_settings[index] for index in sorted(faults)]
        assert cell.example
        return Interaction(
            agent=self._subject.agent,
            task=self._subject.task,
            profile=self._name,
            faults=sorted(faults),
            failures=cell.possible.count(False),
            trials=len(cell.possible),
            example=cell.example.id,
            as_profile={"faults": settings, **({"expect": "stop"} if self._profile.expect == "stop" else {})},
        )


def _more_of(cell: Cell, trials: int) -> Series:
    total = len(cell.sample.results) + trials
    return Series(cell, lambda: total - len(cell.sample.results))
