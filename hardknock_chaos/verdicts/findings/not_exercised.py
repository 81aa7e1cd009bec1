"""The finding `not_exercised`: a fault never fired, and why."""

from collections.abc import Sequence

from hardknock_chaos.faults.base import Fault
from hardknock_chaos.results import Trial
from hardknock_chaos.verdicts.case import Case


def find(case: Case) -> str | None:
    return " ".join(
        f"{' on '.join(filter(None, (fault.kind, fault.service)))} never fired: "
        f"{_why(case.faults, index, case.forestalled_by[index])}."
        for index, fault in enumerate(case.faults)
        if any(fault is each for each in case.unexercised)
    )


def why_never_fired(faults: Sequence[Fault], index: int, trials: Sequence[Trial]) -> str:
    """Why the profile's fault at `index` fired in none of these trials."""
    takers = (trial.forestalled_by[index] for trial in trials if trial.forestalled_by)
    return _why(faults, index, next((taker for taker in takers if taker is not None), None))


def _why(faults: Sequence[Fault], index: int, taker: int | None) -> str:
    if taker is None:
        return faults[index].unexercised_hint()
    return f"the profile's {faults[taker].kind} took the requests that it matched"
