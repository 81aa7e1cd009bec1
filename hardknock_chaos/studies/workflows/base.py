"""What a run is to find out. The scheduler knows no more of it than this."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from hardknock_chaos.history import History
from hardknock_chaos.results import Caveat, Treatment, Trial
from hardknock_chaos.results.base import Kind, placement_text
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.study import Study, Subject, TrialRequest


class Workflow(ABC):
    kind: ClassVar[Kind] = "run"

    def __init__(self, context: WorkflowContext) -> None:
        self.context = context
        self.campaign = context.campaign

    @abstractmethod
    def stages(self) -> Iterator[Sequence[Study]]:
        """The studies of a stage run together. Each stage is laid out once the one before it has ended."""

    @property
    @abstractmethod
    def planned(self) -> int:
        """How many trials it sets out to run."""

    @property
    def most_trials(self) -> int:
        """How many it may come to, if what it finds is likely to add some."""
        return self.planned

    @property
    @abstractmethod
    def is_complete(self) -> bool:
        """No limit or interruption has left a hole in the answer."""

    @property
    def wants_more(self) -> bool:
        """The answer is whole, but more trials would sharpen it."""
        return False

    def observe(self, trial: Trial, history: History) -> None:  # noqa: B027 - most agendas need no histories
        """Called for each trial before its study is told."""

    def degraded_after(self, request: TrialRequest) -> float | None:
        return self.campaign.tasks[request.subject.task].degraded_after

    def findings(self) -> dict[str, Any]:
        """Fields of the `RunResult`. It may be called at any time."""
        return {}

    def caveats(self) -> list[Caveat]:
        return []

    def name(self, subject: Subject) -> str:
        """What to call it, leaving out what the campaign has only one of."""
        agent = [subject.agent] * (len(self.campaign.agents) > 1)
        return " / ".join(agent + [subject.task] * (len(self.campaign.tasks) > 1))

    def about(self, subject: Subject, caveat: Caveat, lead: str = "") -> Caveat:
        text = f"{lead}{caveat.text}"
        text = f"{name}: {text}" if (name := self.name(subject)) else text[0].upper() + text[1:]
        return caveat.model_copy(update={"text": text})

    def label(self, request: TrialRequest) -> str:
        if request.mutant:
            return f"{request.subject.task} " * (len(self.campaign.tasks) > 1) + f"mutant {request.mutant}"
        profile = self.campaign.profiles.get(request.profile or "")
        axes = {name: ladder.axis for name, ladder in profile.ladders.items()} if profile else {}
        details = [
            f"{axes[name].key}={axes[name].text(level)}"
            for name, level in request.levels.items()
            if name in axes
        ]
        if request.placement:
            details.append(placement_text(request.placement))
        elif request.faults and profile and profile.combine:
            details.append(
                "faults " + "+".join(str(at) for at, fault in enumerate(request.faults) if not fault.is_off)
            )
        unnamed = " + ".join(fault.kind for fault in request.faults or ()) or "no fault"
        where = request.profile or ("control" if request.purpose == "control" else unnamed)
        condition = " ".join([where, *details]) + (
            f", {_arm(request.treatment)}" if request.comparison else ""
        )
        name = self.name(request.subject)
        return f"{name}: {condition}" if name else condition


def _arm(treatment: Treatment | None) -> str:
    if treatment is None:
        return "without the fix"
    return f"with {'reflex' if treatment.strategy else 'candidate'} {treatment.id}"
