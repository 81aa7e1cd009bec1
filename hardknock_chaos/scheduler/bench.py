"""Setting up what the trials of a run share."""

import contextlib
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path

import trio

from hardknock_chaos.campaign.needs import needed_files
from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.campaign.variables import argv_of
from hardknock_chaos.dojo.fingerprints import Fingerprints
from hardknock_chaos.dojo.pool import Dojo, open_dojo
from hardknock_chaos.dojo.processes import Supervisor, open_supervisor
from hardknock_chaos.dojo.snapshot import Snapshot
from hardknock_chaos.errors import UsageError
from hardknock_chaos.history import Billed
from hardknock_chaos.patterns import PathSet
from hardknock_chaos.scheduler.collector import brief_collections
from hardknock_chaos.scheduler.descriptors import secure_descriptors
from hardknock_chaos.scheduler.toxiproxy import open_toxiproxy
from hardknock_chaos.trial.bench import Bench
from hardknock_chaos.trial.environment import host_environment
from hardknock_chaos.trial.forms.program import require_programs
from hardknock_chaos.trial.secrets import redactor_for
from hardknock_chaos.trial.spec import layout_of
from hardknock_chaos.trial.walls import Walls


@contextlib.asynccontextmanager
async def open_bench(
    campaign: Campaign, snapshot: Snapshot, own_output: Sequence[Path], charge: Callable[[Billed], None]
) -> AsyncIterator[Bench]:
    workspace = campaign.workspace
    require_programs(campaign)
    secure_descriptors(min(campaign.concurrency, campaign.limits.trials))
    files = await trio.to_thread.run_sync(Fingerprints, needed_files(campaign), campaign.folder, own_output)

    async def setup(worktree: Path) -> None:
        assert workspace.setup is not None
        env = host_environment(campaign)
        argv, cwd = argv_of(workspace.setup, env), worktree / workspace.cwd
        finished = await supervisor.run(argv, env=env, cwd=cwd, timeout=campaign.limits.duration)
        if finished.exit_code != 0:
            said = redactor_for(campaign).text(finished.stdout + finished.stderr).strip()[-2000:]
            raise UsageError(
                f"{campaign.file}: workspace.setup exited with {finished.exit_code}. {said}".strip(),
                "It must work in a fresh copy of the workspace, which has none of the ignored files.",
            )

    async with (
        open_dojo(
            snapshot,
            keep=workspace.keep,
            setup=setup if workspace.setup else None,
            own_repository=workspace.own_repository,
        ) as dojo,
        open_supervisor(remove_on_exit=[dojo.root]) as supervisor,
        open_toxiproxy(campaign, supervisor) as toxiproxy,
    ):
        walls = await _walls(campaign, dojo, supervisor, own_output)
        with brief_collections():
            yield Bench(campaign, supervisor, dojo, files, charge, toxiproxy, walls)


async def _walls(
    campaign: Campaign, dojo: Dojo, supervisor: Supervisor, own_output: Sequence[Path]
) -> Walls | None:
    if campaign.isolation != "sandbox":
        return None
    withheld = list(own_output)
    if root := campaign.workspace.path:
        for task in campaign.tasks.values():
            withheld += [root / path for path in await dojo.hidden_files(layout_of(task, campaign))]
    walls = Walls(campaign, withheld)
    await walls.prove(supervisor)
    return walls


async def rehearse(bench: Bench) -> None:
    """Make the first worktree, so that a workspace that cannot work is refused before any trial."""
    campaign = bench.campaign
    for name, task in campaign.tasks.items():
        withheld = await bench.dojo.hidden_files(layout_of(task, campaign))
        if stray := next(
            (pattern for pattern in task.hidden if not PathSet([pattern]).among(withheld)), None
        ):
            raise UsageError(
                f"{campaign.file}: the task '{name}' hides '{stray}', which is no file of the snapshot",
                "Give it relative to workspace.path. Files that git ignores are not in the snapshot.",
            )
        for label, candidate in campaign.candidates.items():
            try:
                await bench.dojo.hidden_files(layout_of(task, campaign, candidate))
            except UsageError as error:
                raise UsageError(f"{campaign.file}: candidates.{label}: {error.cause}", error.fix) from error
    async with bench.dojo.slot(layout_of(next(iter(campaign.tasks.values())), campaign)) as slot:
        if not (slot.worktree / (cwd := campaign.workspace.cwd)).is_dir():
            raise UsageError(
                f"{bench.campaign.file}: workspace.cwd '{cwd}' is not a folder of the snapshot",
                "Give it relative to workspace.path. Empty and ignored folders are left out.",
            )
