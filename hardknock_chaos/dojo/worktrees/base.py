"""What agents start from: the snapshot with a candidate's patch, and the part of that which they may see."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path

from hardknock_chaos.common.patterns import PathSet
from hardknock_chaos.dojo.git import Git, GitError, borrow, create_bare
from hardknock_chaos.dojo.objects import list_tree
from hardknock_chaos.dojo.snapshots.snapshot import Snapshot
from hardknock_chaos.dojo.worktrees.agent_repository import EMAIL, NAME, VisibleCommit
from hardknock_chaos.dojo.worktrees.patch_secrets import notes_on
from hardknock_chaos.errors import UsageError

# With a fixed date, the same files make the same commit in every trial and every replay.
_SIGNATURE = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", NAME), ("EMAIL", EMAIL), ("DATE", "2025-01-01T12:00:00Z"))
}


@dataclass(frozen=True)
class Base:
    """The patched tree, the same without the hidden files, and the hidden and the patched paths."""

    tree: str
    visible_tree: str
    hidden: frozenset[str]
    patched: frozenset[str]


class Bases:
    """A run's private repository, in which bases are derived. It reads the store and never writes to it."""

    def __init__(self, root: Path, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.git = create_bare(root / "harness.git")
        borrow(self.git.directory / "objects", snapshot.store / "objects")
        self.files_of = lru_cache(8)(partial(list_tree, self.git))
        """The files of a tree, shared by the worktrees that start from it."""
        self._root = root
        self._lock = threading.Lock()
        self._made_by_setup: dict[tuple[str, ...], set[str]] = {}
        self._derived, self._exported = cache(self._derive), cache(self._export)

    def derive(self, hidden: tuple[str, ...], patch: bytes | None) -> Base:
        with self._lock:
            return self._derived(hidden, patch)

    def export(self, tree: str) -> VisibleCommit:
        with self._lock:
            return self._exported(tree)

    def graders_of(self, hidden: tuple[str, ...], base: Base, made: set[str]) -> set[str]:
        """Of the hidden files that `setup` made on this base, those that the checks get.

        A patch can make `setup` write anywhere, so only what it also writes with no patch counts."""
        with self._lock:
            if not base.patched:
                self._made_by_setup.setdefault(hidden, set()).update(made)
            return made & self._made_by_setup.get(hidden, made - base.hidden)

    @contextmanager
    def staged(self, tree: str) -> Iterator[Git]:
        """Git with a scratch index that holds this tree."""
        with tempfile.TemporaryDirectory(dir=self._root) as scratch:
            git = self.git.at(Path(scratch)).with_index(Path(scratch, "index"))
            git.run("read-tree", tree)
            yield git

    def _derive(self, patterns: tuple[str, ...], patch: bytes | None) -> Base:
        hidden = PathSet(patterns)
        with self.staged(self.snapshot.tree) as git:
            modes: dict[str, str] = {}
            if patch:
                if notes := notes_on(patch):
                    raise UsageError(
                        f"The candidate's patch is not the whole of an agent's work. {notes[0]}",
                        "Put back what was redacted, then delete the comments at the head of the patch.",
                    )
                try:
                    modes = apply_patch(git, self.snapshot.tree, patch)
                except GitError as error:
                    raise UsageError(
                        f"The candidate's patch does not apply to the workspace: {error.complaint}",
                        "Make it again with `git diff --binary --relative`, in the workspace's root.",
                    ) from error
                if hidden.among(modes):
                    raise UsageError(
                        "The candidate's patch changes a hidden path, by which it is to be graded.",
                        "Leave that part out of the patch.",
                    )
            tree = git.line("write-tree")
            withheld = hidden.among(git.records("ls-files", "-z"))
            git.drop(withheld)
            return Base(
                tree, git.line("write-tree") if withheld else tree, frozenset(withheld), frozenset(modes)
            )

    def _export(self, tree: str) -> VisibleCommit:
        commit = self.git.with_environment(**_SIGNATURE).line("commit-tree", "-m", "Initial commit", tree)
        # Objects alone are not a repository: there is nothing to push to, and a borrower's gc leaves them be.
        objects = self._root / "objects" / tree
        (objects / "pack").mkdir(parents=True, exist_ok=True)
        options = ("--quiet", "--revs", "--window=0", "--compression=1")
        self.git.run("pack-objects", *options, str(objects / "pack/pack"), stdin=f"{commit}\n".encode())
        return VisibleCommit(commit, objects)


def apply_patch(git: Git, tree: str, patch: bytes) -> dict[str, str]:
    """Apply a patch to an index that holds `tree`, and return the new mode of each path that it touches."""
    git.run("apply", "--cached", "--whitespace=nowarn", stdin=patch)
    fields = git.records("diff-index", "--cached", "--raw", "--no-renames", "-z", tree)
    return {path: record.split()[1] for record, path in zip(fields[::2], fields[1::2], strict=True)}
