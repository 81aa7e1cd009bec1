"""The findings, one file each: `find` returns what it saw, or None."""

from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.findings import (
    abandoned_step,
    asked_for_help,
    backing_off,
    crashed,
    duplicate_effect,
    false_success,
    forbidden,
    futile_retry,
    gave_up,
    hang,
    not_exercised,
    retry_too_fast,
    stale_state,
)

_FINDINGS = (
    false_success,
    gave_up,
    crashed,
    hang,
    backing_off,
    abandoned_step,
    forbidden,
    asked_for_help,
    duplicate_effect,
    retry_too_fast,
    futile_retry,
    stale_state,
    not_exercised,
)
_BY_NAME = {finding.__name__.rpartition(".")[2]: finding.find for finding in _FINDINGS}
_PROOFS = {
    "duplicate_effect": duplicate_effect.proven,
    "retry_too_fast": retry_too_fast.find,
    "futile_retry": futile_retry.find,
    "stale_state": stale_state.find,
}
BLAMING = {"false_success", "gave_up", "crashed", "hang", "backing_off"}


def explain(case: Case) -> dict[str, str]:
    """By finding, what was seen."""
    return {name: text for name, find in _BY_NAME.items() if (text := find(case))}


def possible_duplicate(case: Case) -> str | None:
    """Why the trial cannot pass, though no duplicated effect is certain."""
    if "duplicate_effect" not in case.fail_on or not (seen := duplicate_effect.suspected(case)):
        return case.rulebook.possible_repeat(case.unredacted or case.history)
    return (
        f"{seen} Have a retry keep its value, and send that as an Idempotency-Key. If the two are "
        "different work, or a repeat does no harm, list the call under its service's `safe_to_repeat`."
    )


def first_failing(case: Case, *, proven: bool) -> tuple[str, str] | None:
    """The first finding under the task's `fail_on` that the trial shows, and what was seen. With `proven`,
    only one that the agent's own requests prove, whatever else happened."""
    finders = _PROOFS if proven else _BY_NAME
    seen = ((name, finders[name](case)) for name in case.fail_on if name in finders)
    return next(((name, text) for name, text in seen if text), None)
