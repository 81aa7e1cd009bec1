"""Exporting the files of one of the user's commits, with submodules and LFS content."""

import os
import re
import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from hardknock_chaos.dojo.git import Git, is_storable, nul_separated
from hardknock_chaos.dojo.objects import EXECUTABLE, LINK, TreeEntry, list_tree
from hardknock_chaos.errors import UsageError

_SUBMODULE = "160000"
_LFS_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize (\d+)\n"
)


@dataclass(frozen=True)
class Revision:
    """A commit in the repository that `git` reads, whose working files are (or would be) at `top`."""

    git: Git
    top: Path
    commit: str

    def export(self, folder: str, destination: Path) -> list[str]:
        """Write out `folder` ("" or "a/b/") as it is in the commit. Returns the paths written."""
        entries = self._entries(folder)
        blobs = {path: entry for path, entry in entries.items() if entry.mode != _SUBMODULE}
        self._fill_in_lfs(self._write(blobs, destination), folder, destination)
        paths = list(blobs)
        for path, entry in entries.items():
            if entry.mode == _SUBMODULE:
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

    def _fill_in_lfs(self, pointers: dict[str, re.Match[bytes]], folder: str, destination: Path) -> None:
        if not pointers:
            return
        with tempfile.TemporaryDirectory() as scratch:
            git = self.git.with_index(Path(scratch, "index"))
            git.run("read-tree", "--no-sparse-checkout", "--no-recurse-submodules", self.commit)
            asked = nul_separated(folder + path for path in pointers)
            filters = git.records("check-attr", "--cached", "-z", "--stdin", "filter", stdin=asked)[2::3]
        storage = self._common_directory() / (self.git.line("config", "lfs.storage", ok=(0, 1)) or "lfs")
        for (path, pointer), name in zip(pointers.items(), filters, strict=True):
            if name != "lfs":
                continue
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


def _create(path: Path, mode: str, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if mode == LINK:
        path.symlink_to(os.fsdecode(content))
    else:
        path.write_bytes(content)
        path.chmod(0o755 if mode == EXECUTABLE else 0o644)
