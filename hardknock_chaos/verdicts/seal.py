"""What the seal of a strict replay refused, which may be why an agent failed."""

from hardknock_chaos.history import History, Noted
from hardknock_chaos.verdicts.case import Case

_FIX = (
    "If the agent needs that address, record it as a service with `intercept: true`, "
    "or run against the real services, without `replay: strict`."
)


def refusals(history: History) -> dict[str, str]:
    """By address, the sentence that tells of it."""
    return {each.address: each.text for each in history.of(Noted) if each.code == "sealed" and each.address}


def suspected(case: Case) -> str | None:
    """The refusals that no control met and got over. A control itself is to fail, and so has none."""
    return _new_refusals(case) if case.faults or case.routine.controls else None


def behind_a_control(case: Case) -> str | None:
    """The refusals of a trial that has no fault, and no control before it."""
    return None if case.faults or case.routine.controls else _new_refusals(case)


def _new_refusals(case: Case) -> str | None:
    new = [text for address, text in refusals(case.history).items() if address not in case.routine.refused]
    return " ".join([*new[:3], _FIX]) if new else None
