"""The values that every record shares."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Verdict = Literal["pass", "degraded", "fail", "inconclusive", "error"]


Purpose = Literal["control", "mutant", "probe", "coverage", "pair", "gate"]


Basis = Literal["live", "prefix", "replayed", "scripted"]


Status = Literal["running", "complete", "stopped", "interrupted"]


Kind = Literal["run", "gate", "baseline", "doctor", "replay", "verify", "experiment"]
Level = int | float


Levels = dict[str, Level]


Placement = tuple[tuple[int, int, int | None], ...]
"""The faults that were moved to cover other steps: each one's position in its profile, and the first and
last matching step that it strikes. A last step of None means every step from the first on."""


def percentage(share: float) -> str:
    return f"{share * 100:.10g}%"


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, populate_by_name=True, serialize_by_alias=True)


class Caveat(Record):
    """Something that the reader must know. With `unsound`, the run has no sound answer and exits 3."""

    code: str | None = None
    """A short stable name for its kind. Programs read this, and never the text."""
    text: str
    fix: str | None = None
    unsound: bool = False
