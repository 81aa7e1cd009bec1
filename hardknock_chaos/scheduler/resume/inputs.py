"""Whether the files that a run's agents, checks and services may load are still what it began with."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import time_ns

import trio

from hardknock_chaos.campaign.commands.needs import places_to_load_from
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.common.units import a_few_of
from hardknock_chaos.dojo.files import in_thread
from hardknock_chaos.dojo.snapshots.cache import cache_root
from hardknock_chaos.dojo.snapshots.own_output import IN_EVIDENCE, without_own_output
from hardknock_chaos.dojo.snapshots.snapshot import Snapshot
from hardknock_chaos.dojo.user_files.folder_files import files_under
from hardknock_chaos.dojo.user_files.inventory import Inventory, redirected_to
from hardknock_chaos.evidence.running.run_files import InventoryFile
from hardknock_chaos.results import Caveat
from hardknock_chaos.scheduler.resources.snapshots import snapshot_to_resume

_SECONDS_BETWEEN_SIGNS = 0.5
_LEEWAY_NS = 2 * 10**9
"""For how long after its last sign of life a killed run's processes may still write."""


class RunInputs:
    def __init__(self, campaign: Campaign, own_output: Sequence[Path], home: Path, run: str) -> None:
        self._campaign = campaign
        self._own_output = [*own_output, *(home / name for name in IN_EVIDENCE), cache_root(), campaign.file]
        self._own_output.append(next(filter(os.path.ismount, (home, *home.parents))))  # the evidence's volume
        self._stored = InventoryFile(home, run)
        self._inventory: Inventory | None = None
        self._until = 0
        self.in_workspace: list[str] = []
        self.others: list[str] | None = None
        """The changed files of the workspace, and the others: None if there is no record of them."""
        self.passed_over: list[str] = []
        """The files that the run began with and that changed while it went on."""

    async def compare(self, now: Snapshot, tree: str) -> Snapshot:
        """With what the run to be resumed began with. It returns the snapshot to go on with."""
        changed = None
        if stored := self._stored.read():
            recall = partial(self._recall, Inventory(**stored[0]), stored[1])
            changed = await in_thread("compare the campaign's files", recall)
        snapshot, self.in_workspace = await snapshot_to_resume(self._campaign, now, tree, self._is_output)
        if changed is not None:
            root = (self._campaign.workspace.path or Path()).resolve()
            named = {str(root / path) for path in self.in_workspace}
            self.others = [self._name_of(path) for path in changed if path not in named]
        return snapshot

    def _recall(self, inventory: Inventory, until: int) -> list[str]:
        self._inventory, self._until = (
            replace(inventory, outputs=[*inventory.outputs, *redirected_to()]),
            until,
        )
        changed = without_own_output(Path("/"), self._inventory.changed(self._files()))
        written = self._add_outputs(changed)
        self.passed_over = [
            self._name_of(path) for path in self._inventory.outputs if path in inventory.files
        ]
        return [path for path in changed if path not in written]

    def _is_output(self, path: Path) -> bool:
        """Of a file that has changed since the run to be resumed began."""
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

    async def show_life(self) -> None:
        """A killed run cannot say when it ended, so it keeps saying that it has not."""
        while True:
            await trio.sleep(_SECONDS_BETWEEN_SIGNS)
            self._stored.write_until(time_ns() + _LEEWAY_NS)

    async def note_outputs(self) -> None:
        """For a run that ends unfinished, since other runs may write to those files before it is resumed."""

        def note(inventory: Inventory) -> None:
            self._until = time_ns()
            self._stored.write_until(self._until)
            if inventory.is_whole and self._add_outputs(inventory.changed(self._files())):
                self._stored.write(vars(self._inventory))

        if inventory := self._inventory:
            await in_thread("list the campaign's files", lambda: note(inventory))

    async def caveats(self) -> list[Caveat]:
        """Call it once the trials are over."""

        def written(inventory: Inventory) -> list[str]:
            changed = without_own_output(Path("/"), inventory.changed(self._files()))
            return [name for name in map(self._name_of, changed) if not name.startswith("../")]

        inventory = self._inventory
        if not inventory or not (
            names := await in_thread("list the campaign's files", partial(written, inventory))
        ):
            return []
        return [
            Caveat(
                code="folder_changed",
                text=f"Files in the campaign's own folder changed during the run: {a_few_of(names)}.",
                fix="If a trial wrote there, later ones could read it. Have it write in its worktree.",
            )
        ]

    def _add_outputs(self, changed: list[str]) -> set[str]:
        assert self._inventory is not None
        written = {path for path in changed if self._is_output(Path(path))}
        self._inventory = replace(self._inventory, outputs=sorted({*self._inventory.outputs, *written}))
        return written

    def _files(self) -> Iterator[str]:
        places = places_to_load_from(self._campaign, os.environ)
        # Output that holds the whole campaign is not output within it.
        folder = self._campaign.folder.resolve()
        left_out = {path.resolve() for path in self._own_output} - {folder, *folder.parents}
        return files_under([each for each in places if each not in left_out], set(map(str, left_out)))
