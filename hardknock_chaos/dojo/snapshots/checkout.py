"""Paths that lead into the user's checkout, and the rewriting of a snapshot's links that do."""

import os
from collections.abc import Iterable
from pathlib import Path

from hardknock_chaos.dojo.git import Git, nul_separated
from hardknock_chaos.errors import UsageError


def inner_path(path: Path, root: Path) -> str | None:
    """An absolute path relative to the real folder `root`, through any links. None if it lies outside."""
    for length in range(1, len(path.parts) + 1):
        head = Path(os.path.realpath(Path(*path.parts[:length])))
        if head.is_relative_to(root):
            inner = os.path.normpath(head.relative_to(root).joinpath(*path.parts[length:]))
            if not _escapes(inner):
                return inner
    return None


def make_links_relative(git: Git, files: Path, paths: Iterable[str], root: Path, top: Path) -> None:
    """Make relative, in the index, each link that would lead from a worktree back to `root`.

    The index holds `paths` of the folder `files`. `top` is the top of the repository around `root`."""
    entries = []
    for path in paths:
        if not os.path.islink(f"{files}/{path}"):  # noqa: PTH114 - a Path for each file costs more than the call
            continue
        target, folder = (files / path).readlink(), Path(path).parent
        if not target.is_absolute() and not _escapes(os.path.normpath(folder / target)):
            continue
        if inner := inner_path(root / folder / target, root):
            text = os.fsencode(os.path.relpath(root / inner, root / folder))
            blob = git.run("hash-object", "-w", "--stdin", stdin=text).decode().strip()
            entries.append(f"120000 {blob}\t{path}")
        elif target.is_absolute() and inner_path(target, top):
            raise UsageError(
                f"The link {root / path} leads to {target}, which is in your repository but not in the "
                "workspace, so trials would read and write your own files.",
                f"Write `workspace: {{path: {top}, cwd: {root.relative_to(top)}}}`, or remove the link.",
            )
    if entries:
        git.run("update-index", "-z", "--index-info", stdin=nul_separated(entries))


def _escapes(normal: str) -> bool:
    return normal.split("/")[0] == ".."
