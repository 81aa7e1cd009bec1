"""A profile with `combine`: the hunt for sets of faults, told of a campaign's trials."""

from collections import deque

from hardknock_chaos.campaign.profiles import Profile
from hardknock_chaos.results import Interaction, Trial
from hardknock_chaos.studies.combination import Combination, Faults
from hardknock_chaos.studies.line_study import result_of
from hardknock_chaos.studies.study import Order, Subject
from hardknock_chaos.units import counted

_FIRST_REPEAT = 1_000_000  # clear of those of the whole profile, so that no two trials share a seed


class CombineStudy:
    def __init__(self, subject: Subject, name: str, profile: Profile, seed: int) -> None:
        self.is_complete = False
        self._subject = subject
        self._name = name
        self._profile = profile
        self._combination = Combination(len(profile.faults), seed)
        self._steps = self._combination.steps()
        self._trials: dict[Faults, list[Trial]] = {}
        self._next_repeat = _FIRST_REPEAT
        self._line_up(next(self._steps))

    def ask(self) -> Order | None:
        if not self._unasked:
            return None
        repeat = self._unasked.popleft()
        faults = tuple(
            fault if index in self._batch[repeat] else fault.model_copy(update={"times": 0})
            for index, fault in enumerate(self._profile.faults)
        )
        return Order("probe", self._subject, self._name, repeat=repeat, adaptive=True, faults=faults)

    def tell(self, order: Order, trial: Trial) -> None:
        if trial.cancelled:
            return
        self._trials.setdefault(self._batch[order.repeat], []).append(trial)
        self._failed[order.repeat] = {"success": False, "failure": True}.get(
            result_of(trial, has_faults=True)
        )
        if len(self._failed) == len(self._batch):
            try:
                self._line_up(self._steps.send([self._failed[repeat] for repeat in self._batch]))
            except StopIteration:
                self.is_complete = True

    @property
    def trials(self) -> list[Trial]:
        return [trial for trials in self._trials.values() for trial in trials]

    @property
    def alone(self) -> list[int]:
        return sorted(self._combination.alone)

    @property
    def lack_of_answer(self) -> str | None:
        """What it tried, unless it ran to its end and found a set."""
        sets = sum(len(faults) > 1 for faults in self._trials)
        tried = (
            f"{counted(len(self._trials) - sets, 'fault')} alone and {counted(sets, 'set')} of them "
            f"in {counted(len(self.trials), 'trial')}"
        )
        if not self.is_complete:
            return f"`combine` is unfinished: it tried {tried}."
        if self._combination.together:
            return None
        unjudged = sum(not trial.judged for trial in self.trials)
        tried += f" ({unjudged} not judged)" * bool(unjudged)
        return f"`combine` tried {tried}, and found none that fail only together. That certifies nothing."

    def interactions(self) -> list[Interaction]:
        return [self._interaction(faults) for faults in self._combination.together]

    def _interaction(self, faults: Faults) -> Interaction:
        failed = [trial for trial in self._trials[faults] if trial.verdict == "fail"]
        settings = [self._profile.fault_settings[index] for index in sorted(faults)]
        return Interaction(
            agent=self._subject.agent,
            task=self._subject.task,
            profile=self._name,
            faults=sorted(faults),
            failures=len(failed),
            trials=len(self._trials[faults]),
            example=failed[0].id,
            as_profile={"faults": settings, **({"expect": "stop"} if self._profile.expect == "stop" else {})},
        )

    def _line_up(self, sets: list[Faults]) -> None:
        self._batch = dict(enumerate(sets, self._next_repeat))
        self._unasked = deque(self._batch)
        self._failed: dict[int, bool | None] = {}
        self._next_repeat += len(sets)
