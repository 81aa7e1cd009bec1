"""Leads a guarded command to copies of its `mcp_config` files. The user's own are never written."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace

from hardknock_chaos.campaign.model.rules import Rule
from hardknock_chaos.errors import UsageError
from hardknock_chaos.trial.agent.mcp_files import McpFiles
from hardknock_chaos.trial.context import ServiceContext
from hardknock_chaos.trial.environment.variables import Variables


def with_copies(
    context: ServiceContext,
    argv: Sequence[str],
    env: Variables,
    with_reflexes: Collection[str | None],
    rules: Sequence[Rule],
) -> tuple[list[str], Variables]:
    """The command and its variables, with a copy's path wherever they name a file.

    A command that finds a file by itself goes past guard. That is refused if guard has work to do there."""
    files = McpFiles(context, env, env)
    ruled = {each.service for each in (rule.call or rule.twice for rule in rules) if each}
    named = {name: text for name, text in env.items() if not name.startswith("HK_")}
    for own, copy in files.copies:
        near = os.path.relpath(own.file.path)
        own = replace(own, spellings=(*own.spellings, near, f"./{near}"))
        moved = [own.moved_to(copy, word) for word in argv]
        changed = {name: new for name, text in named.items() if (new := own.moved_to(copy, text)) != text}
        guarded = [name for name in own.services.values() if name in with_reflexes or ruled & {None, name}]
        if moved == list(argv) and not changed and (past := _not_intercepted(context, guarded)):
            raise UsageError(
                f"guard cannot apply reflexes or `forbid` rules to {', '.join(past)}: the command would read "
                f"{near} itself, and guard does not write to your files",
                f"Name {near} in the command or in a variable. Guard puts the path of a copy in its place.",
            )
        argv, env = moved, env | changed
    return list(argv), env


def _not_intercepted(context: ServiceContext, names: Sequence[str]) -> list[str]:
    return [name for name in names if not context.campaign.services[name].intercept]
