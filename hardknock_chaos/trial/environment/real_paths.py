"""Refuses, before any trial, a campaign whose paths cannot be kept out of the user's checkout."""

import os
from collections.abc import Iterator
from pathlib import Path

from hardknock_chaos.campaign.commands.outside import absolute_words, words_of
from hardknock_chaos.campaign.model.campaign import Campaign, Workspace
from hardknock_chaos.campaign.model.host import HostUser
from hardknock_chaos.dojo.redirection.pythons import virtual_environment
from hardknock_chaos.dojo.redirection.redirection import USE_A_LAYER, Checkout, Redirection
from hardknock_chaos.dojo.snapshots.snapshot import Snapshot
from hardknock_chaos.errors import UsageError
from hardknock_chaos.redaction.variables import is_of_the_session

_INSTALLS = {"install", "sync", "develop"}
_INSTALLERS = ("pip", "python", "activate")


def checkout_of(campaign: Campaign, snapshot: Snapshot) -> Checkout | None:
    """The user's checkout, whose paths are redirected to a worktree. Blocks."""
    workspace = campaign.workspace
    if workspace.path is None or not workspace.path.is_dir():
        return None
    installers = (
        each for each in absolute_words(workspace.setup, campaign) if each.name.startswith(_INSTALLERS)
    )
    if shared := next(filter(virtual_environment, (each.parent for each in installers)), None):
        words = words_of(workspace.setup)
        if _INSTALLS.intersection(words) and "venv" not in words:
            raise UsageError(
                f"{campaign.file}: workspace.setup would install into {shared.parent}, which is your own "
                "and which all trials share.",
                USE_A_LAYER,
            )
    paths = [os.environ.get("PATH", os.defpath), *(each.env.get("PATH", "") for _, each in _owners(campaign))]
    entries = [entry for path in paths for entry in _expanded(path, campaign).split(":")]
    commands = [
        *(command for agent in campaign.agents.values() for command in (agent.command, agent.start)),
        *(check.command for task in campaign.tasks.values() for check in task.checks),
        *(service.stdio for service in campaign.services.values()),
        workspace.setup,
    ]
    named = [each.parent for command in commands for each in absolute_words(command, campaign)]
    on_path = [Path(entry) for entry in entries if entry.startswith("/")]
    return Checkout(workspace.path, snapshot, on_path, named, bool(workspace.setup), tools_in(workspace))


def tools_in(workspace: Workspace) -> list[str]:
    """The folders of `workspace.tools` that the checkout has, without those inside another."""
    if (root := workspace.path) is None:
        return []
    found = dict.fromkeys(
        path for each in workspace.tools for path in sorted(root.glob(each)) if path.is_dir()
    )
    return [str(path.relative_to(root)) for path in found if found.keys().isdisjoint(path.parents)]


def require_redirectable_variables(campaign: Campaign, redirection: Redirection) -> None:
    """Refuse a variable that leads to a path which no worktree has.

    PATH may, as those are installed tools, and so may what only describes the shell, such as OLDPWD."""
    root = redirection.checkout.root
    copied = {os.path.relpath(each.file.path, root) for each in campaign.mcp_files}
    for who, owner in _owners(campaign):
        variables = owner.from_host() | owner.env
        modules = _expanded(variables.get("NODE_PATH", ""), campaign)
        if link := next(redirection.linked_packages(modules), None):
            raise UsageError(
                f"{campaign.file}: NODE_PATH of {who} has {link}, a link to your checkout and not to the "
                "agent's work.",
                "Leave that folder out of NODE_PATH, and install in `workspace.setup`, as with `npm ci`.",
            )
        for name, value in variables.items():
            is_exempt = name == "PATH" or is_of_the_session(name)
            left_behind = (each for each in redirection.left_behind(value) if each not in copied)
            if not is_exempt and (inner := next(left_behind, None)):
                real = os.path.relpath(redirection.checkout.root / inner, campaign.folder)
                raise UsageError(
                    f"{campaign.file}: the variable {name} of {who} leads to {inner} in your checkout. A "
                    "worktree has no copy, as ignored files and empty folders are left out.",
                    f"Have `workspace.setup` make it. Or, to let all trials use your own, set {name} in "
                    f"`env` with ${{HK_CAMPAIGN_DIR}}/{real}.",
                )


def why_a_copy_would_run(checkout: Checkout, patched: frozenset[str]) -> UsageError | None:
    """The error for a patch that would not run, since a non-editable install has its own copy of a file."""
    for python in checkout.pythons if patched else ():
        for copy in python.copies_from(checkout.root):
            if path := next((path for path in patched if f"/{path}".endswith(f"/{copy}")), None):
                return UsageError(
                    f"The patch changes {path}, but {python.executable} has its own installed copy of that "
                    "file, so the patch would never run.",
                    "Install the project with `pip install -e .`.",
                )
    return None


def _owners(campaign: Campaign) -> Iterator[tuple[str, HostUser]]:
    yield from ((f"the agent '{name}'", agent) for name, agent in campaign.agents.items())
    yield from ((f"the task '{name}'", task) for name, task in campaign.tasks.items())
    for name, service in campaign.services.items():
        if service.stdio and not service.cwd:
            yield f"the service '{name}'", service
    for name, candidate in campaign.candidates.items():
        for agent in campaign.agents.values():
            yield f"the candidate '{name}'", agent.model_copy(update={"env": agent.env | candidate.env})


def _expanded(text: str, campaign: Campaign) -> str:
    return text.replace("${HK_CAMPAIGN_DIR}", str(campaign.folder))
