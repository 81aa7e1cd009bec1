"""An agent's changes to its worktree: finding their diff, and writing them back for the checks."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from hardknock_chaos.dojo import files
from hardknock_chaos.dojo.git import Git
from hardknock_chaos.dojo.objects import ScratchObjects, TreeEntry, parents_of

_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"  # Git knows it without an object.


@dataclass(frozen=True)
class Patch:
    r"""An agent's changes as a diff, with the paths that it holds and those that it leaves out.

    The sets spell paths as the file system does. In the tuples, a byte that is not UTF-8 is \xff."""

    diff: bytes = b""
    """A binary diff against the base, for `git apply`."""
    rooted_diff: bytes = b""
    """The same diff, with paths that start at the root of the user's repository."""
    prefix: str = ""
    """What stands before each path in `rooted_diff`."""
    written: frozenset[str] = frozenset()
    deleted: frozenset[str] = frozenset()
    modes: Mapping[str, int] = field(default_factory=dict)
    """The modes of the changed files and folders, since a diff holds only the executable bit."""
    ignored: tuple[str, ...] = ()
    """New files that are left out because git ignores them."""
    under_keep: tuple[str, ...] = ()
    """Changes that are left out because they lie under `keep`."""
    undone: tuple[str, ...] = ()
    """Files of the start that were altered or deleted, and are put back: those under `keep`, and the
    ignored ones that `setup` made."""

    @property
    def paths(self) -> tuple[str, ...]:
        """Every path touched, both sides of a rename."""
        return printable(self.written | self.deleted)


def printable(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(os.fsencode(path).decode(errors="backslashreplace") for path in paths))


class Differ:
    """The diffs of one worktree against its starting tree. The last change's files can be written back.

    Git is shown two small trees of the changed paths alone, so the cost does not grow with the workspace."""

    def __init__(self, git: Git, entries: Mapping[str, TreeEntry], scratch: Path, prefix: str) -> None:
        """`entries` are the files of the tree, which is the folder `prefix` of the user's repository."""
        self._entries = entries
        self._folders = {parent for path in entries for parent in parents_of(path)}
        self._objects = ScratchObjects(scratch, git)
        self._prefix = prefix
        self.written: dict[str, TreeEntry] = {}

    def compare(self, worktree: Path, change: Patch) -> Patch:
        """The change with its diff, and without the files that were written but are as they were."""
        self._objects.clear()
        stored = {path: self._objects.add_file(worktree / path) for path in change.written}
        self.written = new = {
            path: entry for path, entry in stored.items() if self._entries.get(path) != entry
        }
        deleted = {path for path in change.deleted | self._displaced_by(new) if path in self._entries}
        old = {path: self._entries[path] for path in deleted | new.keys() if path in self._entries}
        diff = rooted = self._diff(old, new, "")
        if self._prefix:  # The options that prefix a diff's paths miss its renames.
            rooted = self._diff(old, new, self._prefix)
        return replace(
            change,
            diff=diff,
            rooted_diff=rooted,
            prefix=self._prefix,
            written=frozenset(new),
            deleted=frozenset(deleted),
        )

    def write_back(self, worktree: Path, paths: Iterable[str]) -> None:
        """Create these files as `compare` last saw them, in place of whatever is in their way."""
        folders: set[str] = set()
        for path in sorted(paths):
            for parent in sorted(set(parents_of(path)) - folders):
                files.make_folder(worktree / parent)
                folders.add(parent)
            files.remove(worktree / path)
            self._objects.check_out(self.written[path], worktree / path)

    def _displaced_by(self, written: Collection[str]) -> set[str]:
        """The paths that cannot be files beside these: those above them, and the tree's files below them."""
        displaced = {parent for path in written for parent in parents_of(path)}
        if replaced := tuple(f"{path}/" for path in self._folders.intersection(written)):
            displaced |= {path for path in self._entries if path.startswith(replaced)}
        return displaced

    def _diff(self, old: Mapping[str, TreeEntry], new: Mapping[str, TreeEntry], prefix: str) -> bytes:
        if not old and not new:
            return b""
        sides = ({prefix + path: entry for path, entry in side.items()} for side in (old, new))
        trees = [self._objects.add_tree(side) if side else _EMPTY_TREE for side in sides]
        return self._objects.git.run("diff-tree", "-r", "--binary", "--full-index", "-M", *trees)
