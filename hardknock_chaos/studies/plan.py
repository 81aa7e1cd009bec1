"""How many trials a campaign may take, worked out without running any."""

import math

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.campaign.tasks import NOOP
from hardknock_chaos.results import Caveat, Record
from hardknock_chaos.studies.search.needs import passes_to_meet

_PER_COMBINED_FAULT = 6


class PlanRow(Record):
    what: str
    conditions: int
    trials: int
    up_to: int
    note: str | None = None


class Plan(Record):
    campaign: str
    agents: list[str]
    tasks: list[str]
    rows: list[PlanRow]
    trials: int
    """If all goes as it should."""
    up_to: int
    """At most, before retries after harness errors."""
    limit: int
    mutants: int
    """Trials of the checks themselves. They start no agent, and do not count toward the limit."""
    concurrency: int
    longest_ms: float
    """If every trial ran into its timeout."""
    caveats: list[Caveat]


def plan_campaign(campaign: Campaign) -> Plan:
    limits = campaign.limits
    rows = [_controls(campaign), *(_profile(campaign, name) for name in campaign.profiles)]
    trials, up_to = sum(row.trials for row in rows), sum(row.up_to for row in rows)
    waves = math.ceil(min(up_to, limits.trials) / campaign.concurrency)
    longest = waves * max(agent.timeout for agent in campaign.agents.values())
    caveats = []
    if trials > limits.trials:
        caveats.append(
            Caveat(
                text=f"It needs {trials} trials, and limits.trials would stop it after {limits.trials}.",
                fix="Raise the limit, or lower `repeats` or the number of levels.",
            )
        )
    return Plan(
        campaign=campaign.name,
        agents=list(campaign.agents),
        tasks=list(campaign.tasks),
        rows=rows,
        trials=trials,
        up_to=up_to,
        limit=limits.trials,
        mutants=sum(
            len(task.all_mutants) + (NOOP in task.all_mutants and campaign.controls > 0)
            for task in campaign.tasks.values()
        ),
        concurrency=campaign.concurrency,
        longest_ms=min(longest, limits.duration) * 1000,
        caveats=caveats,
    )


def _subjects(campaign: Campaign) -> int:
    return len(campaign.agents) * len(campaign.tasks)


def _controls(campaign: Campaign) -> PlanRow:
    trials = _subjects(campaign) * campaign.controls
    if not (campaign.profiles and trials):
        return PlanRow(what="controls", conditions=_subjects(campaign), trials=trials, up_to=trials)
    note = "run again if most fail"
    return PlanRow(
        what="controls", conditions=_subjects(campaign), trials=trials, up_to=2 * trials, note=note
    )


def _profile(campaign: Campaign, name: str) -> PlanRow:
    profile = campaign.profiles[name]
    conditions = _subjects(campaign) * math.prod(len(ladder.levels) for ladder in profile.ladders.values())
    trials = conditions * (profile.repeats or campaign.repeats)
    return PlanRow(what=name, conditions=conditions, trials=trials, up_to=trials)


def reserve_after_searches(campaign: Campaign) -> int:
    """The trials that searches leave for the studies that follow them. What those do not use comes back."""
    profiles = campaign.profiles.values()
    required = sum(profile.require is not None for profile in profiles) * len(campaign.tasks)
    required += sum(task.require for task in campaign.tasks.values())
    for_requirements = required and required * passes_to_meet(campaign.target, campaign.confidence)
    for_combining = sum(_PER_COMBINED_FAULT * len(each.faults) for each in profiles if each.combine)
    return len(campaign.agents) * (for_requirements + len(campaign.tasks) * for_combining)
