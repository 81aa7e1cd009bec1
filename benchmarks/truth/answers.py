"""One answer of the product, held against the truth."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Side:
    """A false claim that the truth left room for."""

    risk: float
    """The chance of it that the product allows itself."""
    wrong: str | None = None
    """If it was made, what was claimed and what is so."""


@dataclass(frozen=True)
class Answer:
    kind: str
    is_made: bool
    """It claimed something, and was not merely unknown."""
    favourable: Side | None = None
    damning: Side | None = None
    is_whole: bool | None = None
    """For a clear-cut case, whether it said all that is so. None for any other."""

    @property
    def is_sound(self) -> bool:
        return self.is_made and not any(side and side.wrong for side in (self.favourable, self.damning))
