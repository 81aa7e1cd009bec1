"""The files in which checks find the agent's commits."""

import errno
import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict
from pathlib import Path

import trio

from hardknock_chaos.dojo.worktrees.commits import Commits

_POLL_SECONDS = 0.02


class CommitFiles:
    """HK_COMMITS and HK_UNCOMMITTED, written in a folder.

    If the repository is damaged, no content would be safe, since a check may look for what must be absent.
    HK_COMMITS is then a pipe, which shows whether a check opens it."""

    def __init__(self, commits: Commits, folder: Path) -> None:
        self._damage = commits.damage
        self._list, uncommitted = folder / "commits", folder / "uncommitted"
        self.variables = {"HK_COMMITS": str(self._list), "HK_UNCOMMITTED": str(uncommitted)}
        uncommitted.write_bytes("".join(f"{path}\n" for path in commits.uncommitted).encode())
        if commits.damage:
            os.mkfifo(self._list)
        else:
            text = json.dumps([asdict(each) for each in commits.made], ensure_ascii=False, indent=1)
            self._list.write_bytes(f"{text}\n".encode())

    @asynccontextmanager
    async def watched(self) -> AsyncIterator[list[str]]:
        """Wraps a check. The list gains a reason to reject if it asks for a damaged repository's commits."""
        objections: list[str] = []
        async with trio.open_nursery() as nursery:
            if self._damage:
                nursery.start_soon(self._release_readers, objections)
            yield objections
            nursery.cancel_scope.cancel()

    async def _release_readers(self, objections: list[str]) -> None:
        while True:
            try:
                os.close(os.open(self._list, os.O_WRONLY | os.O_NONBLOCK))
                objections.append(f"The agent damaged its repository: {self._damage}.")
            except OSError as error:
                if error.errno != errno.ENXIO:  # No reader is waiting.
                    raise
            await trio.sleep(_POLL_SECONDS)
