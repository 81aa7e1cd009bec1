"""Listing the user's files as they are now. No git command here writes anything."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from hardknock_chaos.dojo.files import is_content, is_folder, stamp_of
from hardknock_chaos.dojo.git import Git, GitError, execute, is_storable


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
        # To compare a file, status would run its filter: a program of the user's, which may write.
        keys = self.git.records("config", "-z", "--name-only", "--get-regexp", r"^filter\.", ok=(0, 1))
        git = replace(self.git, settings=tuple(f"{key}=" for key in keys))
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
    """The user's global ignore file, the only setting that is taken from their git configuration."""
    names = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
    environment = {name: os.environ[name] for name in names if name in os.environ}
    question = [f"--git-dir={top / '.git'}", "config", "-z", "--path", "--get", "core.excludesFile"]
    status, answer, _ = execute(question, environment)
    if status != 0:
        return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    return top / os.fsdecode(answer[:-1]) if answer[:-1] else Path(os.devnull)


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
            elif is_folder(stamp) and folder / path != folder and (nested := repository_at(folder / path)):
                self.include(folder / path, nested)

    def _wanted(self, path: str) -> bool:
        return not f"{path}/".startswith(self._left_out)


def _is_real_folder(path: Path) -> bool:
    return path.is_dir() and path.resolve() == path
