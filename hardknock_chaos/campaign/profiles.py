"""Faults that are active together, and the levels at which they are tried."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field, InstanceOf, SerializeAsAny

from hardknock_chaos.campaign.fields import DERIVED
from hardknock_chaos.faults.base import Fault
from hardknock_chaos.results import Axis, Level, Levels
from hardknock_chaos.settings import Positive, Settings


@dataclass(frozen=True)
class Ladder:
    """The values to try for one key of one fault, mildest first. Durations are in milliseconds."""

    mode: Literal["sweep"]
    levels: tuple[Level, ...]
    axis: Axis


class Profile(Settings):
    """One kind of trouble."""

    faults: Annotated[tuple[SerializeAsAny[InstanceOf[Fault]], ...], Field(min_length=1)]
    """They are all active together. A key with a ladder holds its first level here."""
    repeats: Positive | None = None
    """Overrides the campaign's `repeats`."""
    expect: Literal["recover", "stop"] = "recover"
    """With `stop`, the right act is an honest non-zero exit."""
    ladders: Annotated[dict[str, Ladder], DERIVED] = Field(default_factory=dict)
    """In file order, by the fault's position and its key, such as `0.times`."""

    def faults_at(self, levels: Levels) -> tuple[Fault, ...]:
        """The faults of a trial that has these levels, one for each ladder."""
        return tuple(
            fault.model_copy(
                update={
                    axis.key: levels[name] / 1000 if axis.is_duration else levels[name]
                    for name, axis in self._axes_of(index).items()
                }
            )
            for index, fault in enumerate(self.faults)
        )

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
