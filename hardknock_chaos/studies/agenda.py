"""What a run is to find out. The scheduler knows no more of it than this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.history import History
from hardknock_chaos.pins import Pins
from hardknock_chaos.recordings.shelf import Shelf
from hardknock_chaos.results import Caveat, Reflex, Treatment, Trial
from hardknock_chaos.results.base import Kind, placement_text
from hardknock_chaos.studies.coverage.steps import StepLog
from hardknock_chaos.studies.study import Order, Study, Subject


@dataclass(frozen=True)
class Brief:
    """What an agenda is told of its run."""

    campaign: Campaign
    run: str
    seed: int
    trials_left: Callable[[], int]
    shelf: Shelf = field(default_factory=Shelf)
    pins: Pins = field(default_factory=dict)
    """Filled in, like `known`, before the first stage."""
    known: dict[str, Reflex] = field(default_factory=dict)
    """By id, the reflexes in the evidence."""
    steps: StepLog = field(default_factory=StepLog)
    invariants: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """By task, the positions of the checks that accept doing nothing, once that has been graded."""


class Agenda(ABC):
    kind: ClassVar[Kind] = "run"

    def __init__(self, brief: Brief) -> None:
        self.brief = brief
        self.campaign = brief.campaign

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

    def degraded_after(self, order: Order) -> float | None:
        return self.campaign.tasks[order.subject.task].degraded_after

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

    def label(self, order: Order) -> str:
        if order.mutant:
            return f"{order.subject.task} " * (len(self.campaign.tasks) > 1) + f"mutant {order.mutant}"
        profile = self.campaign.profiles.get(order.profile or "")
        axes = {name: ladder.axis for name, ladder in profile.ladders.items()} if profile else {}
        details = [
            f"{axes[name].key}={axes[name].text(level)}"
            for name, level in order.levels.items()
            if name in axes
        ]
        if order.placement:
            details.append(placement_text(order.placement))
        elif order.faults and profile and profile.combine:
            details.append(
                "faults " + "+".join(str(at) for at, fault in enumerate(order.faults) if not fault.is_off)
            )
        unnamed = " + ".join(fault.kind for fault in order.faults or ()) or "no fault"
        where = order.profile or ("control" if order.purpose == "control" else unnamed)
        condition = " ".join([where, *details]) + (f", {_arm(order.treatment)}" if order.comparison else "")
        name = self.name(order.subject)
        return f"{name}: {condition}" if name else condition


def _arm(treatment: Treatment | None) -> str:
    if treatment is None:
        return "without the fix"
    return f"with {'reflex' if treatment.strategy else 'candidate'} {treatment.id}"
