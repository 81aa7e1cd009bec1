"""Which snapshot a run works on: a fresh one, or that of the run which it resumes or replays."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import trio

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.dojo.git import Git
from hardknock_chaos.dojo.snapshots.snapshot import Snapshot, find_snapshot, take_snapshot
from hardknock_chaos.errors import UsageError
from hardknock_chaos.results import RunResult


async def snapshot_of(campaign: Campaign, own_output: Sequence[Path]) -> Snapshot:
    return await take_snapshot(campaign.workspace.path, campaign.workspace.ref, own_output)


async def snapshot_to_resume(
    campaign: Campaign, now: Snapshot, tree: str, is_output: Callable[[Path], bool]
) -> tuple[Snapshot, list[str]]:
    """The first one if nothing that matters differs, or else this one and the files known to differ.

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


async def snapshot_to_replay(original: RunResult, campaign: Campaign, own_output: Sequence[Path]) -> Snapshot:
    tree = original.pins["tree"]
    snapshot = await find_snapshot(tree) or await snapshot_of(campaign, own_output)
    if snapshot.tree != tree:
        commit = original.pins["commit"]
        fix = (
            f"Check out {commit[:12]}."
            if commit and not original.pins["dirty"]
            else "Run the campaign again."
        )
        raise UsageError("the trial's snapshot is no longer in the cache, and the workspace has changed", fix)
    return snapshot.within(original.surroundings or snapshot.surroundings)
