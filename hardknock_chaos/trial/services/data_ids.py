"""The UUIDs in the files that an agent starts with. In a request they are data, not ids of its own making."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from weakref import WeakKeyDictionary

import trio

from hardknock_chaos.common.patterns import PathSet
from hardknock_chaos.dojo.worktrees.patch import Patch
from hardknock_chaos.dojo.worktrees.pool import Dojo, Layout
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.recordings.details import UUID_BYTES, ids_in
from hardknock_chaos.trial.context import RunResources

_CHUNK_BYTES = 2**20
_found: WeakKeyDictionary[Dojo, dict[Layout, set[str]]] = WeakKeyDictionary()


async def ids_in_files(resources: RunResources, layout: Layout, worktree: Path) -> set[str]:
    """Call it before the agent starts. A run reads the files once for each layout."""
    known = _found.setdefault(resources.dojo, {})
    if layout not in known:
        known[layout] = await trio.to_thread.run_sync(_search, resources, worktree, abandon_on_cancel=True)
    return known[layout]


async def clear_resemblances(
    recorder: Recorder, resources: RunResources, worktree: Path, patch: Patch, given: Iterable[str]
) -> None:
    """A value that the agent was `given`, or had in a file from the start, is not one that it made up."""
    sought = {value.encode("latin-1") for _, values in recorder.made_up for value in values}

    def search() -> set[bytes]:
        written = {worktree / path for path in (*patch.paths, *patch.ignored, *patch.undone)}
        own = set(_files_of(worktree, PathSet(resources.campaign.workspace.keep))) - written
        old_lines = (line for line in patch.diff.splitlines() if line.startswith((b" ", b"-")))
        chunks = (chunk for file in (*map(Path, resources.files.paths()), *own) for chunk in _chunks(file))
        texts = chain(map(os.fsencode, given), old_lines, chunks)
        return {value for text in texts for value in sought if value in text}

    if sought:
        found = await trio.to_thread.run_sync(search, abandon_on_cancel=True)
        for request, values in recorder.made_up:
            if any(value.encode("latin-1") in found for value in values):
                request.resembles = None


def _search(resources: RunResources, worktree: Path) -> set[str]:
    files = [
        *map(Path, resources.files.paths()),
        *_files_of(worktree, PathSet(resources.campaign.workspace.keep)),
    ]
    return {id for file in files for chunk in _chunks(file) for id in ids_in(chunk)}


def _files_of(worktree: Path, dependencies: PathSet) -> Iterator[Path]:
    for folder, inner, names in os.walk(worktree):
        here = Path(folder).relative_to(worktree)
        inner[:] = [name for name in inner if name != ".git" and str(here / name) not in dependencies]
        yield from (Path(folder, name) for name in names)


def _chunks(file: Path) -> Iterator[bytes]:
    """They overlap, so that each id is whole in one of them."""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as stream:
                chunk = b""
                while more := stream.read(_CHUNK_BYTES):
                    yield (chunk := chunk[-UUID_BYTES:] + more)
