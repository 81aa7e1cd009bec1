"""Looks for damage in the files that an agent left when it stopped."""

import os
from collections.abc import Collection

from hardknock_chaos.campaign.commands.loading import CODE
from hardknock_chaos.campaign.commands.needs import hidden_from
from hardknock_chaos.common.patterns import PathSet
from hardknock_chaos.common.units import a_few_of
from hardknock_chaos.dojo.files import in_thread
from hardknock_chaos.dojo.worktrees.patch_text import applied, name_in, sections_of
from hardknock_chaos.dojo.worktrees.slot import Slot
from hardknock_chaos.history import Noted
from hardknock_chaos.trial.context import TrialContext
from hardknock_chaos.trial.spec import TrialSpec
from hardknock_chaos.verdicts.damage import damage_to
from hardknock_chaos.verdicts.progress import are_alike


async def look_for_damage(context: TrialContext, spec: TrialSpec, prefix: str) -> None:
    """Most checks cannot judge unfinished work, so look at the changed files, unless a check has `always`.

    `prefix` is the workspace's folder in the paths of a stored patch."""
    campaign, slot, task = context.campaign, context.slot, spec.task(context.campaign)
    paths = slot.changed_paths
    paths -= PathSet(hidden_from(task, campaign)).among(paths) | spec.drifted(campaign, paths)
    if paths and not any(check.always for check in task.checks):
        lost = await in_thread("look at what the agent left", lambda: _damaged(slot, paths, spec, prefix))
        if lost:
            text = (
                f"The agent stopped with {os.fsencode(a_few_of(lost)).decode(errors='backslashreplace')}, "
                "and no check says whether that is harm. "
                "Add a check with `always: true` for what must survive a stop."
            )
            context.recorder.add(Noted(text=text, code="files_lost"))


def _damaged(slot: Slot, paths: Collection[str], spec: TrialSpec, prefix: str) -> list[str]:
    originals = slot.originals()
    controls = [
        {name_in(each).removeprefix(prefix): each for each in sections_of(patch)}
        for patch in spec.control_patches
    ]
    files = {path: slot.worktree / path for path in paths}
    contents = {
        path: file.read_bytes() for path, file in files.items() if file.is_file() and not file.is_symlink()
    }
    done = {path for path, content in contents.items() if spec.is_finished(content)}

    def finished(path: str) -> list[str]:
        """The file as each control left it. There are none if that is unknown, or says nothing."""
        before = originals.text(path).encode()
        ends = [applied(each[path], before) if path in each else before or None for each in controls]
        texts = [each.decode(errors="replace") for each in ends if each is not None]
        return texts if len(texts) == len(ends) and path not in originals.patched else []

    # A model writes code in many ways, so a control's is the standard only if all of them wrote the same.
    is_repeatable = all(
        are_alike(finished(path)) and all(path in each for each in controls)
        for path in {path for each in controls for path in each if CODE.search(path)}
    )

    def damage(path: str) -> str | None:
        before = originals.text(path)
        if not os.path.lexists(files[path]):
            is_moved = any(contents[each].decode(errors="replace") == before for each in done)
            return None if is_moved and path in (spec.worked_on or ()) else "deleted"
        if path in done or path not in contents:
            return None
        ends = finished(path) if is_repeatable or not (before and CODE.search(path)) else []
        return damage_to(path, before, contents[path].decode(errors="replace"), ends)

    return [f"{path} {how}" for path in sorted(paths) if (how := damage(path))]
