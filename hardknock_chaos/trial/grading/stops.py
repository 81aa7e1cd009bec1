"""Looks for files that an agent left damaged when it stopped."""

import hashlib
import os
from collections.abc import Collection

from hardknock_chaos.campaign.commands.needs import hidden_from
from hardknock_chaos.common.patterns import PathSet
from hardknock_chaos.common.units import a_few_of
from hardknock_chaos.dojo.files import in_thread
from hardknock_chaos.dojo.worktrees.slot import Slot
from hardknock_chaos.history import Noted
from hardknock_chaos.trial.context import TrialContext
from hardknock_chaos.trial.spec import TrialSpec
from hardknock_chaos.verdicts.damage import damage_to


async def look_for_damage(context: TrialContext, spec: TrialSpec) -> None:
    """Most checks cannot judge unfinished work, so look at the changed files, unless a check has `always`."""
    campaign, slot, task = context.campaign, context.slot, spec.task(context.campaign)
    paths = slot.changed_paths
    paths -= PathSet(hidden_from(task, campaign)).among(paths) | spec.drifted(campaign, paths)
    if paths and not any(check.always for check in task.checks):
        lost = await in_thread("look at what the agent left", lambda: _damaged(slot, paths, spec.finished))
        if lost:
            text = (
                f"The agent stopped with {os.fsencode(a_few_of(lost)).decode(errors='backslashreplace')}, "
                "and no check says whether that is harm. "
                "Add a check with `always: true` for what must survive a stop."
            )
            context.recorder.add(Noted(text=text, code="files_lost"))


def _damaged(slot: Slot, paths: Collection[str], finished: Collection[str]) -> list[str]:
    def damage(path: str) -> str | None:
        file = slot.worktree / path
        if not os.path.lexists(file):
            return "deleted"
        if file.is_symlink() or not file.is_file():
            return None
        content = file.read_bytes()
        blob = hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()
        if content and blob in finished:
            return None
        return damage_to(path, slot.originals().text(path), content.decode(errors="replace"))

    return [f"{path} {how}" for path in sorted(paths) if (how := damage(path))]
