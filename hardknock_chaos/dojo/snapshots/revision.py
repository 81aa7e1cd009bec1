"""Exporting the files of one of the user's commits, with submodules and LFS content."""

import os
import re
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from hardknock_chaos.dojo.git import Git, is_storable
from hardknock_chaos.dojo.objects import EXECUTABLE, LINK, TreeEntry, list_tree
from hardknock_chaos.errors import UsageError

SUBMODULE = "160000"
_LFS_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize (\d+)\n"
)
_LFS_POINTER_BYTES = range(120, 1025)


def is_lfs_pointer(file: str) -> bool:
    with suppress(OSError):
        if os.lstat(file).st_size in _LFS_POINTER_BYTES and not Path(file).is_symlink():
            return _LFS_POINTER.fullmatch(Path(file).read_bytes()) is not None
    return False


@dataclass(frozen=True)
class Revision:
    """A commit in the repository that `git` reads, whose working files are (or would be) at `top`."""

    git: Git
    top: Path
    commit: str

    def export(self, folder: str, destination: Path) -> list[str]:
        """Write out `folder` ("" or "a/b/") as it is in the commit. Returns the paths written."""
        entries = self._entries(folder)
        blobs = {path: entry for path, entry in entries.items() if entry.mode != SUBMODULE}
        pointers = self._write(blobs, destination)
        with tempfile.TemporaryDirectory(dir=destination.parent if blobs else None) as scratch:
            git = self.git.with_index(Path(scratch, "index"))
            git.run("read-tree", "--no-sparse-checkout", "--no-recurse-submodules", self.commit)
            found = git.attributes((folder + path for path in blobs), "--cached")
            attributes = {(path.removeprefix(folder), name, value) for path, name, value in found}
            converted = {path for path, *attribute in attributes if _converts(*attribute)}
            _check_out(git, converted, folder, Path(scratch, "files"), destination)
        in_lfs = {path: each for path, each in pointers.items() if (path, "filter", "lfs") in attributes}
        self._fill_in_lfs(in_lfs, destination)
        paths = list(blobs)
        for path, entry in entries.items():
            if entry.mode == SUBMODULE:
                inner = self._submodule(folder + path, entry.oid).export("", destination / path)
                paths += [f"{path}/{each}" for each in inner]
        return paths

    def read(self, path: str) -> str:
        """A file's text, or empty if the commit lacks it."""
        return self.git.line("cat-file", "blob", f"{self.commit}:{path}", ok=(0, 128))

    def _entries(self, folder: str) -> dict[str, TreeEntry]:
        tree = f"{self.commit}:{folder}"
        if self.git.line("cat-file", "-t", tree, ok=(0, 128)) != "tree":
            raise UsageError(
                f"Commit {self.commit[:12]} has no folder '{folder}'.",
                "Choose a ref that has the workspace, or leave ref out to use the files as they are now.",
            )
        return {path: entry for path, entry in list_tree(self.git, tree).items() if is_storable(path)}

    def _write(self, blobs: dict[str, TreeEntry], destination: Path) -> dict[str, re.Match[bytes]]:
        """Write the files, and return those that look like LFS pointers."""
        pointers = {}
        with tempfile.TemporaryFile() as stream:
            wanted = "".join(f"{blob.oid}\n" for blob in blobs.values()).encode()
            self.git.run("cat-file", "--batch", stdin=wanted, into=stream, ok=(0, 128))
            stream.seek(0)
            for path, blob in blobs.items():
                header = stream.readline().split()
                if len(header) != 3:
                    raise UsageError(
                        f"The content of '{path}' at {self.commit[:12]} is not in {self.top}.",
                        "In a partial clone, check that commit out once to fetch it.",
                    )
                content = stream.read(int(header[2]))
                stream.read(1)
                _create(destination / path, blob.mode, content)
                if pointer := _LFS_POINTER.fullmatch(content):
                    pointers[path] = pointer
        return pointers

    def _fill_in_lfs(self, pointers: dict[str, re.Match[bytes]], destination: Path) -> None:
        if not pointers:
            return
        storage = self._common_directory() / (self.git.line("config", "lfs.storage", ok=(0, 1)) or "lfs")
        for path, pointer in pointers.items():
            oid = pointer[1].decode()
            stored = storage / "objects" / oid[:2] / oid[2:4] / oid
            if not stored.is_file() or stored.stat().st_size != int(pointer[2]):
                raise UsageError(
                    f"'{path}' is kept in Git LFS, and its content at {self.commit[:12]} is not here.",
                    f"Run `git lfs fetch origin {self.commit}` in {self.top}.",
                )
            shutil.copyfile(stored, destination / path)

    def _submodule(self, path: str, commit: str) -> "Revision":
        top = self.top / path
        for directory in (top / ".git", self._common_directory() / "modules" / path):
            # The submodule's core.worktree may name a folder that is gone, and no working file is read.
            git = replace(self.git, directory=directory, worktree=Path("/"))
            if git.line("cat-file", "-t", commit, ok=(0, 128)) == "commit":
                return Revision(git, top, commit)
        raise UsageError(
            f"Submodule '{path}' does not have commit {commit[:12]}, which the ref needs.",
            f"Run `git submodule update --init --recursive` in {self.top}, then `git fetch` in it.",
        )

    def _common_directory(self) -> Path:
        return Path(self.git.line("rev-parse", "--path-format=absolute", "--git-common-dir"))


def _converts(attribute: str, value: str) -> bool:
    """Whether a checkout of such a file differs from what is stored, on any machine."""
    if attribute == "working-tree-encoding":
        return value != "unset"
    return (attribute, value) in (("eol", "crlf"), ("ident", "set"))


def _check_out(git: Git, paths: set[str], folder: str, scratch: Path, destination: Path) -> None:
    """Replace the files with what git makes of them under the commit's own attributes."""
    if not paths:
        return
    scratch.mkdir()
    git = git.without_filters().with_settings("core.autocrlf=false", "core.eol=lf").at(scratch)
    git.check_out(folder + path for path in paths)
    for path in paths:
        if not (destination / path).is_symlink():
            shutil.copyfile(scratch / folder / path, destination / path)


def _create(path: Path, mode: str, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if mode == LINK:
        path.symlink_to(os.fsdecode(content))
    else:
        path.write_bytes(content)
        path.chmod(0o755 if mode == EXECUTABLE else 0o644)
