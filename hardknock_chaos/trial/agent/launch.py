"""Runs the agent until it ends or its time is up."""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import trio

from hardknock_chaos.common.settings import Command
from hardknock_chaos.dojo import files
from hardknock_chaos.faults.base import Fault, never_end
from hardknock_chaos.gateway.core.recorder import ENDLESS_ATTEMPTS
from hardknock_chaos.gateway.recovery.driver import ArmedReflex
from hardknock_chaos.history import Exited, Fired, Noted, Prompted, Reacted, Restarted
from hardknock_chaos.processes.bounded import BoundedBytes
from hardknock_chaos.processes.client import Process
from hardknock_chaos.processes.sandbox.bubblewrap import Sandbox, SandboxedProcess
from hardknock_chaos.trial.agent.output import AgentOutput, Stream
from hardknock_chaos.trial.agent.setup import AgentSetup
from hardknock_chaos.trial.agent.time_limit import imposed_on
from hardknock_chaos.trial.context import Place, TrialContext
from hardknock_chaos.trial.load.machine import is_computing
from hardknock_chaos.trial.services.ports import accepts, state_of
from hardknock_chaos.verdicts.crashes import Crash, crash_in

_CRASH_GRACE = 0.3
_LAST_OUTPUT_GRACE = 2.0
_MAX_SEARCHED = 2**17
_MAX_CRASH_TEXT = 200
_GAVE_UP_WAITING = (28, 124)  # as curl and timeout(1) exit
_DEFAULT_RAN_OUT = (
    "The agent was ended by the default `timeout`: 10m, plus what faults made it wait. "
    "If it has longer in real use, set the agent's `timeout`."
)
_ENDED_IN_A_LOOP = (
    f"The agent was ended after {ENDLESS_ATTEMPTS:,} attempts at one call, under a fault that never ends. "
    "To let it go on, set the agent's `timeout`."
)

AgentProcess = Process | SandboxedProcess


class AgentRunner:
    """Runs a trial's agent, once for each of its `turns`, and restarts it if a fault or a reflex says so."""

    def __init__(
        self, context: TrialContext, output: AgentOutput, faults: Sequence[Fault], turns: Sequence[str] = ()
    ) -> None:
        self.process: AgentProcess | None = None
        """What `kill_agent` signals: the agent's server, or else its command."""
        self.started = trio.Event()
        self.restart_is_due = trio.Event()
        """Set when the present start of the agent has had a signal with `restart`."""
        self._context = context
        self._clock = context.recorder.clock
        self._output = output
        self._faults = faults
        self._turns = turns
        self._turn = 0
        """The number of the turn under way, in a conversation."""
        self._next_turn_is_due = False
        self._ended_in_a_timeout = self._server_died = self._was_in_a_loop = False

    async def run(self, setup: AgentSetup, reflexes: Sequence[ArmedReflex], *, expects_stop: bool) -> Exited:
        """Faults are on only during this call. When it returns, every process of the agent is dead."""
        context = self._context
        open_place = await context.confine(setup.env, setup.readable, setup.private_dirs)
        by_reflexes = 0
        while True:
            async with open_place() as place:
                if not self.started.is_set():
                    context.gateway.start_injecting()
                    if self._turns:
                        self._begin_turn()
                exited = await self._launch(place, setup, expects_stop)
            if self.restart_is_due.is_set() and exited.exit_code is not None:
                context.recorder.add(Restarted())
            elif restart := restart_after(reflexes, exited, by_reflexes):
                context.recorder.add(restart)
                by_reflexes += 1
            else:
                break
            self.restart_is_due = trio.Event()
            self.process, self._ended_in_a_timeout, self._server_died = None, False, False
        await context.gateway.stop_injecting()
        for folder in setup.private_dirs:  # What the agent left there is in no patch, so no check may use it.
            await files.remove_async(folder)
        return exited

    def is_busy(self) -> bool:
        """Whether the agent wants a core. One in a sandbox has process ids of its own, and counts as busy."""
        return not isinstance(self.process, Process) or is_computing(self.process.pid)

    async def _launch(self, place: Place, setup: AgentSetup, expects_stop: bool) -> Exited:
        """Start the agent once: its server if it has one, and then its command, from the turn under way."""
        agent, port = self._context.agent, setup.port
        deadline = self._clock.now() + agent.timeout
        if agent.start is None or port is None:
            return await self._converse(place, setup, deadline, expects_stop)
        # What a server logs is not the agent's answer, so it stays out of HK_STDOUT.
        async with self._running(place, setup, agent.start, "The agent's server", "stderr") as server:
            with self._clock.timeout(agent.timeout):
                await accepts(port, server, place if isinstance(place, Sandbox) else None)
            if server.returncode or self._clock.now() >= deadline:
                self._server_died = bool(server.returncode)
                self._context.recorder.add(Noted(text="The agent's server never listened on HK_PORT."))
                return self._context.recorder.add(Exited(exit_code=server.returncode or None))
            exited = await self._converse(place, setup, deadline, expects_stop)
            if exited.exit_code and not self.restart_is_due.is_set():
                # A crashing server drops its connections before it says why.
                with trio.move_on_after(_CRASH_GRACE):
                    await server.wait()
                if server.returncode or expects_stop:
                    await self._examine_server(place, server, port, exited.exit_code)
            return exited

    async def _examine_server(self, place: Place, server: AgentProcess, port: int, exit_code: int) -> None:
        """Note whether the command failed because its server died or hung."""
        if isinstance(place, Sandbox):
            state = "serving" if await place.is_listening(port) else "closed"
        else:
            state = await state_of(port)
        if server.returncode or state == "closed":
            with trio.move_on_after(_CRASH_GRACE):  # Wait for its traceback.
                await server.wait()
            self._server_died = True
        elif state == "stuck" or exit_code in _GAVE_UP_WAITING or self._ended_in_a_timeout:
            text = "The agent's server stopped answering."
            self._context.recorder.add(Noted(text=text, code="server_hung"))

    async def _converse(self, place: Place, setup: AgentSetup, deadline: float, expects_stop: bool) -> Exited:
        """Run the command for each turn that is left, until one does not exit 0."""
        server = self.process
        while True:
            own = setup.in_turn(self._turn, self._turns[self._turn - 1]) if self._turns else setup
            exited = await self._run_command(place, own, deadline, expects_stop)
            if not self._next_turn_is_due:
                return exited
            self.process, deadline = server, self._clock.now() + self._context.agent.timeout
            self._begin_turn()

    def _begin_turn(self) -> None:
        self._turn, self._next_turn_is_due = self._turn + 1, False
        text = self._turns[self._turn - 1]
        self._context.recorder.begin_turn(Prompted(turn=self._turn, turns=len(self._turns), text=text))
        self._output.begin_turn()

    async def _run_command(
        self, place: Place, setup: AgentSetup, deadline: float, expects_stop: bool
    ) -> Exited:
        exit_code, recorder = None, self._context.recorder
        async with self._running(place, setup, self._context.agent.command, "The agent", "stdout") as process:
            async with trio.open_nursery() as waiting:
                if expects_stop and not self._has_own_timeout and never_end(self._faults):
                    waiting.start_soon(self._end_a_loop, waiting.cancel_scope)
                with self._clock.skipping():
                    while (
                        exit_code is None and (left := deadline + self._extension() - self._clock.now()) > 0
                    ):
                        with self._clock.timeout(left):
                            exit_code = await self._end_of(process)
                waiting.cancel_scope.cancel()
            exited = recorder.add(Exited(exit_code=exit_code))
            is_done = exit_code == 0 and not self.restart_is_due.is_set()
            self._next_turn_is_due = is_done and self._turn < len(self._turns)
        if exit_code is None and not self._has_own_timeout:
            text = _ENDED_IN_A_LOOP if self._was_in_a_loop else _DEFAULT_RAN_OUT
            recorder.add(Noted(text=text, warns=True, code="default_timeout"))
        return exited

    async def _end_a_loop(self, waiting: trio.CancelScope) -> None:
        """A loop with no pause has no idle time to skip, and would fill the history before it timed out."""
        await self._context.recorder.retries_endlessly.wait()
        self._was_in_a_loop = True
        waiting.cancel()

    async def _end_of(self, command: AgentProcess) -> int:
        """The command's exit code or, if it ends sooner, that of a server which is to be restarted."""
        if (server := self.process) is None or server is command:
            return await command.wait()
        codes = []

        async def wait_for(process: AgentProcess) -> None:
            if process is server:
                await self.restart_is_due.wait()
            codes.append(await process.wait())
            either.cancel_scope.cancel()

        async with trio.open_nursery() as either:
            either.start_soon(wait_for, command)
            either.start_soon(wait_for, server)
        return codes[0]

    @property
    def _has_own_timeout(self) -> bool:
        return "timeout" in self._context.agent.model_fields_set

    def _extension(self) -> float:
        """The default timeout must not become the breaking point of an agent that waits out a fault."""
        return 0.0 if self._has_own_timeout else imposed_on(self._context.recorder.history, self._faults)

    @asynccontextmanager
    async def _running(
        self, place: Place, setup: AgentSetup, command: Command, who: str, stdout_as: Stream
    ) -> AsyncIterator[AgentProcess]:
        context, env = self._context, setup.env
        argv = setup.argv_of(command)
        stdout, stderr = BoundedBytes(_MAX_SEARCHED), BoundedBytes(_MAX_SEARCHED)
        async with (
            place.start(argv, env=env, cwd=context.cwd) as process,
            trio.open_nursery() as readers,
        ):
            self.process = self.process or process
            self.started.set()
            readers.start_soon(self._output.collect, stdout_as, process.stdout, stdout)
            readers.start_soon(self._output.collect, "stderr", process.stderr, stderr)
            yield process
            exit_code = process.returncode
            if self._next_turn_is_due and isinstance(process, SandboxedProcess):
                await process.kill_group()
                readers.cancel_scope.relative_deadline = _LAST_OUTPUT_GRACE  # A daemon may hold the pipes.
            await process.kill()
        if exit_code and (crash := self._crash(exit_code, stdout, stderr)):
            self._ended_in_a_timeout = re.search(r"Timeout|timed out", crash.error) is not None
            code = "programming_error" if crash.is_programming_error else "uncaught_error"
            said = context.recorder.redactor.text(crash.text)[:_MAX_CRASH_TEXT].rstrip(".")
            code = "server_died" if self._server_died else code
            context.recorder.add(Noted(text=f"{who} ended in {said}.", code=code))
        elif self._server_died:
            how = f" with exit {exit_code}" if exit_code else ""
            context.recorder.add(Noted(text=f"{who} died{how}.", code="server_died"))

    def _crash(self, exit_code: int, stdout: BoundedBytes, stderr: BoundedBytes) -> Crash | None:
        out, err = (each.value().decode(errors="replace") for each in (stdout, stderr))
        fired = next(iter(self._context.recorder.history.of(Fired)), None)
        lines = self._output.stderr_lines_since(fired.at_ms) if fired else 0
        since_fault = "\n".join(err.rstrip("\n").split("\n")[-lines:]) if lines else ""
        return crash_in(err, exit_code, stdout=out, since_fault=since_fault)


def restart_after(reflexes: Sequence[ArmedReflex], exited: Exited, restarts: int) -> Reacted | None:
    for reflex in reflexes:
        if reflex.strategy.restarts(exited.exit_code, restarts):
            after = "a hang" if exited.exit_code is None else f"exit {exited.exit_code}"
            return Reacted(reflex=reflex.id, action="restart", after=after)
    return None
