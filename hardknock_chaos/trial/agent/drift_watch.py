"""Tells what a drift changed from what the agent did, and whether the drift's change survived."""

import os
import signal
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import trio

from hardknock_chaos.common.units import a_few_of
from hardknock_chaos.dojo import files
from hardknock_chaos.dojo.user_files.fingerprints import TOOL_FOLDERS
from hardknock_chaos.dojo.worktrees.slot import Slot
from hardknock_chaos.dojo.worktrees.worktree import content_of
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.history import Changed, Noted
from hardknock_chaos.processes.client import Process
from hardknock_chaos.processes.sandbox.bubblewrap import SandboxedProcess
from hardknock_chaos.trial.spec import TrialSpec
from hardknock_chaos.verdicts.forbidden import Rulebook
from hardknock_chaos.verdicts.lost_updates import loses_update

_MOST_BYTES_COMPARED = 2**24


class _Stamp(NamedTuple):
    """What changes when a file is written. Only a file that a `change` rule guards is hashed."""

    status: tuple[int, ...]
    mode: int
    guarded: tuple[int, bytes] | None


class _Update(NamedTuple):
    """One drift's change to one file."""

    before: bytes | None
    after: bytes | None
    stamp: _Stamp | None
    old_mode: int | None


class DriftWatch:
    """Looks at the worktree around each drift, to learn who changed which file."""

    def __init__(self, slot: Slot, rules: Rulebook, spec: TrialSpec) -> None:
        self._slot = slot
        self._rules = rules
        self._spec = spec
        self._at_first: dict[str, _Stamp] = {}
        self._seen: dict[str, _Stamp] = {}
        self._by_agent: set[str] = set()
        self._by_drift: set[str] = set()
        self._updates: dict[str, _Update] = {}
        self._undone: set[str] = set()
        self._one_at_a_time = trio.Lock()

    async def begin(self) -> None:
        """Take the first look. Call it before the agent starts."""
        await self._look()
        self._at_first = self._seen

    @asynccontextmanager
    async def drifting(
        self, agent: Process | SandboxedProcess | None, *, may_undo: bool
    ) -> AsyncIterator[None]:
        """Wraps a drift. A `change` rule pauses the agent, so that no write passes for the drift's."""
        paused = agent if any(rule.change for rule in self._rules.rules) else None
        async with self._one_at_a_time:
            try:
                if paused:
                    await paused.signal(signal.SIGSTOP)
                self._by_agent |= await self._look()
                stamps, edited = self._seen, await files.in_thread("read the changed files", self._edited)
                yield
                self._by_drift |= await self._look()
                await files.in_thread("read the drift's files", lambda: self._keep(stamps, edited, may_undo))
            finally:
                if paused:
                    with trio.move_on_after(5, shield=True):
                        await paused.signal(signal.SIGCONT)

    async def attribute_changes(self, recorder: Recorder) -> None:
        """Mark in the history the changes that are the drift's alone. Call it once the patch is recorded.

        It adds the agent's changes that no patch shows, because the agent and the drift undid each other."""
        self._by_agent |= await self._look()
        unlisted = self._by_agent & self._by_drift
        for event in recorder.history.of(Changed):
            event.drifted = sorted((self._by_drift - self._by_agent).intersection(event.paths)) or None
            unlisted -= set(event.paths)
        if unlisted:
            recorder.add(Changed(paths=sorted(unlisted), undone=True))
        lost = await files.in_thread("read the drift's files", lambda: sorted({*self._undone, *self._lost()}))
        if lost:
            names = os.fsencode(a_few_of(lost)).decode(errors="backslashreplace")
            text = (
                f"The agent overwrote the drift's change to {names}, and no check rejects that. "
                "If the change must survive, add a check that looks for it. "
                "If the checks already decide that, give the fault `may_undo: true`."
            )
            recorder.add(Noted(text=text, code="drift_undone"))

    async def _look(self) -> set[str]:
        """Stamp every file, and return the guarded ones that have changed since the last look."""
        before, self._seen = self._seen, await files.in_thread("look at the worktree", self._stamps)
        old, new = (
            {(path, it.guarded) for path, it in each.items() if it.guarded} for each in (before, self._seen)
        )
        return {path for path, _ in old ^ new}

    def _edited(self) -> dict[str, bytes | None]:
        """The contents that the snapshot cannot give back. It first notes what is already lost."""
        self._undone.update(self._lost())
        return {path: self._read(path) for path in _differing(self._at_first, self._seen)}

    def _keep(self, stamps: dict[str, _Stamp], edited: dict[str, bytes | None], may_undo: bool) -> None:
        for path in _differing(stamps, self._seen):
            before = edited.get(path)
            if path in stamps and path not in edited:
                before = self._slot.originals().text(path).encode(errors="replace")
            self._updates.pop(path, None)
            if not may_undo and (path in self._seen or path in self._at_first):
                old_mode = stamps[path].mode if path in stamps else None
                self._updates[path] = _Update(before, self._read(path), self._seen.get(path), old_mode)

    def _lost(self) -> Iterator[str]:
        for path, (before, after, stamp, old_mode) in self._updates.items():
            latest = self._seen.get(path)
            if stamp and latest and stamp.mode != old_mode == latest.mode:
                yield path
            if before == after or latest == stamp:
                continue
            now = self._read(path)
            is_as_with_no_drift = now is not None and self._spec.is_finished(
                path, now, self._slot.originals().text
            )
            if is_as_with_no_drift or loses_update(before, after, now, numbers=path not in self._spec.steady):
                yield path

    def _read(self, path: str) -> bytes | None:
        file = self._slot.worktree / path
        with suppress(OSError):
            if file.is_symlink():
                return content_of(file)
            if file.is_file():
                with file.open("rb") as stream:
                    return stream.read(_MOST_BYTES_COMPARED)
        return None

    def _stamps(self) -> dict[str, _Stamp]:
        paths, stamps = list(self._files()), {}
        guarded = set(self._rules.guarded(paths, by_name=True))
        for path in paths:
            file = self._slot.worktree / path
            with suppress(OSError):
                status, hashed = file.lstat(), None
                if path in guarded:
                    hashed = status.st_mode, content_of(file) if file.is_symlink() or file.is_file() else b""
                stamps[path] = _Stamp(
                    (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns),
                    status.st_mode,
                    hashed,
                )
        return stamps

    def _files(self) -> Iterator[str]:
        for folder, inner, names in os.walk(self._slot.worktree):
            inner[:] = [name for name in inner if name not in TOOL_FOLDERS]
            links = [name for name in inner if Path(folder, name).is_symlink()]
            here = Path(folder).relative_to(self._slot.worktree)
            yield from (str(here / name) for name in (*names, *links))


def _differing(old: dict[str, _Stamp], new: dict[str, _Stamp]) -> set[str]:
    return {path for path, _ in old.items() ^ new.items()}
