"""A campaign as the command line changes it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import get_args

from hardknock_chaos.campaign.hashes import digest
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.errors import UsageError, did_you_mean
from hardknock_chaos.results.base import ClockKind


def chosen(noun: str, name: str | None, known: Collection[str], *, first_will_do: bool = False) -> str:
    if name is None and len(known) > 1 and not first_will_do:
        cause = f"the campaign has several {noun}s"
        raise UsageError(cause, f"Add --{noun} with one of: {', '.join(known)}.")
    if name is not None and name not in known:
        raise UsageError(f"the campaign has no {noun} '{name}'", did_you_mean(name, known))
    return name or next(iter(known))


def narrowed(campaign: Campaign, agent: str, task: str, profile: str | None, **changes: object) -> Campaign:
    """The campaign with one agent, one task, at most one profile and no candidates."""
    part = {
        "agents": {agent: campaign.agents[agent]},
        "tasks": {task: campaign.tasks[task]},
        "profiles": {profile: campaign.profiles[profile]} if profile else {},
    }
    return campaign.model_copy(update={**part, "candidates": {}, **changes})


def with_tasks(campaign: Campaign, ids: Sequence[str]) -> Campaign:
    """The campaign with only these of its tasks, or of its set's. With none, it keeps them all."""
    if not ids:
        return campaign
    if task_set := campaign.task_set:
        wanted = {task_set.row(id).id for id in ids}
        rows = {id: row for id, row in task_set.rows.items() if id in wanted}
        part = replace(task_set, rows=rows, digest=digest([task_set.digest, sorted(rows)]))
        return campaign.model_copy(update={"task_set": part, "picked_tasks": part.ids})
    wanted = {chosen("task", id, campaign.tasks) for id in ids}
    tasks = {name: task for name, task in campaign.tasks.items() if name in wanted}
    return campaign.model_copy(update={"tasks": tasks, "picked_tasks": tuple(tasks)})


def on_clock(campaign: Campaign, clock: ClockKind | None) -> Campaign:
    if clock is not None and clock not in get_args(ClockKind):
        raise UsageError(f"there is no clock {clock!r}", "Give 'real' or 'skip'.")
    return campaign.model_copy(update={"clock": clock}) if clock else campaign


def overridden(campaign: Campaign, jobs: int | None, seed: int | None, only: Sequence[str]) -> Campaign:
    if jobs is not None and jobs < 1:
        raise UsageError(f"{jobs} jobs cannot run a trial", "Ask for 1 or more.")
    if seed is not None and seed < 0:
        raise UsageError(f"{seed} cannot be a seed", "Give a whole number from 0.")
    for name in only:
        if name not in campaign.profiles:
            cause = f"{campaign.file} has no profile '{name}'"
            raise UsageError(cause, did_you_mean(name, campaign.profiles))
    return campaign.model_copy(
        update={
            "seed": campaign.seed if seed is None else seed,
            "limits": campaign.limits.model_copy(update={"concurrency": jobs or campaign.limits.concurrency}),
            "profiles": {name: each for name, each in campaign.profiles.items() if name in only or not only},
        }
    )
