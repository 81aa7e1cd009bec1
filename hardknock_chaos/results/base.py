"""The values that every record shares."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, PlainSerializer

Verdict = Literal["pass", "degraded", "fail", "inconclusive", "error"]
Purpose = Literal["control", "mutant", "probe", "coverage", "pair", "gate", "reference"]
FAULT_FREE: tuple[Purpose, ...] = ("control", "reference")
"""The trials that may record. A `reference` trial is the recording for `like_control`, or a replay of it."""
FREE_OF_THE_LIMIT: tuple[Purpose, ...] = ("mutant", "reference")
"""The trials that prepare the judging, and do not count toward `limits.trials`."""
Basis = Literal["live", "prefix", "replayed", "scripted"]
RECORDED: tuple[Basis, ...] = ("replayed", "prefix")
"""The bases on which every trial starts from one recorded conversation."""
ON_A_RECORDING = "on 1 recorded conversation"
WHOLE_SET = "*"
"""The `task` of a claim about a task set."""
Status = Literal["running", "complete", "stopped", "interrupted"]
Kind = Literal["run", "gate", "baseline", "doctor", "replay", "verify", "experiment", "scan", "against"]
Measure = Literal["cost", "model_calls", "duration_ms"]
"""What a trial spends, by the name of its field."""
ClockKind = Literal["real", "skip"]
Level = int | float
Levels = dict[str, Level]

AS_LIST = PlainSerializer(lambda items: [list(each) if isinstance(each, tuple) else each for each in items])
"""Dumps a tuple as a list, so that a record's dump equals its JSON."""
Placement = Annotated[tuple[tuple[int, int, int | None], ...], AS_LIST]
"""The faults that were moved to cover other steps: each one's position in its profile, and the first and
last matching step that it strikes. A last step of None means every step from the first on."""


def step_noun(fault: Mapping[str, object]) -> str:
    """What a fault's `at` counts. A plain "step" always has the number that the timeline shows."""
    return "matching step" if fault.get("match") else "step"


def placement_text(placement: Placement, faults: Sequence[Mapping[str, object]] = ()) -> str:
    def span(index: int, first: int, last: int | None) -> str:
        step = step_noun(faults[index] if index < len(faults) else {})
        if last is None:
            return f"at every {step}"
        return f"at {step} {first}" if last == first else f"at {step}s {first} to {last}"

    return " and ".join(dict.fromkeys(span(*each) for each in placement))


def on_a_recording(basis: Basis | None) -> str:
    """What a claim must add to its sentence, with a space before it."""
    return f" {ON_A_RECORDING}" if basis in RECORDED else ""


def percentage(share: float) -> str:
    return f"{share * 100:.10g}%"


class Record(BaseModel):
    """The base of everything in a result: frozen, and stored as JSON."""

    model_config = ConfigDict(frozen=True, defer_build=True, populate_by_name=True, serialize_by_alias=True)


class Caveat(Record):
    """Something that the reader must know. With `unsound`, the run has no sound answer and exits 3."""

    code: str
    """A short stable name for its kind. Programs read this, and never the text."""
    text: str
    fix: str | None = None
    unsound: bool = False


def task_in_words(task: str) -> str:
    return "the task set" if task == WHOLE_SET else f"'{task}'"
