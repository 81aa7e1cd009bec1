"""What an agent changed."""

import os
from dataclasses import dataclass

from hardknock_chaos.dojo.plumbing import Git


@dataclass(frozen=True)
class Patch:
    diff: bytes
    """A binary diff against the base, for `git apply`."""
    paths: tuple[str, ...]
    r"""Every path touched, both sides of a rename. Bytes that are not UTF-8 are spelt out, as in \xff."""


@dataclass(frozen=True)
class Change:
    """A patch, with its paths as the file system spells them."""

    diff: bytes = b""
    written: frozenset[str] = frozenset()
    deleted: frozenset[str] = frozenset()

    def as_patch(self) -> Patch:
        paths = (os.fsencode(path).decode(errors="backslashreplace") for path in self.written | self.deleted)
        return Patch(self.diff, tuple(sorted(paths)))


def staged_change(git: Git, tree: str) -> Change:
    """How the index differs from `tree`."""
    output = git.run("diff-index", "--cached", "--raw", "-z", "--binary", "--full-index", "-M", tree)
    written, deleted = set(), set()
    position = 0

    def field() -> str:
        nonlocal position
        start, position = position, output.index(b"\0", position) + 1
        return os.fsdecode(output[start : position - 1])

    # One record for each file, then a NUL, then the diff.
    while output.startswith(b":", position):
        status = field().split()[-1][0]
        if status in "DR":
            deleted.add(field())
        if status != "D":
            written.add(field())
    return Change(output[position + 1 :], frozenset(written), frozenset(deleted))
