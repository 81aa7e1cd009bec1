"""Finds ids in the files that an agent starts with. In a request these are data, not made-up ids."""

import os
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from weakref import WeakKeyDictionary

import trio

from hardknock_chaos.common.patterns import PathSet
from hardknock_chaos.dojo.worktrees.patch import Patch
from hardknock_chaos.dojo.worktrees.pool import Dojo
from hardknock_chaos.dojo.worktrees.worktree import Layout
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.recordings.details import UUID_BYTES, ids_in
from hardknock_chaos.trial.context import RunResources

_CHUNK_BYTES = 2**20
_found: WeakKeyDictionary[Dojo, dict[Layout, set[str]]] = WeakKeyDictionary()


async def ids_in_files(resources: RunResources, layout: Layout, worktree: Path) -> set[str]:
    """The UUIDs in the files, which a run reads once for each layout. Call it before the agent starts."""
    known = _found.setdefault(resources.dojo, {})
    if layout not in known:
        ids = (id for chunk in _contents(resources, worktree) for id in ids_in(chunk))
        known[layout] = await trio.to_thread.run_sync(set[str], ids, abandon_on_cancel=True)
    return known[layout]


async def clear_resemblances(
    recorder: Recorder, resources: RunResources, worktree: Path, patch: Patch, given: Iterable[str]
) -> None:
    """Clear `resembles` where the agent did not make a value up, but was `given` it or had it in a file."""
    sought = {value.encode("latin-1") for _, values in recorder.made_up for value in values}

    def search() -> set[bytes]:
        written = {worktree / path for path in (*patch.paths, *patch.ignored, *patch.undone)}
        old_lines = (line for line in patch.diff.splitlines() if line.startswith((b" ", b"-")))
        texts = chain(map(os.fsencode, given), old_lines, _contents(resources, worktree, written))
        return {value for text in texts for value in sought if value in text}

    if sought:
        found = await trio.to_thread.run_sync(search, abandon_on_cancel=True)
        for request, values in recorder.made_up:
            if any(value.encode("latin-1") in found for value in values):
                request.resembles = None


def _contents(resources: RunResources, worktree: Path, skipped: Container[Path] = ()) -> Iterator[bytes]:
    """The chunks of the campaign's files, and of the worktree's other than its dependencies."""
    for path in resources.files.paths():
        yield from _chunks(Path(path))
    dependencies = PathSet(resources.campaign.workspace.dependencies)
    for folder, inner, names in os.walk(worktree):
        here = Path(folder).relative_to(worktree)
        inner[:] = [name for name in inner if name != ".git" and str(here / name) not in dependencies]
        for name in names:
            if (file := Path(folder, name)) not in skipped:
                yield from _chunks(file)


def _chunks(file: Path) -> Iterator[bytes]:
    """The chunks overlap, so that each id is whole in one of them."""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as stream:
                chunk = b""
                while more := stream.read(_CHUNK_BYTES):
                    yield (chunk := chunk[-UUID_BYTES:] + more)
