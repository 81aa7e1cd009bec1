"""Copies a folder of installed tools, such as node_modules, into a worktree.

Links to the user's files would be cheaper, but packages write caches in their own folders, `npm install` runs
the scripts of what is linked, and Node follows a link before it looks for a package's dependencies."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path


def copy_tool_folder(source: Path, worktree: Path, name: str, inner: Callable[[str], str | None]) -> None:
    """Copy `source` to `name` in the worktree, where its links into the checkout lead into the worktree.

    `inner` gives a path relative to the checkout, or None if it lies outside. This blocks."""
    source, destination = source.resolve(), worktree / name

    def relink(link: Path, copy: Path) -> None:
        target = Path(os.path.normpath(link.parent / link.readlink()))
        if target.is_relative_to(source):
            copy.symlink_to(os.path.relpath(target, link.parent))
        elif (path := inner(str(target))) is not None:
            copy.symlink_to(os.path.relpath(worktree / path, copy.parent))
        else:
            copy.symlink_to(target)

    pending = [(source, destination)]
    while pending:
        folder, copy = pending.pop()
        copy.mkdir(parents=True, exist_ok=True)
        for entry in os.scandir(folder):
            if entry.is_symlink():
                relink(Path(entry), copy / entry.name)
            elif entry.is_dir():
                pending.append((Path(entry), copy / entry.name))
            elif entry.is_file():
                shutil.copy2(entry, f"{copy}/{entry.name}")
