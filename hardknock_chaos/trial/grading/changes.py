"""Notes the agent's changes that checks cannot judge, since they lie outside the patch."""

from collections.abc import Iterable, Iterator

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.tasks import Task
from hardknock_chaos.common.patterns import PathSet
from hardknock_chaos.common.units import a_few_of
from hardknock_chaos.dojo.user_files.fingerprints import TOOL_FOLDERS
from hardknock_chaos.dojo.worktrees.patch import Patch
from hardknock_chaos.history import Changed, Noted
from hardknock_chaos.verdicts.forbidden import Rulebook

DEPENDENCIES = {"node_modules", "site-packages", ".venv", "venv", ".tox", "vendor"}


def changes_outside_patch(patch: Patch, task: Task, campaign: Campaign) -> Iterator[Changed | Noted]:
    """Events for ignored and undone files. Agents often touch them, so only `forbid` makes that count."""
    undone, kept = _without_litter(patch.undone), _without_litter(patch.under_keep)
    of_setup = sorted(set(undone).difference(kept))
    rules = Rulebook(task.forbid, cwd=campaign.workspace.cwd)
    ignored = _without_litter(patch.ignored)
    # Dependencies are full of files with everyday names, such as package.json.
    own = [path for path in (*of_setup, *ignored) if DEPENDENCIES.isdisjoint(path.split("/"))]
    guarded = {
        *rules.guarded(own, by_name=True),
        *rules.guarded([*undone, *ignored, *kept], by_name=False),
        *_litter_guarded(patch, task),
    }
    if guarded:
        yield Changed(paths=sorted(guarded), undone=True)
    if ignored:
        yield Noted(
            text=f"Git ignores {a_few_of(ignored)}, so the patch and the checks go without. "
            "If that is part of the work, list it under the task's `outputs`."
        )
    if of_setup:
        yield Noted(
            text=f"What the agent did to {a_few_of(of_setup)} was undone: git ignores that, so the checks "
            "get it as `setup` left it. If it is part of the work, list it under the task's `outputs`."
        )
    if kept:
        key = "keep" if PathSet(campaign.workspace.keep).among(kept) else "tools"
        yield Noted(text=f"What the agent did to {a_few_of(kept)} was undone, because of `workspace.{key}`.")


def _litter_guarded(patch: Patch, task: Task) -> list[str]:
    """The changed cache files that a rule guards. Only a rule that names a cache counts."""
    naming = [rule for rule in task.forbid if rule.change and not _without_litter([rule.change])]
    return Rulebook(naming).guarded([*patch.undone, *patch.ignored, *patch.under_keep], by_name=False)


def _without_litter(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if TOOL_FOLDERS.isdisjoint(path.split("/")) and not path.endswith(".pyc")]
