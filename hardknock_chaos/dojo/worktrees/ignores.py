"""The workspace's ignore rules as they were at the start, whatever an agent has done to them since."""

import os
import stat
from dataclasses import replace
from pathlib import Path

from hardknock_chaos.dojo import files
from hardknock_chaos.dojo.files import Stamp
from hardknock_chaos.dojo.worktrees.base import Bases


class Ignores:
    """A private copy of a worktree's .gitignore files."""

    def __init__(self, bases: Bases, worktree: Path, present: dict[str, Stamp], private: Path) -> None:
        names = [path for path in present if f"/{path}".endswith("/.gitignore")]
        folder, excludes = private / "ignores", private / "excludes"
        files.remove(folder)
        folder.mkdir()
        files.copy(worktree, folder, (path for path in names if stat.S_ISREG(present[path][0])))
        excludes.write_bytes(os.fsencode(bases.snapshot.inherited_ignores))
        self._git = replace(bases.git, worktree=folder, excludes=excludes)
        self._has_rules = bool(names or bases.snapshot.inherited_ignores)
        self._answers: dict[str, bool] = {}
        """Trials mostly write the same paths, and the rules never change."""

    def among(self, paths: set[str]) -> set[str]:
        """Those of the paths that the rules ignore."""
        if not self._has_rules:
            return set()
        known = self._answers
        if new := paths - known.keys():
            ignored = self._git.ignored(new, "--no-index")
            # Only the latest trial's paths are remembered, so that random names cannot fill the memory.
            self._answers = {path: known.get(path, path in ignored) for path in paths}
        return {path for path in paths if self._answers[path]}
