"""The workspace's ignore rules as they were at the start, kept where an agent's edits do not reach."""

import os
import stat
from dataclasses import replace
from pathlib import Path

from hardknock_chaos.dojo import files
from hardknock_chaos.dojo.files import Stamp
from hardknock_chaos.dojo.git import nul_separated
from hardknock_chaos.dojo.worktrees.base import Bases


class Ignores:
    def __init__(self, bases: Bases, worktree: Path, present: dict[str, Stamp], private: Path) -> None:
        names = [path for path in present if f"/{path}".endswith("/.gitignore")]
        folder, excludes = private / "ignores", private / "excludes"
        files.remove(folder)
        folder.mkdir()
        files.copy(worktree, folder, (path for path in names if stat.S_ISREG(present[path][0])))
        excludes.write_bytes(os.fsencode(bases.snapshot.inherited_ignores))
        self._git = replace(bases.git, worktree=folder, excludes=excludes)
        self._has_rules = bool(names or bases.snapshot.inherited_ignores)

    def among(self, paths: set[str]) -> set[str]:
        if not paths or not self._has_rules:
            return set()
        asked = nul_separated(f"./{path}" for path in paths)  # A leading colon would be pathspec magic.
        answers = self._git.records("check-ignore", "--no-index", "-z", "--stdin", stdin=asked, ok=(0, 1))
        return {answer.removeprefix("./") for answer in answers}
