"""Performs the faults that act on the trial itself: `kill_agent` and `drift`."""

import signal
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass

import trio

from hardknock_chaos.campaign.model.host import HostUser
from hardknock_chaos.campaign.model.variables import argv_of
from hardknock_chaos.faults.acting import ActingFault
from hardknock_chaos.faults.effects import Act, RunCommand, SignalAgent
from hardknock_chaos.faults.schedule import Schedule
from hardknock_chaos.history import Fired, Noted, Spared
from hardknock_chaos.trial.agent.drift_watch import DriftWatch
from hardknock_chaos.trial.agent.launch import AgentRunner
from hardknock_chaos.trial.context import ServiceContext
from hardknock_chaos.trial.services.attach import Services
from hardknock_chaos.trial.services.commands import how_it_failed

_DRIFT_TIMEOUT = 60.0


@dataclass(frozen=True)
class FaultActions:
    """Signals the agent or runs a drift's command, when the gateway or the clock calls for it."""

    context: ServiceContext
    services: Services
    agent: AgentRunner
    drift_watch: DriftWatch | None

    async def perform(self, act: Act, fire: Callable[[], object]) -> None:
        """`fire` records the fault, and is called only if the action takes effect."""
        if isinstance(act, SignalAgent):
            await self._signal_agent(act, fire)
        elif isinstance(act, RunCommand):
            with self.context.recorder.clock.outside():
                await self._drift(act, fire)

    async def strike_on_time(self, schedule: Schedule) -> None:
        """Perform a fault that has no service, at its `after`. Cancel this task when the agent ends."""
        fault, recorder = schedule.fault, self.context.recorder
        if not isinstance(fault, ActingFault) or fault.service is not None or fault.is_off:
            return
        await self.agent.started.wait()
        await recorder.clock.sleep(fault.after - recorder.elapsed)
        if not schedule.draws_a_hit():
            recorder.add(Spared(fault=schedule.index))
            return
        act = fault.act()
        fired = Fired(fault=schedule.index, kind=fault.kind, detail=act.detail)
        await self.perform(act, lambda: recorder.add(fired))

    async def _signal_agent(self, act: SignalAgent, fire: Callable[[], object]) -> None:
        process = self.agent.process
        if process is None or (process.returncode is not None and not self.context.agent.start):
            return
        # A server that has exited may have left a child to serve, which a signal reaches only in its group.
        if process.returncode is None or await process.signal(0):
            fire()
            if act.restart:
                self.agent.restart_is_due.set()
            await process.signal(signal.Signals[act.signal])
        elif process.returncode == 0:
            text = "kill_agent cannot reach the agent's server, which has detached. Run it in the foreground."
            self.context.recorder.add(Noted(text=text, warns=True))

    async def _drift(self, act: RunCommand, fire: Callable[[], object]) -> None:
        context, no_settings = self.context, HostUser()
        env = self.services.trusted_environment(no_settings, self.services.fault_free_variables)
        argv, watch = argv_of(act.command, env), self.drift_watch
        try:
            async with watch.drifting(self.agent.process, may_undo=act.may_undo) if watch else nullcontext():
                done = await context.supervisor.run(argv, env=env, cwd=context.cwd, timeout=_DRIFT_TIMEOUT)
        except* trio.Cancelled:
            text = "The command of drift was stopped half-way, as the agent did not wait for it."
            context.recorder.add(Noted(text=text, spoils="inconclusive", code="drift_failed"))
            raise
        if done.exit_code == 0:
            fire()
        else:
            text = f"The command of drift {how_it_failed(done)}"
            context.recorder.add(Noted(text=text, spoils="error", code="drift_failed"))
