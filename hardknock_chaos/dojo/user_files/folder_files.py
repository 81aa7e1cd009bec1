"""Listing the files of the user's folders, less what git ignores. The folders may be of any size."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from hardknock_chaos.dojo.git import Git
from hardknock_chaos.dojo.snapshots.cache import open_store
from hardknock_chaos.dojo.snapshots.source import repository_around
from hardknock_chaos.dojo.user_files.fingerprints import TOOL_FOLDERS

_BATCH = 5000


def files_under(
    places: Sequence[Path], left_out: Collection[str], *, with_folders: bool = False
) -> Iterator[str]:
    """The files of these files and folders, lazily, and shallow ones first.

    A linked folder is entered, unless it holds the link. `with_folders` adds folders and links to them."""
    waiting, walked = list(places), set[str]()
    for place in waiting:
        if place.is_file():
            yield str(place)
        elif place.is_dir():
            for entry in _entries(place.resolve(), left_out, walked):
                if os.path.isfile(entry):  # noqa: PTH113 - unlike Path.is_file, it never raises
                    yield entry.path
                elif os.path.isdir(entry):  # noqa: PTH112
                    if with_folders:
                        yield entry.path
                    target = Path(entry).resolve()
                    if not Path(entry).is_relative_to(target):
                        waiting.append(target)


def _entries(top: Path, left_out: Collection[str], walked: set[str]) -> Iterator[os.DirEntry[str]]:
    ignores, folders = _Ignores(top), [str(top)]
    while folders:
        batch: list[os.DirEntry[str]] = []
        while folders and len(batch) < _BATCH:
            if (folder := folders.pop(0)) not in walked and folder not in left_out:
                walked.add(folder)
                batch += (entry for entry in _listed(folder) if entry.path not in left_out)
        for entry in ignores.not_ignored(batch):
            if entry.is_dir(follow_symlinks=False):
                folders.append(entry.path)
            yield entry


def _listed(folder: str) -> list[os.DirEntry[str]]:
    """A folder's entries, less caches, editors' files and, in a home directory, other programs' dotfiles."""
    is_home = folder == os.path.realpath(Path.home())
    with suppress(OSError), os.scandir(folder) as entries:
        return [
            entry
            for entry in entries
            if entry.name not in TOOL_FOLDERS
            and not entry.name.endswith((".pyc", ".swp", "~", ".DS_Store"))
            and not (is_home and entry.name.startswith(".") and not entry.name.startswith(".env"))
        ]
    return []


class _Ignores:
    def __init__(self, top: Path) -> None:
        self._top = top
        self._git: Git | None = None
        self._tracked: set[str] = set()
        """The files that are committed in spite of a rule, and their folders."""
        if repository := repository_around(top):
            self._git = repository.git
            paths = self._git.records("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
            self._tracked = {str(top / each) for path in paths for each in (Path(path), *Path(path).parents)}

    def not_ignored(self, entries: list[os.DirEntry[str]]) -> list[os.DirEntry[str]]:
        if self._git is None and any(entry.name == ".gitignore" for entry in entries):
            self._git = Git(open_store()).at(self._top)
        if self._git is None or not entries:
            return entries
        start = len(str(self._top).rstrip("/")) + 1
        ignored = self._git.ignored((entry.path[start:] for entry in entries), "--no-index")
        return [each for each in entries if each.path[start:] not in ignored or each.path in self._tracked]
