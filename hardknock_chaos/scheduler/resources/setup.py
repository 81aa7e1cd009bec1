"""The resources that a run's trials share, and the checks that the workspace can work."""

import contextlib
import gc
import resource
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from pathlib import Path

import trio

from hardknock_chaos.campaign.commands.needs import needed_files
from hardknock_chaos.campaign.commands.outside import require_server_files, why_patch_would_not_run
from hardknock_chaos.campaign.model.campaign import Campaign, CandidateSpec
from hardknock_chaos.campaign.model.variables import argv_of
from hardknock_chaos.clock.library import CannotSkip, prepare_library
from hardknock_chaos.common.patterns import PathSet
from hardknock_chaos.dojo.files import in_thread
from hardknock_chaos.dojo.redirection.redirection import Redirection
from hardknock_chaos.dojo.snapshots.cache import cache_root
from hardknock_chaos.dojo.snapshots.snapshot import Snapshot
from hardknock_chaos.dojo.user_files.fingerprints import Fingerprints
from hardknock_chaos.dojo.worktrees.pool import Dojo, open_dojo
from hardknock_chaos.errors import HarnessError, UsageError
from hardknock_chaos.history import Billed
from hardknock_chaos.processes.client import Supervisor, open_supervisor
from hardknock_chaos.scheduler.pins.code import real_files_loaded
from hardknock_chaos.scheduler.resources.toxiproxy import open_toxiproxy
from hardknock_chaos.trial.context import RunResources
from hardknock_chaos.trial.environment.real_paths import (
    checkout_of,
    require_redirectable_variables,
    why_a_copy_would_run,
)
from hardknock_chaos.trial.environment.sandbox_policy import SandboxPolicy
from hardknock_chaos.trial.environment.secrets import redactor_for
from hardknock_chaos.trial.environment.variables import setup_environment
from hardknock_chaos.trial.services.network import require_seal
from hardknock_chaos.trial.services.shims import require_programs
from hardknock_chaos.trial.spec import layout_of

_GC_THRESHOLD = 700
_DESCRIPTORS_WANTED = 16384
_DESCRIPTORS_PER_RUN = 32
_DESCRIPTORS_PER_TRIAL = 20


@contextlib.asynccontextmanager
async def open_resources(
    campaign: Campaign, snapshot: Snapshot, own_output: Sequence[Path], charge: Callable[[Billed], None]
) -> AsyncIterator[RunResources]:
    workspace = campaign.workspace
    require_programs(campaign)
    if campaign.is_sealed:
        await require_seal()
    raise_descriptor_limit(min(campaign.concurrency, campaign.limits.trials))
    files = await trio.to_thread.run_sync(Fingerprints, needed_files(campaign), campaign.folder, own_output)
    await in_thread("read the campaign's code", lambda: files.watch(real_files_loaded(campaign, snapshot)))
    checkout = await in_thread("look at the Python environments", lambda: checkout_of(campaign, snapshot))

    async def setup(worktree: Path, redirection: Redirection | None) -> None:
        assert workspace.setup is not None
        env = setup_environment(campaign, redirection)
        argv, cwd = argv_of(workspace.setup, env), worktree / workspace.cwd
        with checkout.guarding_pythons(worktree) if checkout else contextlib.nullcontext():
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
            keep=workspace.dependencies,
            setup=setup if workspace.setup else None,
            own_repository=workspace.own_repository,
            checkout=checkout,
        ) as dojo,
        open_supervisor(remove_on_exit=[dojo.root]) as supervisor,
        open_toxiproxy(campaign, supervisor) as toxiproxy,
    ):
        sandbox_policy = await _sandbox_policy(campaign, dojo, supervisor, own_output)
        clock_library = await clock_library_of(supervisor) if campaign.clock == "skip" else None
        with _short_gc_pauses():
            yield RunResources(
                campaign, supervisor, dojo, files, charge, toxiproxy, sandbox_policy, clock_library
            )


async def clock_library_of(supervisor: Supervisor) -> Path | CannotSkip:
    return await prepare_library(cache_root() / "clock", supervisor)


async def _sandbox_policy(
    campaign: Campaign, dojo: Dojo, supervisor: Supervisor, own_output: Sequence[Path]
) -> SandboxPolicy | None:
    if campaign.isolation != "sandbox":
        return None
    withheld = list(own_output)
    if root := campaign.workspace.path:
        for task in campaign.tasks.values():
            withheld += [root / path for path in (await dojo.base(layout_of(task, campaign))).hidden]
    sandbox_policy = SandboxPolicy(campaign, withheld, dojo.checkout)
    await sandbox_policy.prove(supervisor)
    return sandbox_policy


async def check_workspace(resources: RunResources) -> None:
    """Make the first worktree, so that a workspace that cannot work is refused before any trial."""
    campaign = resources.campaign
    for name, task in campaign.tasks.items():
        withheld = (await resources.dojo.base(layout_of(task, campaign))).hidden
        if stray := next((each for each in task.hidden if not PathSet([each]).among(withheld)), None):
            raise UsageError(
                f"{campaign.file}: the task '{name}' hides '{stray}', which is no file of the snapshot",
                "Give it relative to workspace.path. Files that git ignores are not in the snapshot.",
            )
        for label, candidate in campaign.candidates.items():
            try:
                patched = (await resources.dojo.base(layout_of(task, campaign, candidate))).patched
                await trio.to_thread.run_sync(_require_patch_to_run, resources, candidate, patched)
            except UsageError as error:
                raise UsageError(f"{campaign.file}: candidates.{label}: {error.cause}", error.fix) from error
    async with resources.dojo.slot(layout_of(next(iter(campaign.tasks.values())), campaign)) as slot:
        if not (slot.worktree / (cwd := campaign.workspace.cwd)).is_dir():
            raise UsageError(
                f"{resources.campaign.file}: workspace.cwd '{cwd}' is not a folder of the snapshot",
                "Give it relative to workspace.path. Empty and ignored folders are left out.",
            )
        in_worktree = campaign.isolation != "sandbox"
        require_server_files(campaign, lambda path: in_worktree and (slot.worktree / cwd / path).exists())
        if slot.redirection:
            require_redirectable_variables(campaign, slot.redirection)


def _require_patch_to_run(resources: RunResources, candidate: CandidateSpec, patched: frozenset[str]) -> None:
    campaign, checkout = resources.campaign, resources.dojo.checkout
    if patched and (error := why_patch_would_not_run(campaign, candidate, patched)):
        raise error
    if checkout and not campaign.workspace.setup and (error := why_a_copy_would_run(checkout, patched)):
        raise error


@contextlib.contextmanager
def _short_gc_pauses() -> Iterator[None]:
    """Garbage collection stops every gateway, so keep it off the modules, which take 80 ms to scan."""
    young, *older = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(min(young, _GC_THRESHOLD), *older)
    try:
        yield
    finally:
        gc.set_threshold(young, *older)
        gc.unfreeze()


def raise_descriptor_limit(jobs: int = 0) -> None:
    """macOS starts a process with 256. A gateway that ran out of them would make a sound agent fail."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _DESCRIPTORS_WANTED if hard == resource.RLIM_INFINITY else min(hard, _DESCRIPTORS_WANTED)
    if 0 <= soft < wanted:
        with contextlib.suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    allowed, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= allowed < (needed := _DESCRIPTORS_PER_RUN + jobs * _DESCRIPTORS_PER_TRIAL):
        fitting = (allowed - _DESCRIPTORS_PER_RUN) // _DESCRIPTORS_PER_TRIAL
        raise HarnessError(
            f"only {allowed} open files are allowed, and the run may take {needed}",
            "Raise the limit with `ulimit -n`" + (f", or pass --jobs {fitting}." if fitting > 0 else "."),
        )
