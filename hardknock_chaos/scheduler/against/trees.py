"""The workspace of each side: the ref's snapshot, and that with a patch to the present files. It blocks.

As a patch, the change is held to the rules for a candidate's: it wins nothing by editing a test."""

import tempfile
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from hardknock_chaos.campaign.commands.grader_names import is_a_tools_settings
from hardknock_chaos.campaign.commands.needs import hidden_from
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.common.patterns import PathSet
from hardknock_chaos.dojo.git import Git, nul_separated
from hardknock_chaos.dojo.objects import TreeEntry, list_tree
from hardknock_chaos.dojo.snapshots.snapshot import Snapshot
from hardknock_chaos.scheduler.against.campaigns import counterpart
from hardknock_chaos.scheduler.pins.code import judge_hashes


@dataclass(frozen=True)
class Trees:
    """What both sides start from, and what the working tree adds to that."""

    base: Snapshot
    undone: Snapshot
    """The present files, with only the changes that git tracks undone."""
    patch: bytes = b""
    shared: Collection[str] = ()
    """The new files that checks need, and that the ref therefore gets too."""


def trees_of(
    campaign: Campaign,
    then: Campaign | None,
    at_ref: Snapshot,
    now: Snapshot,
    is_tracked: Callable[[str], bool],
) -> Trees:
    """`is_tracked` says whether git knows of the change to a file."""
    git = Git(now.store)
    old, new = list_tree(git, at_ref.tree), list_tree(git, now.tree)
    changed = {path for path in old.keys() | new.keys() if old.get(path) != new.get(path)}
    patterns = [each for task in campaign.tasks.values() for each in hidden_from(task, campaign)]
    hidden, added = set(PathSet(patterns).among(changed)), changed - old.keys()
    graders = added & _of_new_checks(campaign, then, now) if added - hidden else set()
    shared = {path: new[path] for path in (added & hidden) | graders}
    base = _with(git, at_ref.tree, shared)
    present = _with(git, now.tree, {path: old[path] for path in hidden - added})
    patch = git.run("diff-tree", "-p", "--binary", "--no-renames", base, present)
    undone = _with(git, base, {it: new[it] for it in (changed & new.keys()) - hidden if not is_tracked(it)})
    return Trees(replace(now, tree=base), replace(now, tree=undone), patch, sorted(graders - hidden))


def _of_new_checks(campaign: Campaign, then: Campaign | None, now: Snapshot) -> set[str]:
    """The files of the checks that the ref lacks. Without them it would fail, and any change look better."""
    tasks = {}
    for name, task in campaign.tasks.items():
        twin = counterpart(name, campaign.tasks, then.tasks) if then else None
        checks = tuple(each for each in task.checks if not (twin and each in twin.checks))
        tasks[name] = task.model_copy(update={"checks": checks})
    judges = judge_hashes(campaign.model_copy(update={"tasks": tasks}), now).values()
    return {path for each in judges for path in each["by_path"] if not is_a_tools_settings(path)}


def _with(git: Git, tree: str, entries: Mapping[str, TreeEntry]) -> str:
    if not entries:
        return tree
    with tempfile.TemporaryDirectory() as scratch:
        git = git.at(Path(scratch)).with_index(Path(scratch, "index"))
        git.run("read-tree", tree)
        lines = (f"{entry.mode} {entry.oid}\t{path}" for path, entry in entries.items())
        git.run("update-index", "-z", "--index-info", stdin=nul_separated(lines))
        return git.line("write-tree")
