"""Keeps a proposed reflex from multiplying what an agent spends, or taking it past its budget.

A reflex retries each request that the agent sends, so its retries multiply the agent's own attempts."""

from collections.abc import Sequence

from hardknock_chaos.campaign.model.tasks import Budget
from hardknock_chaos.reflexes.base import Strategy
from hardknock_chaos.reflexes.pacing import Paced
from hardknock_chaos.reflexes.restart import Restart
from hardknock_chaos.reflexes.symptoms import Symptom
from hardknock_chaos.results import Trial

Seen = Sequence[tuple[Trial, Symptom]]


def restrained(strategy: Strategy, seen: Seen, budget: Budget | None) -> Strategy:
    """The strategy with as many of its retries as fit the budget in an endless outage, and at least one."""
    if not (budget and isinstance(strategy, Paced) and strategy.max_retries):
        return strategy
    fewer = [strategy.model_copy(update={"max_retries": each}) for each in range(strategy.max_retries, 0, -1)]
    return next((each for each in fewer if not _broken_bound(each, seen, budget)), fewer[-1])


def objection(strategy: Strategy, seen: Seen, budget: Budget | None) -> tuple[str, str] | None:
    """Why even the `restrained` strategy is not to be proposed, as a clause, and what to do instead."""
    if not isinstance(strategy, Paced | Restart):
        return None
    if stacked := next((trial for trial, _ in seen if trial.retry_rounds), None):
        return (
            f"it already makes {stacked.max_attempts} attempts for one step, as if one retry loop ran inside "
            "another, and a reflex would multiply them",
            "Keep one of the loops, and give that one the waits and attempts that you want.",
        )
    if bound := _broken_bound(strategy, seen, budget):
        return (
            f"on top of the agent's own attempts, that would break the budget's `{bound}`",
            "Change the agent's own retries, or raise the budget.",
        )
    return None


def _own_attempts(seen: Seen) -> int:
    return max(1, *(symptom.attempts if symptom.service else trial.max_attempts for trial, symptom in seen))


def _broken_bound(strategy: Paced | Restart, seen: Seen, budget: Budget | None) -> str | None:
    if budget is None:
        return None
    own = _own_attempts(seen)
    again = strategy.max_retries if isinstance(strategy, Paced) else strategy.max_restarts
    if budget.attempts and own * (1 + again) > budget.attempts:
        return "attempts"
    if budget.cost is not None and all((trial.cost or 0) > budget.cost for trial, _ in seen):
        return "cost"
    if budget.duration and isinstance(strategy, Paced):
        # The reflex cuts a silence short, so the time that the agent spent in one does not count.
        spent_ms = min((trial.duration_ms or 0) - own * (each.waited_ms or 0) for trial, each in seen)
        if max(0, spent_ms) + own * sum(map(strategy.bound_ms, range(again))) > budget.duration * 1000:
            return "duration"
    return None
