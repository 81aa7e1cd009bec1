"""A trial's access to its worktree."""

import os
import secrets
from collections.abc import Sequence
from pathlib import Path

from hardknock_chaos.dojo import files
from hardknock_chaos.dojo.worktrees.commits import Commits
from hardknock_chaos.dojo.worktrees.originals import Originals
from hardknock_chaos.dojo.worktrees.patch import Patch
from hardknock_chaos.dojo.worktrees.worktree import Worktree
from hardknock_chaos.errors import HarnessError


class Slot:
    """A worktree on loan to one trial, with the temporary folders that the trial has asked for."""

    can_show_in_memory = hasattr(os, "memfd_create")

    def __init__(self, worktree: Worktree, folders: Path) -> None:
        self.worktree = worktree.path
        self.git_paths = worktree.repository.outside_paths
        """What git needs outside the worktree. The last is shared between slots, and git only reads it."""
        self.redirection = worktree.redirection
        self.starts_with = worktree.starts_with
        self._files = worktree
        self._folders_root = folders
        self._folders: list[Path] = []
        self._in_memory: list[int] = []
        self._patch: Patch | None = None

    def new_folder(self) -> Path:
        """An empty private folder outside the worktree, which lasts as long as the loan."""
        folder = self._folders_root / secrets.token_hex(5)
        try:
            folder.mkdir(mode=0o700, parents=True)
        except OSError as error:
            raise HarnessError(
                f"Could not make {folder}: {error}.", "Check the disk's free space."
            ) from error
        self._folders.append(folder)
        return folder

    def show(self, path: str, content: bytes) -> None:
        """Give the agent this content at a path of the worktree, in place of any file there.

        It is in the patch only if the agent changes it, and the checks do not get it."""
        self._files.show(path, content)

    def show_link(self, path: str, target: Path) -> None:
        """As `show`, through a link to a file outside the worktree."""
        self._files.show(path, target)

    def show_in_memory(self, path: str, content: bytes) -> None:
        """As `show`, through a link to this process's memory, which no sandbox can follow."""
        self._in_memory.append(descriptor := os.memfd_create("shown"))
        (link := Path(f"/proc/{os.getpid()}/fd/{descriptor}")).write_bytes(content)
        self._files.show(path, link)

    async def take_patch(self) -> Patch:
        """What the agent changed. Call it once the agent's last process is dead."""
        self._patch = await files.in_thread("read the agent's changes", self._files.read_patch)
        return self._patch

    async def take_commits(self, patch: Patch) -> Commits:
        """What the agent committed of the patch that was taken last. Its repository does not survive this."""
        return await files.in_thread("read the agent's commits", lambda: self._files.read_commits(patch))

    async def prepare_checks(self, own_places: Sequence[Path] = ()) -> list[str]:
        """Leave exactly the base and the patch in the worktree, with the hidden paths over them.

        Returns the agent's links that lead to a hidden path or out of the worktree. `own_places` are the
        project's folders, which never count as the system's."""
        if (patch := self._patch) is None:
            raise RuntimeError("call take_patch() before prepare_checks()")
        return await files.in_thread(
            "prepare the checks", lambda: self._files.arrange_for_checks(patch, own_places)
        )

    @property
    def changed_paths(self) -> frozenset[str]:
        """The paths of the patch that was taken, as the file system spells them."""
        return self._patch.written | self._patch.deleted if self._patch else frozenset()

    def originals(self) -> Originals:
        """The worktree's unchanged files. The first call for a worktree blocks."""
        return self._files.originals

    async def copy_to(self, destination: Path) -> None:
        """Copy the worktree's files, without its .git, to look at after the run."""
        await files.in_thread(f"copy the worktree to {destination}", lambda: self._files.copy_to(destination))

    def release(self) -> None:
        """End the loan. Only the pool calls this, and it blocks."""
        while self._in_memory:
            os.close(self._in_memory.pop())
        for folder in self._folders:
            files.remove(folder)
        self._files.remove_hidden_files()
