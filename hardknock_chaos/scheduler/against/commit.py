"""The commit that `--against` names. Every function blocks, and none writes to the user's repository."""

import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from hardknock_chaos.dojo.git import Git
from hardknock_chaos.dojo.objects import list_tree
from hardknock_chaos.dojo.redirection.tool_folders import copy_tool_folder
from hardknock_chaos.dojo.snapshots.checkout import inner_path
from hardknock_chaos.dojo.snapshots.revision import SUBMODULE, Revision
from hardknock_chaos.dojo.snapshots.source import Repository, repository_at
from hardknock_chaos.errors import UsageError


@dataclass(frozen=True)
class RefCommit:
    """A commit of the user's, with the repository seen from its top."""

    repository: Repository
    id: str

    @classmethod
    def named(cls, ref: str, repository: Repository) -> "RefCommit":
        repository = repository_at(top := repository.top) or repository
        if id := repository.resolve(ref):
            return cls(repository, id)
        fix = "Name a branch, tag or commit that you have, such as HEAD or origin/main."
        if repository.resolve("HEAD") is None:
            fix = "It has no commit yet. Commit the agent as it was, and then make your change."
        elif repository.git.line("rev-parse", "--is-shallow-repository") == "true":
            fix = (
                "This is a shallow clone, which may lack it. Run `git fetch --unshallow`, or give "
                "actions/checkout `fetch-depth: 0`."
            )
        raise UsageError(f"--against: '{ref}' is not a commit in {top}", fix)

    @property
    def top(self) -> Path:
        return self.repository.top

    @cached_property
    def time(self) -> int:
        return int(self.repository.git.line("log", "-1", "--no-show-signature", "--format=%ct", self.id))

    @cached_property
    def paths(self) -> set[Path]:
        names = self.repository.git.records("ls-tree", "-rz", "--name-only", self.id)
        return {self.top / name for name in names}

    @cached_property
    def changed(self) -> set[Path]:
        """The files that differ now, with the deleted and the untracked ones, and without the ignored."""
        listing = ("diff-tree", "-r", "-z", "--name-only", self.id, "HEAD", "--")
        committed, uncommitted = (
            {self.top / name for name in names}
            for names in (self.repository.git.records(*listing), self.repository.changes())
        )
        undone = {
            path
            for path in committed & uncommitted
            if self.content(path) == (path.read_bytes() if path.is_file() else None)
        }
        return ((committed | uncommitted) - undone) | set(filter(_has_edits, self._submodules))

    @property
    def _submodules(self) -> list[Path]:
        entries = list_tree(self.repository.git, self.id)
        return [self.top / name for name, entry in entries.items() if entry.mode == SUBMODULE]

    @cached_property
    def untracked(self) -> set[Path]:
        """The files that neither this commit nor the index has, without the ignored."""
        names = self.repository.git.records("ls-files", "-z", "--others", "--exclude-standard")
        return {self.top / name for name in names} - self.paths

    def tracks_a_change_to(self, path: Path) -> bool:
        """Whether git knows that this file, or the submodule around it, is another now."""
        return any(each in self.changed and each not in self.untracked for each in (path, *path.parents))

    @cached_property
    def ignored(self) -> list[Path]:
        listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        return [self.top / name for name in self.repository.git.records(*listing)]

    def files_with(self, text: str) -> set[Path]:
        found = self.repository.git.records("grep", "-IlzF", "-e", text, self.id, "--", ok=(0, 1))
        return {self.top / each.removeprefix(f"{self.id}:") for each in found}

    def content(self, path: Path) -> bytes | None:
        if path not in self.paths:
            return None
        name = f"{self.id}:{path.relative_to(self.top)}"
        return self.repository.git.run("cat-file", "blob", name, ok=(0, 128))

    def diff(self, paths: Iterable[Path], scratch: Path) -> bytes:
        """The patch from this commit to the present state of these files. `scratch` is a new folder."""
        git = self.repository.git
        entries = list_tree(git, self.id)
        for side in "ab":
            (scratch / side).mkdir(parents=True)
        for path in (each for each in paths if each.is_relative_to(self.top)):
            name = str(path.relative_to(self.top))
            old, new = scratch / "a" / name, scratch / "b" / name
            if path.is_file() or path.is_symlink():
                new.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, new, follow_symlinks=False)
            mode = entries[name].mode if name in entries else None
            if mode in ("100644", "100755", "120000"):
                old.parent.mkdir(parents=True, exist_ok=True)
                content = self.content(path) or b""
                if mode == "120000":
                    old.symlink_to(os.fsdecode(content))
                else:
                    old.write_bytes(content)
                    old.chmod(int(mode[3:], 8))
        options = ("--no-index", "--no-prefix", "--binary", "--no-renames", "--no-ext-diff", "--no-textconv")
        return Git(scratch / "none", cwd=scratch).run("diff", *options, "--no-color", "a", "b", ok=(0, 1))

    def export(self, folder: Path) -> None:
        """Write its files to a new folder, with links to the ignored ones, such as a virtual environment."""
        folder.mkdir()
        Revision(replace(self.repository.git, cwd=None), self.top, self.id).export("", folder)
        self._link_the_ignored(folder)

    def export_the_present(self, folder: Path, undone_by: Path | None = None) -> None:
        """Write the present files to a new folder, as `export` writes the commit's.

        Given such an export as `undone_by`, the changes that git tracks are taken from that."""
        folder.mkdir()
        indexed = (self.top / name for name in self.repository.git.records("ls-files", "-z"))
        paths = {each for each in (*indexed, *self.untracked, *self.changed) if each.suffix != ".pyc"}
        undone = set(filter(self.tracks_a_change_to, paths)) if undone_by else set()
        for root, own in ((undone_by or self.top, undone), (self.top, paths - undone)):
            for path in own:
                _copy(root, path.relative_to(self.top), folder, is_a_repository=(path / ".git").exists())
        self._link_the_ignored(folder)

    def _link_the_ignored(self, folder: Path) -> None:
        for path in self.ignored:
            copy = folder / (name := str(path.relative_to(self.top)))
            # Bytecode would be that of the present files.
            if os.path.lexists(copy) or path.name == "__pycache__" or path.suffix == ".pyc":
                continue
            if not copy.parent.is_dir() or not copy.parent.resolve().is_relative_to(folder):
                continue
            if path.name == "node_modules" and path.is_dir():  # It may have links to the project's packages.
                copy_tool_folder(path, folder, name, lambda each: inner_path(Path(each), self.top))
            else:
                copy.symlink_to(path)


def _has_edits(submodule: Path) -> bool:
    """Whether a file that it tracks has an uncommitted change."""
    if (inner := repository_at(submodule)) is None:
        return False
    return bool(
        set(inner.changes()) - set(inner.git.records("ls-files", "-z", "--others", "--exclude-standard"))
    )


def _copy(root: Path, name: Path, folder: Path, *, is_a_repository: bool) -> None:
    """Copy a file, a link or a repository, unless a file or a link stands where one of its folders was."""
    source, copy = root / name, folder / name
    above = (top / each for top in (root, folder) for each in name.parents[:-1])
    if os.path.lexists(copy) or any(each.is_symlink() or each.is_file() for each in above):
        return
    if source.is_symlink() or source.is_file():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, copy, follow_symlinks=False)
    elif source.is_dir() and is_a_repository:
        shutil.copytree(source, copy, symlinks=True, ignore=shutil.ignore_patterns(".git", "*.pyc"))
