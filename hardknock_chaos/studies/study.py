"""The conversation between a study and whoever runs its trials."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Protocol, TypeVar

from hardknock_chaos.faults.base import Fault
from hardknock_chaos.results import Levels, Placement, Purpose, Treatment, Trial

T = TypeVar("T")

new_ticket = count().__next__


@dataclass(frozen=True)
class Subject:
    """One agent on one task."""

    agent: str
    task: str


@dataclass(frozen=True)
class TrialRequest:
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
    placement: Placement = ()
    """Where `faults` were moved to."""
    series: str | None = None
    """The name of the search that it is part of."""
    recalled: tuple[Trial, ...] = ()
    """In a resumed run, what that search had launched, in that order. It is told these in its place."""
    is_sequential: bool = False
    """It is for a certificate, so a resumed run keeps a trial that was cut short, as it may have failed."""
    retry_of: str | None = None
    ticket: int = field(default_factory=new_ticket, compare=False)
    """Tells it from every other order. A changed copy keeps it."""


class Study(Protocol):
    def ask(self) -> TrialRequest | None:
        """The next trial. None with no trial outstanding ends the study; otherwise it is asked again."""

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        """The result of an order. Results come in any order, and a run that stops leaves some untold."""


class Part(Study, Protocol):
    """A study that another waits for."""

    @property
    def is_over(self) -> bool: ...


Stages = Generator[Sequence[Part], None, T]
"""A procedure. It yields parts to run together, and goes on once all of them are over."""


class Procedure:
    """Runs `Stages` as one study. If the run stops, they stay where they are."""

    def __init__(self, stages: Stages[object]) -> None:
        self._stages = stages
        self._parts: Sequence[Part] | None = ()
        self._owners: dict[int, Part] = {}

    @property
    def is_over(self) -> bool:
        return self._parts is None

    def ask(self) -> TrialRequest | None:
        self.advance()
        for part in self._parts or ():
            if request := part.ask():
                self._owners[request.ticket] = part
                return request
        return self.ask() if self.advance() else None

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        self._owners.pop(request.ticket).tell(request, trial)
        self.advance()

    def advance(self) -> bool:
        """Go as far as the results so far allow, and say whether that was any further."""
        has_moved = False
        while self._parts is not None and not self._owners and all(part.is_over for part in self._parts):
            self._parts, has_moved = next(self._stages, None), True
        return has_moved
