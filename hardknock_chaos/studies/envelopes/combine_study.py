"""A profile with `combine`: the hunt for sets of faults, told of a campaign's trials."""

from collections import Counter
from functools import partial

from hardknock_chaos.campaign.model.profiles import Profile
from hardknock_chaos.common import seeds
from hardknock_chaos.common.units import counted
from hardknock_chaos.results import Interaction, Trial
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.envelopes.combination import Combination, Faults
from hardknock_chaos.studies.sample import Result
from hardknock_chaos.studies.series import Cell, Series
from hardknock_chaos.studies.study import Procedure, Stages, Subject, TrialRequest

# Each set's repeats are clear of the others' and of the whole profile's, so that no two trials share a seed.
_FIRST_REPEAT, _REPEATS_PER_SET = 1_000_000, 1000


class CombineStudy(Procedure):
    def __init__(self, subject: Subject, name: str, profile: Profile, context: WorkflowContext) -> None:
        super().__init__(self._hunt())
        self._subject = subject
        self._name = name
        self._profile = profile
        seed = seeds.derive(context.seed, name)
        self._combination = Combination(len(profile.faults), seed, context.campaign.confidence)
        self._cells: dict[Faults, Cell] = {}

    def _hunt(self) -> Stages[None]:
        steps = self._combination.steps()
        sets = next(steps)
        while True:
            cells = {faults: self._cell(faults) for faults in sets}
            before = {faults: len(cell.sample.results) for faults, cell in cells.items()}
            yield [
                Series(cells[faults], partial(_short_of, cells[faults], before[faults] + more))
                for faults, more in Counter(sets).items()
            ]
            fresh = {faults: iter(cell.sample.results[before[faults] :]) for faults, cell in cells.items()}
            results: list[Result] = [next(fresh[faults]) for faults in sets]
            try:
                sets = steps.send(results)
            except StopIteration:
                return

    def _cell(self, on: Faults) -> Cell:
        if on not in self._cells:
            faults = tuple(
                fault if index in on else fault.model_copy(update={"times": 0})
                for index, fault in enumerate(self._profile.faults)
            )
            repeat = _FIRST_REPEAT + _REPEATS_PER_SET * len(self._cells)
            self._cells[on] = Cell(
                TrialRequest("probe", self._subject, self._name, repeat=repeat, faults=faults), faults
            )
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
        """What it tried, unless it ran to its end and found a set."""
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


def _short_of(cell: Cell, trials: int) -> int:
    return trials - len(cell.sample.results)
