"""The git repository that an agent sees: one commit, an identity, no remote."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from hardknock_chaos.dojo.files import remove, scan
from hardknock_chaos.dojo.git import borrow, create_bare

NAME, EMAIL = "Developer", "developer@example.invalid"
BRANCH = "main"

# No background maintenance: it would be a process that the agent did not ask for.
_CONFIG = f"""\
[core]
\trepositoryformatversion = 0
\tbare = {{bare}}
\tautocrlf = false
\tlogAllRefUpdates = true
[user]
\tname = {NAME}
\temail = {EMAIL}
[commit]
\tgpgSign = false
[gc]
\tauto = 0
[maintenance]
\tauto = false
"""


@dataclass(frozen=True)
class VisibleCommit:
    """A commit of the visible files, and an object folder that holds nothing else."""

    commit: str
    objects: Path


@dataclass(frozen=True)
class AgentRepository:
    """One worktree's repository: a .git folder if `own_repository`, or else a bare one beside it."""

    worktree: Path
    own_repository: bool
    export: VisibleCommit
    ignore_rules: str

    @property
    def outside_paths(self) -> tuple[Path, ...]:
        return (self.export.objects,) if self.own_repository else (self.directory, self.export.objects)

    @property
    def directory(self) -> Path:
        return self.worktree / ".git" if self.own_repository else self.worktree.with_name("repository.git")

    @property
    def head(self) -> Path:
        return (self.directory if self.own_repository else self._linked) / "HEAD"

    def is_in_place(self) -> bool:
        """Whether the worktree's .git still leads to this repository, and through no link."""
        entry = self.worktree / ".git"
        if any(os.path.realpath(each) != str(each) for each in (entry, self.directory)):
            return False
        if not os.access(self.directory, os.R_OK | os.W_OK | os.X_OK) or not self.directory.is_dir():
            return False
        if self.own_repository:
            return True
        is_alike = entry.is_file() and entry.stat().st_size == len(self._pointer)
        return is_alike and os.access(entry, os.R_OK) and entry.read_bytes() == self._pointer

    def write(self, index: Path) -> list[Path]:
        """Write the repository afresh, and return every file and folder of it, parents first."""
        directory = self.directory
        remove(self.worktree / ".git")
        remove(directory)
        create_bare(directory)
        borrow(directory / "objects", self.export.objects)
        (directory / "hooks").mkdir()
        (directory / "config").write_text(_CONFIG.format(bare=str(not self.own_repository).lower()))
        (directory / "refs/heads" / BRANCH).write_text(f"{self.export.commit}\n")
        (directory / "info/exclude").write_bytes(os.fsencode(self.ignore_rules))
        if not self.own_repository:
            self._link()
        self.copy_index(index)
        return [directory, self.worktree / ".git", *(directory / path for path in scan(directory))]

    def copy_index(self, index: Path) -> Path:
        # With a later time on the copy, git would miss an edit made in the same second as the checkout.
        return Path(shutil.copy2(index, self.head.with_name("index")))

    @property
    def _linked(self) -> Path:
        return self.directory / "worktrees" / self.worktree.name

    @property
    def _pointer(self) -> bytes:
        return os.fsencode(f"gitdir: {self._linked}\n")

    def _link(self) -> None:
        """Write what `git worktree add` would."""
        linked = self._linked
        linked.mkdir(parents=True)
        (linked / "HEAD").write_text(f"ref: refs/heads/{BRANCH}\n")
        (linked / "commondir").write_text("../..\n")
        (linked / "gitdir").write_bytes(os.fsencode(f"{self.worktree}/.git\n"))
        (self.worktree / ".git").write_bytes(self._pointer)
