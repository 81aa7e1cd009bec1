"""What the parts of one trial share."""

import os
import shlex
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import trio

from hardknock_chaos.campaign.model.campaign import Agent, Campaign
from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.campaign.model.tasks import Task
from hardknock_chaos.common.loopback import LOOPBACK, past_proxies
from hardknock_chaos.dojo.worktrees.slot import Slot
from hardknock_chaos.gateway.backends.stand_ins import StandIns
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.sink import Handler
from hardknock_chaos.gateway.gateway import Gateway
from hardknock_chaos.gateway.net.toxiproxy import Toxiproxy
from hardknock_chaos.history import Billed
from hardknock_chaos.processes.client import Process, Supervisor
from hardknock_chaos.processes.sandbox.bubblewrap import SandboxedProcess
from hardknock_chaos.processes.sandbox.tools import base_of
from hardknock_chaos.redaction.redactor import MIN_SECRET_LENGTH, REDACTED
from hardknock_chaos.trial.agent.drift_watch import DriftWatch
from hardknock_chaos.trial.environment.real_addresses import RealAddresses
from hardknock_chaos.trial.environment.sandbox_policy import SandboxPolicy
from hardknock_chaos.trial.environment.variables import EnvOwner, Variables, private_environment
from hardknock_chaos.trial.load.machine import is_computing


class PrivateDirs(NamedTuple):
    home: Path
    temporary: Path


@dataclass(kw_only=True)
class ServiceContext:
    """All that services and reflexes need. `guard` has one too."""

    campaign: Campaign
    supervisor: Supervisor
    agent: Agent
    cwd: Path
    new_folder: Callable[[], Path]
    gateway: Gateway
    nursery: trio.Nursery
    cleanup: AsyncExitStack
    variables: Variables
    """Those that every party gets. Services add their addresses."""
    is_guarded: bool = False
    """A real job under `guard`, and no trial."""
    charge: Callable[[Billed], None] = lambda bill: None
    toxiproxy: Toxiproxy | None = None
    agent_variables: Variables = field(default_factory=dict)
    """Those that only the agent gets, over the others."""
    fault_free_routes: dict[str, Callable[[], str]] = field(default_factory=dict)
    """By variable, what opens a way to that service which passes no fault even while the agent runs."""
    ways_in: dict[str, Handler] = field(default_factory=dict)
    """By service, how a reflex that falls back to it gets there, through its faults."""
    stand_ins: dict[str, StandIns] = field(default_factory=dict)
    shim_folders: list[Path] = field(default_factory=list)
    """They come first on the agent's PATH, whatever its `env` says."""
    agent_process: Process | SandboxedProcess | None = None
    """What `kill_agent` signals: the agent's server, or else its command."""
    drift_watch: DriftWatch | None = None
    """Only where a drift meets a `change` rule."""
    agent_started: trio.Event = field(default_factory=trio.Event)
    props: list[Path] = field(default_factory=list)
    """Files of the harness that `variables` name, and which a sandbox must therefore show."""

    @property
    def recorder(self) -> Recorder:
        return self.gateway.recorder

    @cached_property
    def state_folder(self) -> Path:
        """HK_TRIAL_DIR, which the agent is not told of."""
        return self.new_folder()

    @cached_property
    def fault_free_variables(self) -> Variables:
        before = set(self.gateway.ports)
        variables = {variable: open_route() for variable, open_route in self.fault_free_routes.items()}
        self.gateway.fault_free_routes |= self.gateway.ports.keys() - before
        return variables

    def new_private_dirs(self) -> PrivateDirs:
        return PrivateDirs(self.new_folder(), self.new_folder())

    def trusted_environment(
        self, party: EnvOwner, given: Variables, private_dirs: PrivateDirs | None = None
    ) -> Variables:
        """For services and checks. A secret that they ask for by name is the real one, not a stand-in."""
        shared = {name: value for name, value in self.variables.items() if name not in party.pass_env}
        variables = shared | {"HK_TRIAL_DIR": str(self.state_folder)} | given
        return self._environment(party, variables, private_dirs or self.new_private_dirs())

    def server_folder(self, started_in: Path | None) -> Path:
        """Where a stdio server runs, if its client starts it from this folder."""
        return started_in if started_in and started_in.is_dir() else self.cwd

    def _environment(self, party: EnvOwner, variables: Variables, private_dirs: PrivateDirs) -> Variables:
        return private_environment(party, variables, *private_dirs)

    def housekeeping_environment(self) -> Variables:
        """For `reset` and `refresh`: the host's, with ways to the services that pass no fault."""
        ours = {name: value for name, value in self.variables.items() if name.startswith("HK_")}
        ours |= {**self.fault_free_variables, "HK_TRIAL_DIR": str(self.state_folder)}
        return past_proxies({**os.environ, **ours}, ours)


@dataclass(kw_only=True)
class TrialContext(ServiceContext):
    """With a worktree, and a private home for the agent."""

    slot: Slot
    sandbox_policy: SandboxPolicy | None
    meet_agent: Callable[[Variables], None]
    """Shown the agent's variables, which hold the folders and ports that only this trial has."""

    @cached_property
    def kept_pythons(self) -> list[Path]:
        """Behind the virtual environments that `setup` made. First read before the agent can edit them."""
        kept = (self.slot.worktree / path.strip("/") for path in self.campaign.workspace.keep)
        return [folder for folder in map(base_of, kept) if folder]

    def server_folder(self, started_in: Path | None) -> Path:
        if (
            self.sandbox_policy
        ):  # The server is outside the sandbox, and `python -m` or npx loads code from its folder.
            return self.new_folder()
        if (
            started_in
            and (redirection := self.slot.redirection)
            and not started_in.is_relative_to(self.slot.worktree)
        ):
            inner = redirection.checkout.inner(str(started_in))
            started_in = self.slot.worktree / inner if inner else started_in
        return super().server_folder(started_in)

    def _environment(self, party: EnvOwner, variables: Variables, private_dirs: PrivateDirs) -> Variables:
        """A service with a folder of its own is the user's, and has no part in the worktree. What runs
        outside the sandbox loads no code that an agent could have written."""
        if isinstance(party, Service) and (party.start or party.cwd):
            return super()._environment(party, variables, private_dirs)
        runs_worktree = self.sandbox_policy is None or isinstance(party, Agent | Task)
        return private_environment(
            party, variables, *private_dirs, self.slot.redirection, runs_worktree=runs_worktree
        )

    def agent_is_busy(self) -> bool:
        """A sandbox has process ids of its own, so there it is taken to be."""
        return not isinstance(self.agent_process, Process) or is_computing(self.agent_process.pid)

    @cached_property
    def real_addresses(self) -> RealAddresses:
        return RealAddresses(self.campaign, self.variables)

    def _pointed_at_the_gateway(self, env: Variables, names: set[str]) -> Variables:
        moved, redactor = self.real_addresses.in_variables(env, names), self.recorder.redactor
        for name, value in moved.items():  # the rest of a secret address is as secret as before
            rest = value.partition(f"{LOOPBACK}:")[2].lstrip("0123456789")
            if len(rest) >= MIN_SECRET_LENGTH and redactor.text(env[name]) == REDACTED:
                redactor.add([value])
        return moved

    def agent_environment(self, agent: EnvOwner, given: Variables, private_dirs: PrivateDirs) -> Variables:
        variables = self.variables | self.agent_variables | given
        env = self._environment(agent, variables, private_dirs)
        env |= self._pointed_at_the_gateway(env, {*agent.pass_env, *agent.env})
        if shims := os.pathsep.join(map(str, self.shim_folders)):
            env["PATH"] = shims + os.pathsep + env["PATH"]
            # Many agents run their commands in a login shell, where /etc/profile sets PATH anew.
            for name in (".profile", ".zprofile"):
                (private_dirs.home / name).write_bytes(
                    os.fsencode(f'export PATH={shlex.quote(shims)}:"$PATH"\n')
                )
        self.meet_agent(env)
        return env
