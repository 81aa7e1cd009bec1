"""The conversation between a study and whoever runs its trials."""

from dataclasses import dataclass, field
from typing import Protocol

from hardknock_chaos.faults.base import Fault
from hardknock_chaos.results import Levels, Purpose, Treatment, Trial


@dataclass(frozen=True)
class Subject:
    """One agent on one task."""

    agent: str
    task: str


@dataclass(frozen=True)
class Order:
    """A trial that a study wants."""

    purpose: Purpose
    subject: Subject
    profile: str | None = None
    levels: Levels = field(default_factory=dict)
    repeat: int = 0
    adaptive: bool = False
    mutant: str | None = None
    faults: tuple[Fault, ...] | None = None
    """In place of the profile's own."""
    comparison: str | None = None
    treatment: Treatment | None = None
    series: tuple[Levels, ...] | None = None
    """On the first order of a sequential test, all the levels that the test may try."""
    recalled: tuple[Trial, ...] = ()
    """In a resumed run, what that test had launched, in that order. The study is told these in its place."""


class Study(Protocol):
    def ask(self) -> Order | None:
        """The next trial. None with no trial outstanding ends the study; otherwise it is asked again."""

    def tell(self, order: Order, trial: Trial) -> None:
        """The result of an order. Results come in any order, and a run that stops leaves some untold."""
