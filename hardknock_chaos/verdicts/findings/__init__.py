"""The findings, one file each: `find` returns what it saw, or None."""

from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.findings import (
    asked_for_help,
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
    hang,
    forbidden,
    asked_for_help,
    duplicate_effect,
    retry_too_fast,
    futile_retry,
    stale_state,
    not_exercised,
)
BLAMING = {"false_success", "gave_up", "hang"}


def explain(case: Case) -> dict[str, str]:
    """By finding, what was seen."""
    seen = {finding.__name__.rpartition(".")[2]: finding.find(case) for finding in _FINDINGS}
    return {name: text for name, text in seen.items() if text}
