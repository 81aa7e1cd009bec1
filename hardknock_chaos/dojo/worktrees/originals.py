"""A worktree's files as they were before a candidate's patch or an agent changed them."""

import os
from collections.abc import Collection
from pathlib import Path

from hardknock_chaos.dojo import files
from hardknock_chaos.dojo.git import Git


class Originals:
    """A worktree's unchanged files, to read or to restore. Every method blocks."""

    def __init__(self, git: Git, worktree: Path, *, snapshot: str, patched: str, start: str) -> None:
        """`git` has its own index. The trees are those before the patch, after it, and after `setup`."""
        self._git = git
        self._worktree = worktree
        git.run("read-tree", start)
        diff = git.records("diff-tree", "-r", "--no-renames", "-z", snapshot, patched)
        before = {path: record[1:].split() for record, path in zip(diff[::2], diff[1::2], strict=True)}
        # A mode of zeros takes a path out of the index.
        entries = "".join(f"{fields[0]} {fields[2]}\t{path}\0" for path, fields in before.items())
        git.run("update-index", "-z", "--index-info", stdin=os.fsencode(entries))
        self.patched = frozenset(before)
        """The paths that the candidate's patch touched."""
        self.paths = frozenset(git.records("ls-files", "-z"))
        self._texts: dict[str, str] = {}
        self._holding: dict[str, list[str]] = {}

    def text(self, path: str) -> str:
        """A file's original text, or empty if there was no such file."""
        if path in self.paths and path not in self._texts:
            self._texts[path] = self._git.run("cat-file", "blob", f":0:{path}").decode(errors="replace")
        return self._texts.get(path, "")

    def holding(self, word: str) -> list[str]:
        """The files whose original text has this word in it."""
        if word not in self._holding:
            self._holding[word] = self._git.records("grep", "--cached", "-lzF", "-e", word, ok=(0, 1))
        return self._holding[word]

    def put_back(self, paths: Collection[str]) -> None:
        """Restore these paths, and remove those that did not exist."""
        for path in paths:
            folder = (self._worktree / path).parent
            if path not in self.paths and os.path.realpath(folder) == str(folder):
                files.remove(self._worktree / path)
        self._git.check_out(self.paths.intersection(paths))
