"""The pool of worktrees. Resetting a worktree for the next trial is far cheaper than making another."""

import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import trio

from hardknock_chaos.common.patterns import PathSet
from hardknock_chaos.dojo.files import in_thread
from hardknock_chaos.dojo.redirection.redirection import Checkout, Redirection
from hardknock_chaos.dojo.snapshots.cache import cache_root
from hardknock_chaos.dojo.snapshots.snapshot import Snapshot
from hardknock_chaos.dojo.worktrees.base import Base, Bases
from hardknock_chaos.dojo.worktrees.run_folder import RunFolder
from hardknock_chaos.dojo.worktrees.slot import Slot
from hardknock_chaos.dojo.worktrees.worktree import PathRules, Worktree
from hardknock_chaos.errors import HarnessError

Setup = Callable[[Path, Redirection | None], Awaitable[None]]

# Bounds the disk that a campaign of many layouts takes. It is applied only when the pool has to grow.
_MAX_IDLE = 32


@dataclass(frozen=True)
class Layout:
    """What a trial's worktree hides, captures and starts with."""

    hidden: tuple[str, ...] = ()
    """Files, folders or globs that are in neither the agent's worktree nor its git objects."""
    outputs: tuple[str, ...] = ()
    """Ignored paths that are part of the agent's work, and so of its patch."""
    patch: bytes | None = None
    """A candidate fix, applied to the base before the agent starts."""


class Dojo:
    """A run's pool of worktrees. Get one from `open_dojo`.

    A worktree only ever serves one layout: what `setup` builds from one task's files may be hidden from the
    next task."""

    def __init__(
        self,
        root: Path,
        bases: Bases,
        keep: PathSet,
        setup: Setup | None,
        own_repository: bool,
        checkout: Checkout | None,
    ) -> None:
        self.root = root
        self.checkout = checkout
        self._bases = bases
        self._keep = keep
        self._setup = setup
        self._own_repository = own_repository
        self._idle: list[tuple[Layout, Worktree]] = []

    async def hidden_files(self, layout: Layout) -> frozenset[str]:
        """The files that the layout withholds. A bad pattern or patch is refused here as in `slot`."""
        return (await self._base(layout)).hidden

    async def patched_files(self, layout: Layout) -> frozenset[str]:
        return (await self._base(layout)).patched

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
                self._idle.append((layout, worktree))

    async def _base(self, layout: Layout) -> Base:
        return await in_thread("prepare the base", lambda: self._bases.derive(layout.hidden, layout.patch))

    async def _reuse(self, layout: Layout) -> Worktree | None:
        for position, (served, worktree) in enumerate(self._idle):
            if served == layout:
                del self._idle[position]
                try:
                    await in_thread("reset a worktree", worktree.reset)
                except HarnessError:
                    await _discard(worktree)
                    return None
                return worktree
        return None

    async def _create(self, layout: Layout) -> Worktree:
        if len(self._idle) >= _MAX_IDLE:
            await _discard(self._idle.pop(0)[1])
        base = await self._base(layout)
        rules = PathRules(PathSet(layout.hidden), PathSet(layout.outputs), self._keep)
        name = secrets.token_hex(4)
        path, private = self.root / name / "workspace", self.root / "private" / name
        worktree = await in_thread(
            "make a worktree",
            lambda: Worktree(
                self._bases, base, rules, path=path, private=private, own_repository=self._own_repository
            ),
        )
        if checkout := self.checkout:
            await in_thread("prepare a worktree's Python", lambda: worktree.redirect_from(checkout))
        if self._setup:
            try:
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
    folder = await in_thread("make the run's folder", lambda: RunFolder(cache_root() / "dojo"))
    try:
        bases = await in_thread("make the run's repository", lambda: Bases(folder.path, snapshot))
        yield Dojo(folder.path, bases, kept, setup, own_repository, checkout)
    finally:
        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(folder.close)
