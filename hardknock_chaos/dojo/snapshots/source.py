"""Listing the user's files as they are now. No git command here writes anything."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from hardknock_chaos.common.units import a_few_of
from hardknock_chaos.dojo.files import is_content, is_folder, stamp_of
from hardknock_chaos.dojo.git import Git, GitError, execute, is_storable
from hardknock_chaos.dojo.snapshots.revision import SUBMODULE, is_lfs_pointer
from hardknock_chaos.errors import UsageError


@dataclass(frozen=True)
class Repository:
    """One of the user's repositories, seen from `folder`, which is `top` or lies below it."""

    git: Git
    top: Path
    folder: Path

    @property
    def prefix(self) -> str:
        return "".join(f"{part}/" for part in self.folder.relative_to(self.top).parts)

    def resolve(self, ref: str) -> str | None:
        arguments = ("rev-parse", "--quiet", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        return self.git.line(*arguments, ok=(0, 1, 128)) or None

    def ignores_folder(self) -> bool:
        inner = self.prefix.removesuffix("/")
        return bool(inner and replace(self.git, cwd=self.top).ignored([inner]))

    def changes(self) -> list[str]:
        """The folder's paths that differ from HEAD, relative to `top`."""
        # Without it, the line ends that the user's git wrote would count as changes.
        line_ends = _personal_setting(self.top, "core.autocrlf", "bool-or-str")
        git = self.git.without_filters().with_settings(f"core.autocrlf={line_ends or 'false'}")
        options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty")
        return [record[3:] for record in git.records("status", *options, "--", ".")]


def repository_at(top: Path, folder: Path | None = None) -> Repository | None:
    if not os.path.lexists(top / ".git"):
        return None
    git = Git(top / ".git", top, cwd=folder)
    try:
        git.run("rev-parse", "--git-dir")
    except GitError as error:
        if "not a git repository" in error.complaint or "invalid gitfile" in error.complaint:
            return None
        raise
    return Repository(replace(git, excludes=_personal_ignore_file(top)), top, folder or top)


def repository_around(folder: Path) -> Repository | None:
    """The repository that holds the folder. None too if git ignores the folder, as it does a .venv."""
    for top in (folder, *folder.parents):
        if repository := repository_at(top, folder):
            return None if repository.ignores_folder() else repository
    return None


def _personal_ignore_file(top: Path) -> Path:
    if (named := _personal_setting(top, "core.excludesFile", "path")) is None:
        return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    return top / named if named else Path(os.devnull)


def _personal_setting(top: Path, key: str, kind: str) -> str | None:
    """A setting as the user's own git sees it, with their global configuration."""
    names = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
    environment = {name: os.environ[name] for name in names if name in os.environ}
    question = [f"--git-dir={top / '.git'}", "config", "-z", f"--type={kind}", "--get", key]
    status, answer, _ = execute(question, environment)
    return None if status else os.fsdecode(answer[:-1])


class WorkspaceFiles:
    """The files of a workspace that belong in its snapshot, through submodules and nested repositories."""

    def __init__(self, root: Path, leave_out: list[Path], blank: Git) -> None:
        self.paths: list[str] = []
        self.dirty = False
        self._root = root
        self._left_out = tuple(f"{path}/" for path in leave_out)
        self._blank = blank

    def include(self, folder: Path, repository: Repository | None) -> None:
        if repository:
            git = repository.git
            self.dirty |= any(self._wanted(f"{repository.top}/{path}") for path in repository.changes())
        else:
            git = replace(self._blank, worktree=folder, excludes=_personal_ignore_file(folder))
        listed = set(git.records("ls-files", "-z", "--cached", "--others", "--exclude-standard"))
        prefix = "" if folder == self._root else f"{folder.relative_to(self._root)}/"
        parents = {path.rpartition("/")[0] for path in listed}
        # The index may still name files in a folder that has since become a link or a file.
        real = {parent for parent in parents if _is_real_folder(folder / parent)}
        files = []
        for path in listed:
            absolute = f"{folder}/{path}"
            if path.rpartition("/")[0] not in real or not is_storable(path) or not self._wanted(absolute):
                continue
            try:
                stamp = stamp_of(os.lstat(absolute))
            except FileNotFoundError:
                continue
            if is_content(stamp):
                self.paths.append(prefix + path)
                files.append(path)
            elif is_folder(stamp) and folder / path != folder:
                if nested := repository_at(folder / path):
                    self.include(folder / path, nested)
                elif repository:
                    _refuse_if_an_empty_submodule(repository, path)
        if repository:
            _refuse_lfs_pointers(repository, files)

    def _wanted(self, path: str) -> bool:
        return not f"{path}/".startswith(self._left_out)


def _refuse_if_an_empty_submodule(repository: Repository, path: str) -> None:
    """An agent that lacks its files would fail, and be blamed for it."""
    entry = repository.git.line("ls-files", "--stage", "--", f":(literal){path}")
    if entry.startswith(SUBMODULE) and not any((repository.folder / path).iterdir()):
        raise UsageError(
            f"The submodule {repository.folder / path} is not checked out.",
            f"Run `git submodule update --init --recursive` in {repository.top}, or give actions/checkout "
            "`submodules: recursive`. If no trial needs it, remove its empty folder.",
        )


def _refuse_lfs_pointers(repository: Repository, files: list[str]) -> None:
    pointers = [path for path in files if is_lfs_pointer(f"{repository.folder}/{path}")]
    attributes = repository.git.attributes(pointers) if pointers else set()
    if missing := sorted(path for path in pointers if (path, "filter", "lfs") in attributes):
        raise UsageError(
            f"{repository.folder} has Git LFS pointers in place of the content of {a_few_of(missing)}.",
            f"Run `git lfs install && git lfs pull` in {repository.top}, or give actions/checkout "
            "`lfs: true`. If no trial needs such a file, delete it.",
        )


def _is_real_folder(path: Path) -> bool:
    return path.is_dir() and path.resolve() == path
