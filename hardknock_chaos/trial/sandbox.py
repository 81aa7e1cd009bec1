"""Where an agent or a check runs: in a sandbox of its own, if the campaign asks for one."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from functools import partial
from pathlib import Path

import trio

from hardknock_chaos.dojo.processes import Supervisor
from hardknock_chaos.dojo.sandbox.box import Sandbox, open_sandbox
from hardknock_chaos.trial.environment import Variables
from hardknock_chaos.trial.stage import TrialStage


@asynccontextmanager
async def confined(
    stage: TrialStage, env: Variables, readable: Sequence[Path], writable: Sequence[Path]
) -> AsyncIterator[Supervisor | Sandbox]:
    """Besides these paths, a sandbox has the worktree, the shims and the programs on the PATH of `env`."""
    enter = await confinement(stage, env, readable, writable)
    async with enter() as place:
        yield place


async def confinement(
    stage: TrialStage, env: Variables, readable: Sequence[Path], writable: Sequence[Path]
) -> Callable[[], AbstractAsyncContextManager[Supervisor | Sandbox]]:
    """It opens a new sandbox each time, all with the view that was settled before the agent could write."""
    if (walls := stage.walls) is None:
        return lambda: nullcontext(stage.supervisor)
    slot, gateway = stage.slot, stage.gateway
    *git_own, git_shared = slot.git_paths
    pythons = [slot.redirection.folder] if slot.redirection else []
    mounts = await trio.to_thread.run_sync(
        walls.mounts,
        [*map(Path, env["PATH"].split(":")), *stage.kept_pythons],
        [*readable, *stage.props, *stage.shim_folders, *pythons, git_shared],
        [*writable, slot.worktree, *git_own],
    )
    ports = gateway.ports.keys() - gateway.side_doors
    return partial(open_sandbox, stage.supervisor, walls.program, mounts, ports, gateway.accept_on)
