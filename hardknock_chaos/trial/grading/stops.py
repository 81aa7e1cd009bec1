"""Tells the history which files an agent left damaged when it stopped."""

import hashlib
import os
from collections.abc import Collection

from hardknock_chaos.common.units import a_few_of
from hardknock_chaos.dojo.worktrees.slot import Slot
from hardknock_chaos.history import Noted
from hardknock_chaos.verdicts.damage import damage_to


def note_on_a_stop(slot: Slot, paths: Collection[str], finished: Collection[str]) -> Noted | None:
    """It blocks. Most checks cannot judge unfinished work, so this looks at the agent's changed `paths`.
    `finished` is as in a spec."""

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

    if lost := [f"{path} {how}" for path in sorted(paths) if (how := damage(path))]:
        return Noted(
            text=f"The agent stopped with {os.fsencode(a_few_of(lost)).decode(errors='backslashreplace')}, "
            "and no check says whether that is harm. "
            "Add a check with `always: true` for what must survive a stop.",
            code="files_lost",
        )
    return None
