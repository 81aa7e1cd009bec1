"""How many trials a campaign may take, worked out without running any."""

import math
from collections.abc import Iterator, Mapping
from statistics import mean

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.profiles import Profile
from hardknock_chaos.campaign.waits import profiles_with_long_waits
from hardknock_chaos.common.units import counted, exact_duration
from hardknock_chaos.results import Caveat, Record, RunResult
from hardknock_chaos.results.base import WHOLE_SET, ClockKind
from hardknock_chaos.results.pins import Pins, pin_changes
from hardknock_chaos.studies.counts import usage_of
from hardknock_chaos.studies.planning.rows import (
    PlanRow,
    combine_and_fix_rows,
    controls_row,
    is_decided_by_search,
    passes_per_condition,
    profile_row,
    requirement_rows,
    task_controls_rows,
    trials_for_searches,
)
from hardknock_chaos.studies.preflight.mutants import mutant_trials

_WHAT_TAKES_TIME = {"agents": "agent", "tasks": "task", "graders": "task", "services": "service"}


class Estimate(Record):
    """The time and cost of a campaign, scaled from the earlier `run`."""

    run: str
    trials: int
    duration_ms: float
    """Real time, on the campaign's clock."""
    skipped_ms: float = 0.0
    """What the trials would skip besides, added up."""
    cost: float | None


def _estimate(earlier: RunResult, trials: int, campaign: Campaign) -> Estimate | None:
    ended = [each for each in earlier.trials if each.purpose != "mutant" and not each.cancelled]
    if not (times := [each.real_ms for each in ended if each.real_ms is not None]):
        return None
    # The run's own clock also covers worktrees, services and checks, but at the concurrency that it had.
    by_the_clock = (earlier.duration_ms or 0) * trials / len(ended)
    waves = math.ceil(trials / campaign.concurrency)
    if earlier.kind == "doctor":  # It ran one at a time, and mostly mutants.
        by_the_clock = (earlier.duration_ms or 0) * waves / len(earlier.trials)
    cost, skipped = usage_of(ended).cost, mean(each.skipped_ms for each in ended)
    skips = campaign.clock == "skip"
    return Estimate(
        run=earlier.run,
        trials=trials,
        duration_ms=round(max(mean(times) * waves, by_the_clock) + (0 if skips else skipped * waves)),
        skipped_ms=round(skipped * trials) if skips else 0,
        cost=None if cost is None else cost * trials / len(ended),
    )


def _too_slow(estimate: Estimate | None, campaign: Campaign) -> Iterator[Caveat]:
    if estimate and estimate.duration_ms > campaign.limits.duration * 1000:
        could_skip = campaign.clock == "real" and profiles_with_long_waits(campaign)
        yield Caveat(
            code="limit_duration",
            text=f"limits.duration would stop it after {exact_duration(campaign.limits.duration)}.",
            fix="Raise the limit, or set `clock: skip`." if could_skip else "Raise the limit.",
        )


def _steps_seen(name: str, profile: Profile, earlier: RunResult | None) -> dict[str, int]:
    """By ladder, how many steps `each` came to."""
    probes = [trial for trial in earlier.trials if trial.profile == name] if earlier else []
    return {
        ladder: int(max((trial.levels.get(ladder, 0) for trial in probes), default=0))
        for ladder in profile.counted_in_steps
    }


def _what_changed(earlier: RunResult, now: Pins) -> list[str]:
    """The agents, tasks and services that are not as that run had them. `now` has the pins that are known."""
    names = []
    for change in pin_changes(earlier.pins, now):
        section, _, name = change.pin.removeprefix("settings.").partition(".")
        is_setting = change.pin.startswith("settings.")
        if section == "agents" and not is_setting:
            if not name.endswith(".files"):  # Only a command can tell its version.
                continue
            name = name.removesuffix(".files")
        if section == "task_set" or name == WHOLE_SET:
            names.append("the task set")
        elif section in _WHAT_TAKES_TIME:
            names.append(f"the {_WHAT_TAKES_TIME[section]} '{name}'")
    return list(dict.fromkeys(names))


class Plan(Record):
    """What `plan` prints: the trials that a campaign takes, and what they can certify."""

    campaign: str
    agents: list[str]
    tasks: list[str]
    tasks_in_set: int | None = None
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
    """If every trial ran into its timeout, and no time was skipped."""
    clock: ClockKind
    can_certify: list[str]
    estimate: Estimate | None
    caveats: list[Caveat]


def plan_campaign(campaign: Campaign, earlier: RunResult | None = None, pins: Pins | None = None) -> Plan:
    """Plan a campaign. An `earlier` run gives the estimate, unless today's `pins` show that it differs."""
    stale = []
    if earlier and pins and (changed := ", ".join(_what_changed(earlier, pins))):
        text = f"Time and cost are not estimated: {earlier.run} did not run today's version of {changed}."
        stale.append(Caveat(code="no_estimate", text=text, fix="The next run gives an estimate again."))
        earlier = None
    limits = campaign.limits
    profiles = {
        name: each.with_steps(_steps_seen(name, each, earlier)) for name, each in campaign.profiles.items()
    }
    mapping = {name: profile_row(campaign, name, each) for name, each in profiles.items()}
    searches = [row for name, row in mapping.items() if profiles[name].is_searched]
    required = list(requirement_rows(campaign, profiles))
    rows = [controls_row(campaign), *mapping.values(), *required, *combine_and_fix_rows(campaign)]
    rows += (of_tasks := list(task_controls_rows(campaign, rows[1:])))
    trials = sum(row.trials for row in rows)
    up_to = min(sum(row.up_to for row in rows), max(trials, limits.trials))
    waves = -(-min(up_to, limits.trials) // campaign.concurrency)
    timeout = max(agent.timeout for agent in campaign.agents.values())
    if profiles and not all("timeout" in agent.model_fields_set for agent in campaign.agents.values()):
        timeout = max(timeout, limits.duration)  # Faults may extend the default.
    longest = limits.duration if waves > limits.duration / timeout else waves * timeout  # No overflow.
    left = limits.trials - rows[0].trials - sum(row.trials for row in mapping.values() if row not in searches)
    if campaign.task_set and of_tasks:  # At worst, each trial draws a new task.
        left = max(left - len(campaign.agents) * len(campaign.task_set.rows), left - limits.trials // 2)
    prospects = list(_prospects(campaign, profiles, max(0, left), searches, required))
    caveats = [each for each in prospects if isinstance(each, Caveat)]
    if trials > limits.trials:
        what = "`repeats` or the" if len(searches) < len(profiles) else "the"
        text = f"It needs {trials} trials, and limits.trials would stop it after {limits.trials}."
        fix = f"Raise the limit, or lower {what} number of levels."
        caveats.append(Caveat(code="limit_trials", text=text, fix=fix))
    estimate = _estimate(earlier, min(trials, limits.trials), campaign) if earlier else None
    return Plan(
        campaign=campaign.name,
        agents=list(campaign.agents),
        tasks=list(campaign.tasks),
        tasks_in_set=len(campaign.task_set.rows) if campaign.task_set else None,
        rows=rows,
        trials=trials,
        up_to=up_to,
        limit=limits.trials,
        mutants=mutant_trials(campaign) + sum(row.trials // row.conditions for row in of_tasks),
        concurrency=campaign.concurrency,
        longest_ms=longest * 1000,
        clock=campaign.clock,
        can_certify=[each for each in prospects if isinstance(each, str)],
        estimate=estimate,
        caveats=[*caveats, *_too_slow(estimate, campaign), *stale],
    )


def _prospects(
    campaign: Campaign,
    profiles: Mapping[str, Profile],
    left: int,
    searches: list[PlanRow],
    required: list[PlanRow],
) -> Iterator[str | Caveat]:
    """What the trials left by controls and sweeps can certify, and as caveats what they cannot."""
    for_searches = trials_for_searches(campaign, profiles, left)
    at_risk = []
    for row in searches:
        share = for_searches // sum(each.conditions for each in searches)
        needed = row.trials // row.conditions
        if share < needed and is_decided_by_search(campaign.profiles[row.what]):
            at_risk.append(row.what)
        has = f"{counted(share, 'trial')} for each search"
        if share >= needed:
            yield f"{row.what}: a sharp boundary, with {has}; a noisy agent may leave a gap"
            continue
        if share >= (passes := passes_per_condition(campaign)):
            lack = f"may certify only one bound: it has {has}, and both take about {needed}"
        else:
            lack = f"cannot certify that a level holds: it has {has}, and that takes {passes}"
        yield Caveat(code="search_starved", text=f"{row.what} {lack}.")
    left -= min(for_searches, sum(row.trials for row in searches))
    if (needed := sum(row.trials for row in required)) > left:
        text = f"Not every `require` can be met: that takes {needed} more trials, and {left} are left."
        yield Caveat(code="require_starved", text=text)
    elif at_risk:
        text = f"The `require` of {', '.join(at_risk)} may stay undecided: its search is short of trials."
        yield Caveat(code="require_starved", text=text, fix="Raise limits.trials.")
    elif required:
        passes = passes_per_condition(campaign)
        yield (
            f"every `require`, if no trial fails: each condition takes {passes} passes in a row, "
            "and more if the agent takes several steps"
        )
