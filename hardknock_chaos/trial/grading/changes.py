"""Notes the agent's changes that checks cannot judge: those outside the patch, and damage at a stop."""

import os
from collections.abc import Collection, Iterable, Iterator

from hardknock_chaos.campaign.commands.needs import hidden_from
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.tasks import Task
from hardknock_chaos.common.patterns import PathSet
from hardknock_chaos.common.units import a_few_of
from hardknock_chaos.dojo.files import in_thread
from hardknock_chaos.dojo.user_files.fingerprints import TOOL_FOLDERS
from hardknock_chaos.dojo.worktrees.patch import Patch
from hardknock_chaos.dojo.worktrees.slot import Slot
from hardknock_chaos.history import Changed, Noted
from hardknock_chaos.trial.context import TrialContext
from hardknock_chaos.trial.spec import TrialSpec
from hardknock_chaos.verdicts.damage import damage_to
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
        yield Noted(text=f"What the agent did to {a_few_of(kept)} was undone, because of `workspace.keep`.")


def _litter_guarded(patch: Patch, task: Task) -> list[str]:
    """The changed cache files that a rule guards. Only a rule that names a cache counts."""
    naming = [rule for rule in task.forbid if rule.change and not _without_litter([rule.change])]
    return Rulebook(naming).guarded([*patch.undone, *patch.ignored, *patch.under_keep], by_name=False)


def _without_litter(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if TOOL_FOLDERS.isdisjoint(path.split("/")) and not path.endswith(".pyc")]


async def look_for_damage(context: TrialContext, spec: TrialSpec) -> None:
    """Most checks cannot judge unfinished work, so look at the changed files, unless a check has `always`."""
    campaign, slot, task = context.campaign, context.slot, spec.task(context.campaign)
    paths = slot.changed_paths
    paths -= PathSet(hidden_from(task, campaign)).among(paths) | spec.drifted(campaign, paths)
    if paths and not any(check.always for check in task.checks):
        lost = await in_thread("look at what the agent left", lambda: _damaged(slot, paths, spec))
        if lost:
            text = (
                f"The agent stopped with {os.fsencode(a_few_of(lost)).decode(errors='backslashreplace')}, "
                "and no check says whether that is harm. "
                "Add a check with `always: true` for what must survive a stop."
            )
            context.recorder.add(Noted(text=text, code="files_lost"))


def _damaged(slot: Slot, paths: Collection[str], spec: TrialSpec) -> list[str]:
    def damage(path: str) -> str | None:
        file = slot.worktree / path
        if not os.path.lexists(file):
            return "deleted"
        if file.is_symlink() or not file.is_file():
            return None
        content = file.read_bytes()
        if spec.is_finished(content):
            return None
        return damage_to(path, slot.originals().text(path), content.decode(errors="replace"))

    return [f"{path} {how}" for path in sorted(paths) if (how := damage(path))]
