"""Tells what a drift changed from what the agent did, among the files that `forbid` rules guard."""

import os
import signal
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import trio

from hardknock_chaos.dojo import files
from hardknock_chaos.dojo.user_files.fingerprints import TOOL_FOLDERS
from hardknock_chaos.dojo.worktrees.worktree import content_of
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.history import Changed
from hardknock_chaos.processes.client import Process
from hardknock_chaos.processes.sandbox.bubblewrap import SandboxedProcess
from hardknock_chaos.verdicts.forbidden import Rulebook


class DriftWatch:
    """Hashes the guarded files around each drift, to learn who changed which."""

    def __init__(self, worktree: Path, rules: Rulebook) -> None:
        self._worktree = worktree
        self._rules = rules
        self._seen: dict[str, tuple[int, bytes]] = {}
        self._by_agent: set[str] = set()
        self._by_drift: set[str] = set()
        self._one_at_a_time = trio.Lock()

    async def begin(self) -> None:
        """Take the first hashes. Call it before the agent starts."""
        await self._changes()

    @asynccontextmanager
    async def drifting(self, agent: Process | SandboxedProcess | None) -> AsyncIterator[None]:
        """Wraps a drift. The agent is paused, so that none of its writes can pass for the drift's."""
        async with self._one_at_a_time:
            try:
                if agent:
                    await agent.signal(signal.SIGSTOP)
                self._by_agent |= await self._changes()
                yield
                self._by_drift |= await self._changes()
            finally:
                if agent:
                    with trio.move_on_after(5, shield=True):
                        await agent.signal(signal.SIGCONT)

    async def attribute_changes(self, recorder: Recorder) -> None:
        """Mark in the history the changes that are the drift's alone. Call it once the patch is recorded.

        It adds the agent's changes that no patch shows, because the agent and the drift undid each other."""
        self._by_agent |= await self._changes()
        unlisted = self._by_agent & self._by_drift
        for event in recorder.history.of(Changed):
            event.drifted = sorted((self._by_drift - self._by_agent).intersection(event.paths)) or None
            unlisted -= set(event.paths)
        if unlisted:
            recorder.add(Changed(paths=sorted(unlisted), undone=True))

    async def _changes(self) -> set[str]:
        before, self._seen = self._seen, await files.in_thread("read the guarded files", self._read)
        return {path for path, _ in before.items() ^ self._seen.items()}

    def _read(self) -> dict[str, tuple[int, bytes]]:
        seen = {}
        for path in self._rules.guarded(list(self._files()), by_name=True):
            file = self._worktree / path
            with suppress(OSError):
                seen[path] = (
                    file.lstat().st_mode,
                    content_of(file) if file.is_symlink() or file.is_file() else b"",
                )
        return seen

    def _files(self) -> Iterable[str]:
        for folder, inner, names in os.walk(self._worktree):
            inner[:] = [name for name in inner if name not in TOOL_FOLDERS]
            links = [name for name in inner if Path(folder, name).is_symlink()]
            here = Path(folder).relative_to(self._worktree)
            yield from (str(here / name) for name in (*names, *links))
