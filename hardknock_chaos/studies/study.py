"""The interface of a study: it is asked for trial requests, and told their results."""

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
    """With the run's seed, this decides the fault schedule: see `seed_spaces`."""
    adaptive: bool = False
    mutant: str | None = None
    faults: tuple[Fault, ...] | None = None
    """The faults to inject in place of the profile's own."""
    comparison: str | None = None
    treatment: Treatment | None = None
    placement: Placement = ()
    """The steps that `faults` were moved to."""
    series: str | None = None
    """The name of the search that the trial is part of."""
    recalled: tuple[Trial, ...] = ()
    """In a resumed run, that search's stored trials in launch order. They answer this request."""
    is_sequential: bool = False
    """The trial is for a certificate. A resumed run counts it even if cut short, as it may have failed."""
    retry_of: str | None = None
    cancelled_after_ms: float | None = None
    """In a resumed run, how long an earlier try had run when it was cancelled."""
    cancelled_after_wall_ms: float | None = None
    drawn: str | None = None
    """The id of its task in a task set. A study leaves it out, and the dispatcher has one drawn."""
    of_any_task: bool = False
    """A task whose control failed may be drawn too."""
    passed_over: tuple[str, ...] = ()
    control_unjudged: bool = False
    """`Trial` explains these two, which come with the draw."""
    ticket: int = field(default_factory=new_ticket, compare=False)
    """The request's unique number. A changed copy keeps it."""


class Study(Protocol):
    """Anything that chooses trials and reads their results."""

    def ask(self) -> TrialRequest | None:
        """The next trial, if any. None ends the study, unless some of its trials are still running."""

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        """Take a result. Results come in any order, and some never come if the run stops."""


class Part(Study, Protocol):
    """A study that another waits for."""

    @property
    def is_over(self) -> bool: ...


Stages = Generator[Sequence[Part], None, T]
"""A study written as a generator. It yields parts to run together, and resumes once all are over."""


class Procedure:
    """A study that runs a `Stages` generator. If the run stops, the generator is never resumed."""

    _asked = 0

    def __init__(self, stages: Stages[object]) -> None:
        self._generator = stages
        self._parts: Sequence[Part] | None = ()
        self._owners: dict[int, Part] = {}

    @property
    def is_over(self) -> bool:
        return self._parts is None

    def expected_if(self, usual: int) -> int:
        """How many trials it is likely to come to, if a study like it takes so many."""
        return self._asked if self.is_over else max(usual, self._asked + (not self._owners))

    def ask(self) -> TrialRequest | None:
        self.advance()
        while True:
            for part in self._parts or ():
                if request := part.ask():
                    self._owners[request.ticket] = part
                    self._asked += 1
                    return request
            if not self.advance():  # Being asked may have ended a part.
                return None

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        self._owners.pop(request.ticket).tell(request, trial)
        self.advance()

    def advance(self) -> bool:
        """Move past every stage that is over, and return whether there was one."""
        has_moved = False
        while self._parts is not None and not self._owners and all(part.is_over for part in self._parts):
            self._parts, has_moved = next(self._generator, None), True
        return has_moved
