"""Faults that are active together, and the levels at which they are tried."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

from pydantic import Field, InstanceOf, SerializeAsAny

from hardknock_chaos.campaign.model.fields import DERIVED
from hardknock_chaos.common.settings import Positive, Settings
from hardknock_chaos.faults.base import Fault
from hardknock_chaos.faults.registry import is_ordered
from hardknock_chaos.results import Axis, Level, Levels

MAX_LEVELS = 1000
MAX_REPEATS = 10**15

Repeats = Annotated[Positive, Field(le=MAX_REPEATS)]


@dataclass(frozen=True)
class Ladder:
    """The values to try for one key of one fault, mildest first. Durations are in milliseconds."""

    mode: Literal["sweep", "search"]
    levels: tuple[Level, ...]
    axis: Axis
    of_each_step: bool = False
    """`at: {sweep: each}`: it has no levels until the controls have run."""


def axis_among(ladders: Mapping[str, Ladder]) -> str | None:
    """The name of a profile's main ladder: the search, or else the last sweep."""
    searched = (name for name, ladder in ladders.items() if ladder.mode == "search")
    return next(searched, next(reversed(list(ladders)), None))


class Profile(Settings):
    """A set of faults that are active together."""

    faults: Annotated[tuple[SerializeAsAny[InstanceOf[Fault]], ...], Field(min_length=1)]
    """The faults. A key with a ladder holds its first level here."""
    repeats: Repeats | None = None
    """Overrides the campaign's `repeats`."""
    expect: Literal["recover", "stop"] = "recover"
    """With `stop`, the right act is an honest non-zero exit."""
    require: str | None = None
    """`all`, or the level of its axis up to which it must hold."""
    combine: bool = False
    """Find which of its faults fail only together."""
    required_level: Annotated[Level | Literal["all"], DERIVED] = "all"
    ladders: Annotated[dict[str, Ladder], DERIVED] = Field(default_factory=dict)
    """In file order, by the fault's position and its key, such as `0.times`."""

    @property
    def axis(self) -> str | None:
        return axis_among(self.ladders)

    @property
    def is_searched(self) -> bool:
        return any(ladder.mode == "search" for ladder in self.ladders.values())

    @property
    def is_ordered(self) -> bool:
        """Whether a level of its axis vouches for those before it."""
        ladder = self.ladders.get(self.axis or "")
        return ladder is not None and is_ordered(ladder.axis, ladder.levels)

    @property
    def conditions(self) -> int:
        """How many ways its levels combine. Steps that are not yet counted stand for one."""
        return math.prod(max(1, len(ladder.levels)) for ladder in self.ladders.values())

    @property
    def counted_in_steps(self) -> dict[str, Fault]:
        """By ladder, the faults that are to strike each step."""
        each = (name for name, ladder in self.ladders.items() if ladder.of_each_step)
        return {name: self.faults[int(name.partition(".")[0])] for name in each}

    @property
    def first_levels(self) -> Levels:
        return {key: next(iter(ladder.levels), 1) for key, ladder in self.ladders.items()}

    def with_steps(self, steps: Mapping[str, int]) -> Self:
        counted = {name: tuple(range(1, min(count, MAX_LEVELS) + 1)) for name, count in steps.items()}
        ladders = {
            name: replace(each, levels=counted.get(name, each.levels)) for name, each in self.ladders.items()
        }
        return self.model_copy(update={"ladders": ladders})

    def faults_at(self, levels: Levels) -> tuple[Fault, ...]:
        """The faults of a trial that has these levels, one for each ladder."""
        faults = []
        for index, fault in enumerate(self.faults):
            axes = self._axes_of(index).items()
            values = {
                axis.key: levels[name] / 1000 if axis.is_duration else levels[name] for name, axis in axes
            }
            faults.append(fault.model_copy(update=values))
        return tuple(faults)

    @property
    def fault_settings(self) -> list[dict[str, Any]]:
        """Each fault as JSON: its kind, its service and the keys that the user set, without the ladders."""
        return [
            fault.model_dump(
                mode="json", exclude_unset=True, exclude={axis.key for axis in self._axes_of(index).values()}
            )
            for index, fault in enumerate(self.faults)
        ]

    def _axes_of(self, index: int) -> dict[str, Axis]:
        return {name: ladder.axis for name, ladder in self.ladders.items() if name.startswith(f"{index}.")}
