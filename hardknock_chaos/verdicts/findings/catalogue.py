"""The list of all findings. To add one, write its finder and name it here and in the model's `Finding`."""

from collections.abc import Callable

from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.findings import (
    abandoned_step,
    duplicate_effect,
    endings,
    leftovers,
    not_exercised,
    retries,
)

Finder = Callable[[Case], str | None]
"""Returns what it saw, in a sentence, or nothing."""

FINDERS: dict[str, Finder] = {
    "false_success": endings.false_success,
    "gave_up": endings.gave_up,
    "crashed": endings.crashed,
    "hang": endings.hang,
    "backing_off": endings.backing_off,
    "abandoned_step": abandoned_step.find,
    "forbidden": lambda case: " ".join(case.breaches),
    "asked_for_help": endings.asked_for_help,
    "duplicate_effect": duplicate_effect.find,
    "retry_too_fast": retries.retry_too_fast,
    "futile_retry": retries.futile_retry,
    "stale_state": retries.stale_state,
    "refresh_reused": leftovers.refresh_reused,
    "left_running": leftovers.left_running,
    "late_reply": leftovers.late_reply,
    "not_exercised": not_exercised.find,
}
PROVEN_FINDERS: dict[str, Finder] = {
    "duplicate_effect": duplicate_effect.proven,
    **{name: FINDERS[name] for name in ("retry_too_fast", "futile_retry", "stale_state", "refresh_reused")},
}
"""The findings that the agent's own requests prove, whatever else went wrong in the trial."""
BLAMING = {"false_success", "gave_up", "crashed", "hang", "backing_off", "late_reply"}
"""The findings that blame the agent for a failure. An inconclusive trial does not show them."""


def explain(case: Case) -> dict[str, str]:
    """The findings of a trial: what was seen, by the finding's name."""
    return {name: text for name, find in FINDERS.items() if (text := find(case))}
