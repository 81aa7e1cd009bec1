"""Running the agent until it ends or its time does."""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from itertools import count
from pathlib import Path

import trio

from hardknock_chaos.campaign.commands.needs import files_of
from hardknock_chaos.campaign.model.variables import argv_of, expand
from hardknock_chaos.common.loopback import LOOPBACK
from hardknock_chaos.common.settings import Command
from hardknock_chaos.dojo import files
from hardknock_chaos.gateway.recovery.driver import ArmedReflex
from hardknock_chaos.history import Exited, Noted, Reacted
from hardknock_chaos.processes.bounded import BoundedBytes
from hardknock_chaos.processes.client import Process, Supervisor
from hardknock_chaos.processes.sandbox.bubblewrap import Sandbox, SandboxedProcess
from hardknock_chaos.reflexes.restart import Restart
from hardknock_chaos.trial.agent.output import Output, Stream
from hardknock_chaos.trial.agent.sdk_variables import sdk_variables
from hardknock_chaos.trial.context import TrialContext
from hardknock_chaos.trial.environment.variables import Variables
from hardknock_chaos.trial.sandbox import confinement
from hardknock_chaos.trial.services.ports import accepts, reserved_port, state_of
from hardknock_chaos.verdicts.crashes import crash_in

_LAST_WORDS = 0.3
_STDERR_READ = 2**17
_LONGEST_CRASH = 200
_GAVE_UP_WAITING = (28, 124)  # as curl and timeout(1) exit


async def run_agent(
    context: TrialContext,
    output: Output,
    recoveries: Sequence[ArmedReflex] = (),
    *,
    expects_stop: bool = False,
) -> Exited:
    """When this returns, every process of the agent is dead and the gateway is calm."""
    agent = context.agent
    private_dirs, given = context.new_private_dirs(), sdk_variables(context, agent)
    port = context.cleanup.enter_context(reserved_port()) if agent.start else None
    if port:
        given |= {"HK_PORT": str(port), "HK_AGENT_URL": f"http://{LOOPBACK}:{port}"}
    env = context.agent_environment(agent, given, private_dirs)
    _write_home_files(context, env, private_dirs.home)
    enter = await confinement(context, env, files_of(agent, context.campaign), private_dirs)
    for restarts in count():
        async with enter() as place:
            if not restarts:
                context.gateway.start_injecting()
            exited = await _Performance(context, place, env, output).run(port, expects_stop)
        if (restart := restart_after(recoveries, exited, restarts)) is None:
            break
        context.recorder.add(restart)
        context.agent_process = None
    await context.gateway.stop_injecting()
    for folder in private_dirs:  # what the agent left there is in no patch, so no check may lean on it
        await files.clear_away(folder)
    return exited


def restart_after(recoveries: Sequence[ArmedReflex], exited: Exited, restarts: int) -> Reacted | None:
    for recovery in recoveries:
        if isinstance(recovery.strategy, Restart) and recovery.strategy.restarts(exited.exit_code, restarts):
            after = "a hang" if exited.exit_code is None else f"exit {exited.exit_code}"
            return Reacted(reflex=recovery.id, action="restart", after=after)
    return None


class _Performance:
    def __init__(
        self, context: TrialContext, place: Supervisor | Sandbox, env: Variables, output: Output
    ) -> None:
        self._context = context
        self._place = place
        self._agent = context.agent
        self._env = env
        self._output = output
        self._ended_in_a_timeout = False
        self._server_died = False
        self._deadline = trio.current_time() + context.agent.timeout

    async def run(self, port: int | None, expects_stop: bool) -> Exited:
        if self._agent.start is None or port is None:
            return await self._run_command()
        # What a server logs is not the agent's answer, so it stays out of HK_STDOUT.
        async with self._running(self._agent.start, "The agent's server", stdout_as="stderr") as server:
            with trio.move_on_at(self._deadline):
                await accepts(port, server, self._place if isinstance(self._place, Sandbox) else None)
            if server.returncode or trio.current_time() >= self._deadline:
                self._server_died = bool(server.returncode)
                self._context.recorder.add(Noted(text="The agent's server never listened on HK_PORT."))
                return self._context.recorder.add(Exited(exit_code=server.returncode or None))
            exited = await self._run_command()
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

    async def _run_command(self) -> Exited:
        exit_code = None
        async with self._running(self._agent.command, "The agent", stdout_as="stdout") as process:
            with trio.move_on_at(self._deadline):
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
            context.agent_process = context.agent_process or process
            context.agent_started.set()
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


def _write_home_files(context: TrialContext, env: Variables, home: Path) -> None:
    for name, text in context.agent.home_files.items():
        path = home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(
            context.real_addresses.in_text(expand(text, env)), encoding="utf-8", errors="surrogateescape"
        )
