"""What an agent changed."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from hardknock_chaos.dojo.git import Git

_DIFF_OPTIONS = ("--binary", "--full-index", "-M")


@dataclass(frozen=True)
class Patch:
    diff: bytes
    """A binary diff against the base, for `git apply`."""
    paths: tuple[str, ...]
    r"""Every path touched, both sides of a rename. Bytes that are not UTF-8 are spelt out, as in \xff."""
    rooted_diff: bytes = b""
    """The same diff, with paths that start at the root of the user's repository."""
    ignored: tuple[str, ...] = ()
    """New files that are left out because git ignores them."""
    kept: tuple[str, ...] = ()
    """Changes that are left out because they lie under `keep`."""
    undone: tuple[str, ...] = ()
    """Files of the start that were altered or deleted, and are put back: those under `keep`, and the
    ignored ones that `setup` made."""


@dataclass(frozen=True)
class Change:
    """A patch, with its paths as the file system spells them."""

    diff: bytes = b""
    written: frozenset[str] = frozenset()
    deleted: frozenset[str] = frozenset()
    rooted_diff: bytes = b""
    ignored: frozenset[str] = frozenset()
    kept: frozenset[str] = frozenset()
    undone: frozenset[str] = frozenset()
    modes: Mapping[str, int] = field(default_factory=dict)
    """Of the files and folders worked on, since a diff holds only the executable bit."""

    def as_patch(self) -> Patch:
        paths = _spelt(self.written | self.deleted)
        left_out = map(_spelt, (self.ignored, self.kept, self.undone))
        return Patch(self.diff, paths, self.rooted_diff, *left_out)


def _spelt(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(os.fsencode(path).decode(errors="backslashreplace") for path in paths))


def staged_change(git: Git, tree: str, prefix: str) -> Change:
    """How the index differs from `tree`, which is the folder `prefix` of the user's repository."""
    output = git.run("diff-index", "--cached", "--raw", "-z", *_DIFF_OPTIONS, tree)
    written, deleted = set(), set()
    position = 0

    def next_field() -> str:
        nonlocal position
        start, position = position, output.index(b"\0", position) + 1
        return os.fsdecode(output[start : position - 1])

    # One record for each file, then a NUL, then the diff.
    while output.startswith(b":", position):
        status = next_field().split()[-1][0]
        if status in "DR":
            deleted.add(next_field())
        if status != "D":
            written.add(next_field())
    rooted = diff = output[position + 1 :]
    if diff and prefix:
        trees = (_within(git, prefix, each) for each in (tree, git.line("write-tree")))
        rooted = git.run("diff-tree", "-r", *_DIFF_OPTIONS, *trees)
    return Change(diff, frozenset(written), frozenset(deleted), rooted)


def _within(git: Git, prefix: str, tree: str) -> str:
    """A tree that holds `tree` at `prefix`. The options that prefix a diff's paths miss its renames."""
    for name in reversed(prefix.split("/")[:-1]):
        tree = git.run("mktree", "-z", stdin=os.fsencode(f"040000 tree {tree}\t{name}\0")).decode().strip()
    return tree
