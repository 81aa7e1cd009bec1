"""Runs the agent until it ends or its time is up."""

import re
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import count

import trio

from hardknock_chaos.campaign.model.variables import argv_of
from hardknock_chaos.common.settings import Command
from hardknock_chaos.dojo import files
from hardknock_chaos.gateway.recovery.driver import ArmedReflex
from hardknock_chaos.history import Exited, Noted, Reacted
from hardknock_chaos.processes.bounded import BoundedBytes
from hardknock_chaos.processes.client import Process, Supervisor
from hardknock_chaos.processes.sandbox.bubblewrap import Sandbox, SandboxedProcess
from hardknock_chaos.trial.agent.output import Output, Stream
from hardknock_chaos.trial.agent.setup import AgentSetup
from hardknock_chaos.trial.context import TrialContext
from hardknock_chaos.trial.environment.variables import Variables
from hardknock_chaos.trial.load.machine import is_computing
from hardknock_chaos.trial.services.ports import accepts, state_of
from hardknock_chaos.verdicts.crashes import crash_in

_LAST_WORDS = 0.3
_STDERR_READ = 2**17
_LONGEST_CRASH = 200
_GAVE_UP_WAITING = (28, 124)  # as curl and timeout(1) exit


class AgentRunner:
    """Runs a trial's agent, and restarts it if a reflex says so."""

    def __init__(self, context: TrialContext, output: Output) -> None:
        self.process: Process | SandboxedProcess | None = None
        """What `kill_agent` signals: the agent's server, or else its command."""
        self.started = trio.Event()
        self._context = context
        self._output = output

    async def run(self, setup: AgentSetup, reflexes: Sequence[ArmedReflex], *, expects_stop: bool) -> Exited:
        """Faults are on only during this call. When it returns, every process of the agent is dead."""
        context = self._context
        open_place = await context.confine(setup.env, setup.readable, setup.private_dirs)
        for restarts in count():
            async with open_place() as place:
                if not restarts:
                    context.gateway.start_injecting()
                launch = _Launch(context, place, setup.env, self._output, self._note_start)
                exited = await launch.run(setup.port, expects_stop)
            if (restart := restart_after(reflexes, exited, restarts)) is None:
                break
            context.recorder.add(restart)
            self.process = None
        await context.gateway.stop_injecting()
        for folder in setup.private_dirs:  # What the agent left there is in no patch, so no check may use it.
            await files.clear_away(folder)
        return exited

    def is_busy(self) -> bool:
        """Whether the agent wants a core. One in a sandbox has process ids of its own, and counts as busy."""
        return not isinstance(self.process, Process) or is_computing(self.process.pid)

    def _note_start(self, process: Process | SandboxedProcess) -> None:
        self.process = self.process or process
        self.started.set()


def restart_after(recoveries: Sequence[ArmedReflex], exited: Exited, restarts: int) -> Reacted | None:
    for recovery in recoveries:
        if recovery.strategy.restarts(exited.exit_code, restarts):
            after = "a hang" if exited.exit_code is None else f"exit {exited.exit_code}"
            return Reacted(reflex=recovery.id, action="restart", after=after)
    return None


@dataclass
class _Launch:
    """One start of the agent: its server if it has one, and then its command."""

    _context: TrialContext
    _place: Supervisor | Sandbox
    _env: Variables
    _output: Output
    _on_start: Callable[[Process | SandboxedProcess], None]
    _ended_in_a_timeout: bool = False
    _server_died: bool = False

    async def run(self, port: int | None, expects_stop: bool) -> Exited:
        agent = self._context.agent
        deadline = trio.current_time() + agent.timeout
        if agent.start is None or port is None:
            return await self._run_command(deadline)
        # What a server logs is not the agent's answer, so it stays out of HK_STDOUT.
        async with self._running(agent.start, "The agent's server", stdout_as="stderr") as server:
            with trio.move_on_at(deadline):
                await accepts(port, server, self._place if isinstance(self._place, Sandbox) else None)
            if server.returncode or trio.current_time() >= deadline:
                self._server_died = bool(server.returncode)
                self._context.recorder.add(Noted(text="The agent's server never listened on HK_PORT."))
                return self._context.recorder.add(Exited(exit_code=server.returncode or None))
            exited = await self._run_command(deadline)
            if exited.exit_code:  # a server that is crashing drops its connections before it says why
                with trio.move_on_after(_LAST_WORDS):
                    await server.wait()
                if server.returncode or expects_stop:
                    await self._examine(server, port, exited.exit_code)
            return exited

    async def _examine(self, server: Process | SandboxedProcess, port: int, exit_code: int) -> None:
        """Note whether the command failed because its server died or hung."""
        if isinstance(self._place, Sandbox):
            state = "serving" if await self._place.is_listening(port) else "closed"
        else:
            state = await state_of(port)
        if server.returncode or state == "closed":
            with trio.move_on_after(_LAST_WORDS):  # so that what it crashed in is read
                await server.wait()
            self._server_died = True
        elif state == "stuck" or exit_code in _GAVE_UP_WAITING or self._ended_in_a_timeout:
            self._context.recorder.add(
                Noted(text="The agent's server stopped answering.", code="server_hung")
            )

    async def _run_command(self, deadline: float) -> Exited:
        exit_code = None
        async with self._running(self._context.agent.command, "The agent", stdout_as="stdout") as process:
            with trio.move_on_at(deadline):
                exit_code = await process.wait()
            return self._context.recorder.add(Exited(exit_code=exit_code))

    @asynccontextmanager
    async def _running(
        self, command: Command, who: str, stdout_as: Stream
    ) -> AsyncIterator[Process | SandboxedProcess]:
        context, env = self._context, self._env
        stdout, stderr = BoundedBytes(_STDERR_READ), BoundedBytes(_STDERR_READ)
        async with (
            self._place.start(argv_of(command, env), env=env, cwd=context.cwd) as process,
            trio.open_nursery() as readers,
        ):
            self._on_start(process)
            readers.start_soon(self._output.collect, stdout_as, process.stdout, stdout)
            readers.start_soon(self._output.collect, "stderr", process.stderr, stderr)
            yield process
            exit_code = process.returncode
            await process.kill()
        is_merged = not stderr.value()  # as by 2>&1
        text = (stdout if is_merged else stderr).value().decode(errors="replace")
        if exit_code and (crash := crash_in(text, exit_code, is_merged=is_merged)):
            self._ended_in_a_timeout = re.search(r"Timeout|timed out", crash.error) is not None
            code = "programming_error" if crash.is_programming_error(text) else "uncaught_error"
            said = context.recorder.redactor.text(crash.text)[:_LONGEST_CRASH].rstrip(".")
            context.recorder.add(
                Noted(text=f"{who} ended in {said}.", code="server_died" if self._server_died else code)
            )
        elif self._server_died:
            how = f" with exit {exit_code}" if exit_code else ""
            context.recorder.add(Noted(text=f"{who} died{how}.", code="server_died"))
