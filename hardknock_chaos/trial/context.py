"""The read-only contexts: what a run's trials share, and what one trial or guarded job runs in."""

import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import trio

from hardknock_chaos.campaign.model.campaign import Agent, Campaign
from hardknock_chaos.campaign.model.host import HostUser
from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.campaign.model.tasks import Task
from hardknock_chaos.clock.library import CannotSkip
from hardknock_chaos.clock.skipper import Skipper
from hardknock_chaos.dojo.user_files.fingerprints import Fingerprints
from hardknock_chaos.dojo.worktrees.pool import Dojo
from hardknock_chaos.dojo.worktrees.slot import Slot
from hardknock_chaos.gateway.backends.live import Spending
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.gateway import Gateway
from hardknock_chaos.gateway.net.dialer import Address
from hardknock_chaos.gateway.net.toxiproxy import Toxiproxy
from hardknock_chaos.gateway.transports.stdio_server import ServerProcess
from hardknock_chaos.history import Billed
from hardknock_chaos.processes.client import Supervisor
from hardknock_chaos.processes.sandbox.bubblewrap import Sandbox, open_sandbox
from hardknock_chaos.processes.sandbox.tools import base_of
from hardknock_chaos.trial.environment.sandbox_policy import SandboxPolicy
from hardknock_chaos.trial.environment.variables import Variables, private_environment

Place = Supervisor | Sandbox
OpenPlace = Callable[[], AbstractAsyncContextManager[Place]]

Discover = Callable[[Address], tuple[str, Service]]
"""Gives a name and a service for an undeclared address that the agent reached."""


@dataclass(frozen=True)
class RunResources:
    """What the trials of a run share. Unlike a spec, these are live objects that stay on one machine."""

    campaign: Campaign
    supervisor: Supervisor
    dojo: Dojo
    files: Fingerprints
    charge: Callable[[Billed], None]
    """Called with the bill of each model call, as the call ends."""
    toxiproxy: Toxiproxy | None = None
    sandbox_policy: SandboxPolicy | None = None
    """With `isolation: sandbox`."""
    clock_library: Path | CannotSkip | None = None
    """With `clock: skip`."""
    spending: Spending = field(default_factory=Spending)
    """With `scan --live`."""
    discover: Discover | None = None
    """With `scan`."""
    watch: Callable[[Recorder], None] = lambda recorder: None
    """Is given each trial's recorder as the trial begins, to follow its history."""


class PrivateDirs(NamedTuple):
    """The HOME and TMPDIR of one command."""

    home: Path
    temporary: Path


@dataclass
class AgentView:
    """The agent's variables, and the files outside the worktree that it may read. Set before it starts."""

    env: Variables = field(default_factory=dict)
    readable: Sequence[Path] = ()


@dataclass(frozen=True, kw_only=True)
class ServiceContext:
    """What is needed to put services behind a gateway, in a trial or under `guard`."""

    campaign: Campaign
    supervisor: Supervisor
    agent: Agent
    cwd: Path
    new_folder: Callable[[], Path]
    gateway: Gateway
    nursery: trio.Nursery
    cleanup: AsyncExitStack
    is_guarded: bool = False
    """True for a real job under `guard`."""
    charge: Callable[[Billed], None] = lambda bill: None
    toxiproxy: Toxiproxy | None = None
    skipper: Skipper | None = None
    agent_view: AgentView = field(default_factory=AgentView)
    discover: Discover | None = None

    @property
    def recorder(self) -> Recorder:
        return self.gateway.recorder

    @cached_property
    def state_folder(self) -> Path:
        """HK_TRIAL_DIR, which the agent is not told of."""
        return self.new_folder()

    def new_folder_in_memory(self) -> Path:
        """A private folder that is on no disk, for files that may hold a key."""
        self.supervisor.folder_in_memory.mkdir(mode=0o700, exist_ok=True)
        folder = tempfile.mkdtemp(dir=self.supervisor.folder_in_memory)
        self.cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

    def new_private_dirs(self) -> PrivateDirs:
        return PrivateDirs(self.new_folder(), self.new_folder())

    def environment(self, owner: HostUser, variables: Variables, private_dirs: PrivateDirs) -> Variables:
        return private_environment(owner, variables, *private_dirs)

    def on_trial_clock(self, env: Variables) -> Variables:
        """`env`, for a command that must read the same time as the agent."""
        return self.skipper.preloaded(env) if self.skipper else env

    def server_folder(self, started_in: Path | None) -> Path:
        """The folder in which a stdio server runs, given the one in which the agent started its shim."""
        return started_in if started_in and started_in.is_dir() else self.cwd

    def agent_folder(self, started_in: Path | None) -> Path:
        """As `server_folder`, for a server that has the agent's own rights."""
        return ServiceContext.server_folder(self, started_in)

    def project_of(self, folder: Path) -> Path:
        """What stands for the folder that one of the user's MCP files configures."""
        return folder

    def redirected(self, text: str) -> str:
        """The text, with each path into the user's checkout leading to where the agent works."""
        return text

    def start_beside_agent(
        self,
        launcher: Sequence[str],
        argv: Sequence[str],
        env: Variables,
        cwd: Path,
        readable: Sequence[Path],
    ) -> AbstractAsyncContextManager[ServerProcess]:
        """Start a server with no more rights than the agent has, except to read these files."""
        return self.supervisor.start([*launcher, *argv], env=env, cwd=cwd, stdin=True)


@dataclass(frozen=True, kw_only=True)
class TrialContext(ServiceContext):
    """The context of a trial, which also has a worktree and may have a sandbox."""

    slot: Slot
    sandbox_policy: SandboxPolicy | None

    def environment(self, owner: HostUser, variables: Variables, private_dirs: PrivateDirs) -> Variables:
        """Paths into the user's checkout lead to the worktree, except for a service with its own folder.
        A command outside the sandbox loads no code that the agent could have written."""
        if isinstance(owner, Service) and (owner.start or owner.cwd):
            return super().environment(owner, variables, private_dirs)
        runs_worktree = self.sandbox_policy is None or isinstance(owner, Agent | Task)
        return private_environment(
            owner, variables, *private_dirs, self.slot.redirection, runs_worktree=runs_worktree
        )

    def server_folder(self, started_in: Path | None) -> Path:
        # The server runs outside the sandbox, and `python -m` or npx would load code from its folder.
        if self.sandbox_policy:
            return self.new_folder()
        worktree, redirection = self.slot.worktree, self.slot.redirection
        if started_in and redirection and not started_in.is_relative_to(worktree):
            inner = redirection.checkout.inner(str(started_in))
            started_in = worktree / inner if inner else started_in
        return super().server_folder(started_in)

    def agent_folder(self, started_in: Path | None) -> Path:
        folder = Path(self.redirected(str(super().agent_folder(started_in))))
        return folder if folder.is_relative_to(self.slot.worktree) else self.cwd

    def project_of(self, folder: Path) -> Path:
        root, folder = self.campaign.workspace.path, folder.resolve()
        return (
            self.slot.worktree / folder.relative_to(root)
            if root and folder.is_relative_to(root)
            else self.cwd
        )

    def redirected(self, text: str) -> str:
        return self.slot.redirection.value(text) if self.slot.redirection else text

    @asynccontextmanager
    async def start_beside_agent(
        self,
        launcher: Sequence[str],
        argv: Sequence[str],
        env: Variables,
        cwd: Path,
        readable: Sequence[Path],
    ) -> AsyncIterator[ServerProcess]:
        own = self.new_private_dirs()
        if self.sandbox_policy:
            env = env | {"HOME": str(own.home), "TMPDIR": str(own.temporary)}
            launcher = ()  # It has no network to watch.
        tools = {"PATH": f"{env['PATH']}:{Path(argv[0]).parent}"}
        open_place = await self.confine(tools, [*self.agent_view.readable, *readable], own)
        async with (
            open_place() as place,
            place.start([*launcher, *argv], env=env, cwd=cwd, stdin=True) as process,
        ):
            yield process

    def place_of(self, file: Path) -> str | None:
        """The path that one of the user's files has in the worktree. None if it is outside the workspace."""
        root, file = self.campaign.workspace.path, file.parent.resolve() / file.name
        return str(file.relative_to(root)) if root and file.is_relative_to(root) else None

    async def confine(self, env: Variables, readable: Sequence[Path], writable: Sequence[Path]) -> OpenPlace:
        """A function that opens the place to run a command in: a new sandbox, if the campaign asks for one.

        A sandbox shows these paths, the worktree and the programs on the PATH of `env`. Its view is settled
        now, so that an agent cannot widen it before a restart."""
        if (policy := self.sandbox_policy) is None:
            return lambda: nullcontext(self.supervisor)
        *git_own, git_shared = self.slot.git_paths
        pythons = [self.slot.redirection.folder] if self.slot.redirection else []
        if self.skipper:
            readable, writable = [*readable, self.skipper.library], [*writable, self.skipper.file.path]
        mounts = await trio.to_thread.run_sync(
            policy.mounts,
            [*map(Path, env["PATH"].split(":")), *self._kept_pythons],
            [*readable, *pythons, git_shared],
            [*writable, self.slot.worktree, *git_own],
        )
        ports = set(self.gateway.sandbox_ports)
        return partial(open_sandbox, self.supervisor, policy.program, mounts, ports, self.gateway.accept_on)

    @cached_property
    def _kept_pythons(self) -> list[Path]:
        """The Pythons behind the virtual environments of `setup`, read before the agent can edit those."""
        kept = (self.slot.worktree / path.strip("/") for path in self.campaign.workspace.dependencies)
        return [folder for folder in map(base_of, kept) if folder]
