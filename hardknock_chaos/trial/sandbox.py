"""Where an agent or a check runs: in a sandbox of its own, if the campaign asks for one."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from functools import partial
from pathlib import Path

import trio

from hardknock_chaos.processes.client import Supervisor
from hardknock_chaos.processes.sandbox.bubblewrap import Sandbox, open_sandbox
from hardknock_chaos.trial.context import TrialContext
from hardknock_chaos.trial.environment.variables import Variables


@asynccontextmanager
async def confined(
    context: TrialContext, env: Variables, readable: Sequence[Path], writable: Sequence[Path]
) -> AsyncIterator[Supervisor | Sandbox]:
    """Besides these paths, a sandbox has the worktree, the shims and the programs on the PATH of `env`."""
    enter = await confinement(context, env, readable, writable)
    async with enter() as place:
        yield place


async def confinement(
    context: TrialContext, env: Variables, readable: Sequence[Path], writable: Sequence[Path]
) -> Callable[[], AbstractAsyncContextManager[Supervisor | Sandbox]]:
    """It opens a new sandbox each time, all with the view that was settled before the agent could write."""
    if (sandbox_policy := context.sandbox_policy) is None:
        return lambda: nullcontext(context.supervisor)
    slot, gateway = context.slot, context.gateway
    *git_own, git_shared = slot.git_paths
    pythons = [slot.redirection.folder] if slot.redirection else []
    mounts = await trio.to_thread.run_sync(
        sandbox_policy.mounts,
        [*map(Path, env["PATH"].split(":")), *context.kept_pythons],
        [*readable, *context.props, *context.shim_folders, *pythons, git_shared],
        [*writable, slot.worktree, *git_own],
    )
    ports = gateway.ports.keys() - gateway.fault_free_routes
    return partial(open_sandbox, context.supervisor, sandbox_policy.program, mounts, ports, gateway.accept_on)
