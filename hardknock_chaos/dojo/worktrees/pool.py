"""The pool of worktrees. Resetting a worktree for the next trial is far cheaper than making another."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import trio

from hardknock_chaos.common.patterns import PathSet
from hardknock_chaos.dojo.files import in_thread
from hardknock_chaos.dojo.redirection.redirection import Checkout, Redirection
from hardknock_chaos.dojo.snapshots.cache import RunFolder
from hardknock_chaos.dojo.snapshots.snapshot import Snapshot
from hardknock_chaos.dojo.worktrees.base import Base, Bases
from hardknock_chaos.dojo.worktrees.slot import Slot
from hardknock_chaos.dojo.worktrees.worktree import Layout, Worktree
from hardknock_chaos.errors import HarnessError

Setup = Callable[[Path, Redirection | None], Awaitable[None]]

# Bounds the disk that a campaign of many layouts takes. It is applied only when the pool has to grow.
_MAX_IDLE = 32


@dataclass(eq=False)
class Dojo:
    """A run's pool of worktrees. Get one from `open_dojo`.

    A worktree only ever serves one layout: what `setup` builds from one task's files may be hidden from the
    next task."""

    root: Path
    checkout: Checkout | None
    _bases: Bases
    _keep: PathSet
    _setup: Setup | None
    _own_repository: bool
    _idle: list[Worktree] = field(default_factory=list)

    async def base(self, layout: Layout) -> Base:
        """What the layout's worktrees start from. A bad pattern or patch is refused here as in `slot`."""
        return await in_thread("prepare the base", lambda: self._bases.derive(layout.hidden, layout.patch))

    @asynccontextmanager
    async def slot(self, layout: Layout) -> AsyncIterator[Slot]:
        """Lend a pristine worktree. The pool grows on demand, so the caller bounds concurrency."""
        worktree = await self._reuse(layout) or await self._create(layout)
        slot = Slot(worktree, self.root / "tmp")
        try:
            yield slot
        finally:
            # A worktree that cannot be tidied is not lent again, and goes with the run's folder.
            with trio.CancelScope(shield=True), suppress(HarnessError):
                await in_thread("tidy a worktree", slot.release)
                self._idle.append(worktree)

    async def _reuse(self, layout: Layout) -> Worktree | None:
        if worktree := next((each for each in self._idle if each.layout == layout), None):
            self._idle.remove(worktree)
            with suppress(HarnessError):
                await in_thread("reset a worktree", worktree.reset)
                return worktree
            await _discard(worktree)
        return None

    async def _create(self, layout: Layout) -> Worktree:
        if len(self._idle) >= _MAX_IDLE:
            await _discard(self._idle.pop(0))
        worktree = await in_thread(
            "make a worktree",
            lambda: Worktree(self._bases, layout, self._keep, self.root, own_repository=self._own_repository),
        )
        if checkout := self.checkout:
            await in_thread("prepare a worktree's tools", lambda: worktree.redirect_from(checkout))
        if self._setup or (checkout and checkout.tools):
            try:
                if self._setup:
                    await self._setup(worktree.path, worktree.redirection)
                await in_thread("record what setup made", worktree.adopt_setup)
            except BaseException:
                await _discard(worktree)
                raise
        return worktree


async def _discard(worktree: Worktree) -> None:
    with trio.CancelScope(shield=True), suppress(HarnessError):
        await in_thread("remove a worktree", worktree.discard)


@asynccontextmanager
async def open_dojo(
    snapshot: Snapshot,
    *,
    keep: Sequence[str] = (),
    setup: Setup | None = None,
    own_repository: bool = False,
    checkout: Checkout | None = None,
) -> AsyncIterator[Dojo]:
    """Open a pool. `setup` prepares each new worktree, and every trial starts with all that it leaves.

    Changes under `keep` are never in a patch, and are undone for the checks. With `own_repository`, .git is a
    folder in the worktree and not a linked worktree's pointer."""
    kept = PathSet(keep)
    folder = await in_thread("make the run's folder", RunFolder)
    try:
        bases = await in_thread("make the run's repository", lambda: Bases(folder.path, snapshot))
        yield Dojo(folder.path, checkout, bases, kept, setup, own_repository)
    finally:
        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(folder.close)
