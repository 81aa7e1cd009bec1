"""A run's inputs: the files that its agents, checks and services may load."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import time_ns

import trio

from hardknock_chaos.campaign.commands.needs import places_to_load_from
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.common.units import a_few_of
from hardknock_chaos.dojo.files import in_thread
from hardknock_chaos.dojo.git import Git
from hardknock_chaos.dojo.snapshots.cache import cache_root
from hardknock_chaos.dojo.snapshots.own_output import IN_EVIDENCE, without_own_output
from hardknock_chaos.dojo.snapshots.snapshot import Snapshot, find_snapshot
from hardknock_chaos.dojo.user_files.folder_files import files_under
from hardknock_chaos.dojo.user_files.inventory import Inventory, redirected_to
from hardknock_chaos.evidence.running.run_files import InventoryFile
from hardknock_chaos.results import Caveat

_SECONDS_BETWEEN_HEARTBEATS = 0.5
_LEEWAY_NS = 2 * 10**9
"""For how long after its last heartbeat a killed run's processes may still write."""


class RunInputs:
    """Lists a run's input files when it starts, and tells later which of them have changed."""

    def __init__(self, campaign: Campaign, own_output: Sequence[Path], home: Path, run: str) -> None:
        self._campaign = campaign
        self._own_output = [*own_output, *(home / name for name in IN_EVIDENCE), cache_root(), campaign.file]
        self._own_output.append(next(filter(os.path.ismount, (home, *home.parents))))  # the evidence's volume
        self._stored = InventoryFile(home, run)
        self._inventory: Inventory | None = None
        self._until = 0
        self.in_workspace: list[str] = []
        self.others: list[str] | None = None
        """The changed files, in the workspace and elsewhere. `others` is None if the list is lost."""
        self.passed_over: list[str] = []
        """The inputs that changed while the run went on, and so are taken for its output."""

    async def compare(self, now: Snapshot, tree: str) -> Snapshot:
        """Compare the inputs with those that a resumed run began with. Return the snapshot to go on with."""
        changed = None
        if stored := self._stored.read():
            recall = partial(self._recall, Inventory(**stored[0]), stored[1])
            changed = await in_thread("compare the campaign's files", recall)
        snapshot, self.in_workspace = await _snapshot_to_resume(self._campaign, now, tree, self._is_output)
        if changed is not None:
            root = (self._campaign.workspace.path or Path()).resolve()
            named = {str(root / path) for path in self.in_workspace}
            self.others = [self._name_of(path) for path in changed if path not in named]
        return snapshot

    def _recall(self, inventory: Inventory, until: int) -> list[str]:
        self._inventory = replace(inventory, outputs=[*inventory.outputs, *redirected_to()])
        self._until = until
        written = self._add_outputs(changed := self._changed())
        self.passed_over = [
            self._name_of(each) for each in self._inventory.outputs if each in inventory.files
        ]
        return [path for path in changed if path not in written]

    @property
    def last_heartbeat(self) -> int:
        """When the run that is resumed was last known to be alive, in nanoseconds since 1970."""
        return self._until - _LEEWAY_NS

    def _is_output(self, path: Path) -> bool:
        """Whether a file that has changed since the run began was written by that run."""
        return self._inventory is not None and self._inventory.is_output(str(path), self._until)

    def _name_of(self, path: str) -> str:
        return os.path.relpath(path, self._campaign.folder.resolve())

    async def record(self) -> None:
        def take() -> Inventory:
            outputs = {*redirected_to(), *(self._inventory.outputs if self._inventory else ())}
            return Inventory.of((path for path in self._files() if path not in outputs), outputs)

        self._inventory = await in_thread("list the campaign's files", take)
        self._stored.write(vars(self._inventory))
        self._stored.write_until(time_ns() + _LEEWAY_NS)

    async def heartbeat(self) -> None:
        """A killed run cannot say when it ended, so it keeps saying that it has not."""
        while True:
            await trio.sleep(_SECONDS_BETWEEN_HEARTBEATS)
            self._stored.write_until(time_ns() + _LEEWAY_NS)

    async def note_outputs(self) -> None:
        """Store which files an unfinished run wrote, since other runs may write to them before it resumes."""
        if self._inventory:
            await in_thread("list the campaign's files", partial(self._store_outputs, self._inventory))

    def _store_outputs(self, inventory: Inventory) -> None:
        self._until = time_ns()
        self._stored.write_until(self._until)
        if inventory.is_whole and self._add_outputs(inventory.changed(self._files())):
            self._stored.write(vars(self._inventory))

    async def caveats(self) -> list[Caveat]:
        """A caveat if files in the campaign's folder have changed. Call it once the trials are over."""
        changed = await in_thread("list the campaign's files", self._changed) if self._inventory else []
        if not (names := [name for name in map(self._name_of, changed) if not name.startswith("../")]):
            return []
        text = f"Files in the campaign's own folder changed during the run: {a_few_of(names)}."
        fix = "If a trial wrote there, later ones could read it. Have it write in its worktree."
        return [Caveat(code="folder_changed", text=text, fix=fix)]

    def _changed(self) -> list[str]:
        assert self._inventory is not None
        return without_own_output(Path("/"), self._inventory.changed(self._files()))

    def _add_outputs(self, changed: list[str]) -> set[str]:
        assert self._inventory is not None
        written = {path for path in changed if self._is_output(Path(path))}
        self._inventory = replace(self._inventory, outputs=sorted({*self._inventory.outputs, *written}))
        return written

    def _files(self) -> Iterator[str]:
        places = places_to_load_from(self._campaign)
        # An output folder that contains the campaign's folder must not hide it.
        folder = self._campaign.folder.resolve()
        left_out = {path.resolve() for path in self._own_output} - {folder, *folder.parents}
        return files_under([each for each in places if each not in left_out], set(map(str, left_out)))


async def _snapshot_to_resume(
    campaign: Campaign, now: Snapshot, tree: str, is_output: Callable[[Path], bool]
) -> tuple[Snapshot, list[str]]:
    """The run's first snapshot if nothing that matters differs. Otherwise `now`, with the changed files.

    No agent sees the campaign file, which holds the limits. Bytecode is left by the run's own services.
    """
    root, file = campaign.workspace.path, campaign.file.resolve()
    if now.tree == tree or root is None or not (first := await find_snapshot(tree)):
        return now, []
    compare = partial(Git(now.store).run, "diff-tree", "-r", "-z", "--name-only", tree, now.tree)
    changed = os.fsdecode(await trio.to_thread.run_sync(compare)).split("\0")[:-1]
    root = root.resolve()
    changed = [path for path in changed if root / path != file and "__pycache__" not in path.split("/")]
    changed = [path for path in changed if campaign.workspace.ref or not is_output(root / path)]
    return (now, changed) if changed else (first.within(now.surroundings), [])
