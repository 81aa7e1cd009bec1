"""Which tasks of a task set a claim is about."""

from collections.abc import Iterable
from typing import Literal, Self

from hardknock_chaos.results.base import Level, Record

WhySetAside = Literal["control_failed", "accepts_nothing_done", "checks_not_judged"]


class TaskCounts(Record):
    """The tasks behind one claim about a set."""

    total: int
    """How many the set has or, with `--task`, how many were picked."""
    tried: int
    """How many different ones were drawn for the claim, including those set aside."""
    set_aside: int
    unchecked: int = 0
    """How many of those were set aside for their checks, and not for failing with no fault."""

    @classmethod
    def of(cls, total: int, ran: set[str], aside: set[str], reasons: Iterable["SetAside"]) -> Self:
        unchecked = aside.intersection(each.task for each in reasons if each.agent is None)
        return cls(total=total, tried=len(ran | aside), set_aside=len(aside), unchecked=len(unchecked))


class BrokenTask(Record):
    """A task of a set that failed under a profile. It is named even if the level holds for the set."""

    task: str
    level: Level | None
    """The mildest at which it failed."""
    trial: str


class SetAside(Record):
    """A task that claims under faults leave out."""

    task: str
    agent: str | None
    """None if its checks are the reason, so that it is set aside for every agent."""
    why: WhySetAside
    trial: str
    """The control, or the trial of the agent that does nothing."""


class TaskSample(Record):
    """What a whole run drew from its task set."""

    agents: dict[str, TaskCounts]
    set_aside: list[SetAside] = []
