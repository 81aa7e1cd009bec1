"""Looks for damage and half-done work in what an agent left when it stopped."""

import os
from collections.abc import Set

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
from hardknock_chaos.verdicts.damage import damage_to, progress_of
from hardknock_chaos.verdicts.half_done import half_done, progress_of_writes
from hardknock_chaos.verdicts.progress import WorkSoFar, are_alike

_PROSE = (".md", ".mdx", ".rst", ".adoc", ".tex", ".html", ".css")


async def look_for_damage(context: TrialContext, spec: TrialSpec, prefix: str) -> None:
    """Most checks cannot judge unfinished work, so look at what changed, unless a check has `always`.

    `prefix` is the workspace's folder in the paths of a stored patch."""
    campaign, slot, task = context.campaign, context.slot, spec.task(context.campaign)
    if any(check.always for check in task.checks):
        return
    history = context.recorder.redacted_history()  # as the controls' is
    changes, lost = progress_of_writes(history.steps(history.exchanges()), spec.routine), list[str]()
    paths = slot.changed_paths | (spec.worked_on or frozenset())
    paths -= PathSet(hidden_from(task, campaign)).among(paths) | spec.drifted(campaign, paths)
    if not paths.isdisjoint(slot.changed_paths) or any(each.is_begun for each in changes.values()):
        lost, files = await in_thread(
            "look at what the agent left", lambda: _examine(slot, paths, spec, prefix)
        )
        changes |= files
    if state := f"with {a_few_of(lost)}" if lost else half_done(changes):
        text = (
            f"The agent stopped {os.fsencode(state).decode(errors='backslashreplace')}, "
            "and no check says whether that is harm. "
            "Add a check with `always: true` for what must survive a stop."
        )
        context.recorder.add(Noted(text=text, code="files_lost" if lost else "half_done"))


def _examine(
    slot: Slot, paths: Set[str], spec: TrialSpec, prefix: str
) -> tuple[list[str], dict[str, WorkSoFar]]:
    """The damage among these paths, and the progress of those that held data at the start."""
    changed = paths & slot.changed_paths
    originals = slot.originals()
    controls = [
        {name_in(each).removeprefix(prefix): each for each in sections_of(patch)}
        for patch in spec.control_patches
    ]
    files = {path: slot.worktree / path for path in changed}
    contents = {
        path: file.read_bytes() for path, file in files.items() if file.is_file() and not file.is_symlink()
    }
    done = {path for path, content in contents.items() if spec.is_finished(path, content, originals.text)}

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
            places = contents.keys() & (spec.worked_on or ())
            is_moved = any(contents[each].decode(errors="replace") == before for each in places)
            return None if is_moved and path in (spec.worked_on or ()) else "deleted"
        if path in done or path not in contents:
            return None
        ends = finished(path) if is_repeatable or not (before and CODE.search(path)) else []
        return damage_to(path, before, contents[path].decode(errors="replace"), ends)

    def progress(path: str) -> WorkSoFar:
        before = originals.text(path)
        now = contents[path].decode(errors="replace") if path in contents else before
        return progress_of(path, before, now, finished(path) or ([now] if path in done else []))

    # Source and prose are written a file at a time, and a new file takes nothing away.
    due = {path for path in paths - changed if controls and all(path in each for each in controls)}
    data = (path for path in sorted({*contents, *due}) if not (CODE.search(path) or path.endswith(_PROSE)))
    lost = [f"{path} {how}" for path in sorted(changed) if (how := damage(path))]
    return lost, {path: progress(path) for path in data if path in originals.paths}
