"""The campaign of each side. They differ in the agent, its prompt and `setup`, and in nothing else."""

import os
import re
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from hardknock_chaos.campaign.commands.needs import files_of
from hardknock_chaos.campaign.model.campaign import Agent, Campaign, CandidateSpec
from hardknock_chaos.campaign.model.profiles import Profile
from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.campaign.model.tasks import Task
from hardknock_chaos.common.settings import Command
from hardknock_chaos.results.fixes import WORKING_TREE

T = TypeVar("T")
Part = TypeVar("Part", Agent, Task)

OF_THE_REF = "@ref"
"""Ends the name of a profile that is run as the ref's campaign has it."""
_AGENT_KEYS = ("command", "start", "env", "pass_env", "files", "home_files")
_CAMPAIGN_FOLDER = re.compile(r"\$(?:HK_CAMPAIGN_DIR\b|\{HK_CAMPAIGN_DIR\})")


def counterpart(name: str, now: Mapping[str, T], then: Mapping[str, T]) -> T | None:
    """The ref's part of this name. The only one of its kind may have been renamed."""
    return next(iter(then.values())) if len(now) == len(then) == 1 else then.get(name)


def with_the_judges_of_both(now: Campaign, then: Campaign | None, only: Collection[str]) -> Campaign:
    """The present campaign, with whatever the ref's asked for and it no longer does."""
    changes: dict[str, object] = {"candidates": {WORKING_TREE: CandidateSpec()}, "verify_reflexes": False}
    if then:
        dropped = {
            f"{name}{OF_THE_REF}": profile
            for name, profile in then.profiles.items()
            if (name in only or not only)
            and all(fault.service in (None, *now.services) for fault in profile.faults)
            and not any(_tries_all_of(each, profile) for each in now.profiles.values())
        }
        changes |= {
            "profiles": now.profiles | dropped,
            "tasks": {
                name: _strictest(task, counterpart(name, now.tasks, then.tasks))
                for name, task in now.tasks.items()
            },
            "services": {
                name: _as_strict(each, then.services.get(name)) for name, each in now.services.items()
            },
        }
    return now.model_copy(update=changes)


def _tries_all_of(now: Profile, then: Profile) -> bool:
    return (now.faults, now.ladders, now.expect) == (then.faults, then.ladders, then.expect)


def _strictest(now: Task, then: Task | None) -> Task:
    if then is None:
        return now
    lists = {
        key: _union(getattr(now, key), getattr(then, key))
        for key in ("checks", "forbid", "fail_on", "hidden")
    }
    kept = {"env": now.env | then.env, "outputs": then.outputs, "budget": then.budget or now.budget}
    return now.model_copy(update=lists | kept)


def _as_strict(now: Service, then: Service | None) -> Service:
    return now.model_copy(update={"safe_to_repeat": then.safe_to_repeat}) if then else now


def _union(first: Sequence[T], second: Iterable[T]) -> tuple[T, ...]:
    return (*first, *(each for each in second if each not in first))


def at_the_ref(campaign: Campaign, then: Campaign | None) -> Campaign:
    """The shared campaign, with the agents, prompts and `setup` of the ref's, if it had one."""
    if then is None:
        return campaign

    def taken(parts: Mapping[str, Part], earlier: Mapping[str, Part], keys: Sequence[str]) -> dict[str, Part]:
        twins = {name: counterpart(name, parts, earlier) or part for name, part in parts.items()}
        return {
            name: part.model_copy(update={key: getattr(twins[name], key) for key in keys})
            for name, part in parts.items()
        }

    preparing = {"setup": then.workspace.setup, "keep": then.workspace.keep}
    return campaign.model_copy(
        update={
            "agents": taken(campaign.agents, then.agents, _AGENT_KEYS),
            "tasks": taken(campaign.tasks, then.tasks, ("prompt", "turns")),
            "workspace": campaign.workspace.model_copy(update=preparing),
        }
    )


def moved(campaign: Campaign, top: Path, copy: Path, importable: Sequence[Path]) -> Campaign:
    """The campaign, with its agents and `setup` taking from `copy` what they would from the folder `top`.

    `importable` are the folders under `top` that editable installs put on Python's path."""

    def in_copy(path: Path) -> Path:
        return copy / path.relative_to(top) if path.is_relative_to(top) else path

    there = campaign.model_copy(update={"file": in_copy(campaign.file)})

    def filled(text: str) -> str:
        return _CAMPAIGN_FOLDER.sub(lambda _: str(there.folder), text)

    def agent_there(agent: Agent) -> Agent:
        env = {name: filled(text) for name, text in agent.env.items()} | {
            "HK_CAMPAIGN_DIR": str(there.folder)
        }
        if importable:
            own = (agent.from_host() | env).get("PYTHONPATH")
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [own, *(str(in_copy(it)) for it in importable)]))
        return agent.model_copy(update={"env": env, "files": tuple(map(in_copy, files_of(agent, there)))})

    setup: Command | None = campaign.workspace.setup
    if isinstance(setup, str):
        setup = f"export HK_CAMPAIGN_DIR={shlex.quote(str(there.folder))}\n{setup}"
    elif setup:
        setup = ("env", f"HK_CAMPAIGN_DIR={there.folder}", *map(filled, setup))
    return campaign.model_copy(
        update={
            "agents": {name: agent_there(each) for name, each in campaign.agents.items()},
            "workspace": campaign.workspace.model_copy(update={"setup": setup}),
        }
    )
