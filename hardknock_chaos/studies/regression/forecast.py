"""What a baseline and its nights will take, and whether the campaign's limits have room for that."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.common.units import exact_duration, rough_duration
from hardknock_chaos.errors import UsageError
from hardknock_chaos.results import Trial
from hardknock_chaos.studies.counts import usage_of
from hardknock_chaos.studies.regression.sensitivity import Night


@dataclass(frozen=True)
class Pace:
    """What one more trial adds to a run's real time and to its cost, where that is known."""

    seconds: float | None = None
    cost: float | None = None


@dataclass(frozen=True)
class Forecast:
    """What is known of a baseline once its controls have run."""

    trials: int
    """If none fails."""
    most_trials: int
    """If each condition needs the last of its looks."""
    night: Night
    """If no trial of the baseline fails."""
    pace: Pace


def pace_of(trials: Sequence[Trial], concurrency: int) -> Pace:
    """By the agent's own time, which leaves out its checks and services."""
    times, cost = [each.real_ms for each in trials if each.real_ms is not None], usage_of(trials).cost
    seconds = fmean(times) / 1000 / concurrency if times else None
    return Pace(seconds, None if cost is None else cost / len(trials))


def require_time_and_money(campaign: Campaign, trials: int, pace: Pace) -> None:
    """Refuse a baseline that a limit may stop halfway, which would waste what it had spent."""
    limits, lead = campaign.limits, f"{campaign.file}: going by the controls, up to {trials} trials"
    instead = "give --detect a lower rate, or pick profiles with --only."
    if (seconds := trials * (pace.seconds or 0)) > limits.duration:
        raise UsageError(
            f"{lead} take {rough_duration(seconds)}, "
            f"and limits.duration is {exact_duration(limits.duration)}",
            f"Raise it well past that, as faults add time. Or raise --jobs, {instead}",
        )
    if limits.cost is not None and (cost := trials * (pace.cost or 0)) > limits.cost:
        raise UsageError(
            f"{lead} cost ${cost:,.2f}, and limits.cost is ${limits.cost:,.2f}",
            f"Raise it past ${math.ceil(cost):,}, {instead}",
        )
