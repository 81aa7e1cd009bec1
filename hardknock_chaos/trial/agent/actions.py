"""Performs the effects that act on the trial itself."""

import signal
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field

import trio

from hardknock_chaos.campaign.model.tasks import Task
from hardknock_chaos.campaign.model.variables import argv_of
from hardknock_chaos.faults.acting import ActingFault
from hardknock_chaos.faults.base import Fault
from hardknock_chaos.faults.effects import Act, RunCommand, SignalAgent
from hardknock_chaos.faults.schedule import Schedule
from hardknock_chaos.history import Changed, Fired, Noted, Spared
from hardknock_chaos.trial.agent.drift_watch import DriftWatch
from hardknock_chaos.trial.context import ServiceContext, TrialContext
from hardknock_chaos.trial.services.hooks import how_it_failed
from hardknock_chaos.verdicts.forbidden import Rulebook

_DRIFT_TIMEOUT = 60.0


@dataclass
class _Drift:
    env: dict[str, str] = field(default_factory=dict)
    pass_env: tuple[str, ...] = ()


async def perform(context: ServiceContext, act: Act, fire: Callable[[], object]) -> None:
    if isinstance(act, SignalAgent):
        await _signal_agent(context, act, fire)
    elif isinstance(act, RunCommand):
        env = context.trusted_environment(_Drift(), context.fault_free_variables)
        argv = argv_of(act.command, env)
        try:
            async with (
                context.drift_watch.drifting(context.agent_process) if context.drift_watch else nullcontext()
            ):
                finished = await context.supervisor.run(
                    argv, env=env, cwd=context.cwd, timeout=_DRIFT_TIMEOUT
                )
        except* trio.Cancelled:
            text = "The command of drift was stopped half-way, as the agent did not wait for it."
            context.recorder.add(Noted(text=text, spoils="inconclusive", code="drift_failed"))
            raise
        if finished.exit_code == 0:
            fire()
        else:
            context.recorder.add(
                Noted(
                    text=f"The command of drift {how_it_failed(finished)}",
                    spoils="error",
                    code="drift_failed",
                )
            )


async def watch_drift(context: TrialContext, task: Task, faults: Sequence[Fault]) -> None:
    """Call it before the agent starts."""
    if any(rule.change for rule in task.forbid) and any(fault.kind == "drift" for fault in faults):
        context.drift_watch = DriftWatch(context.slot.worktree, Rulebook.of(task.forbid, context.campaign))
        await context.drift_watch.begin()


async def excuse_drift(context: ServiceContext) -> None:
    """Call it once the history holds the agent's changes."""
    if context.drift_watch and (unlisted := await context.drift_watch.apportion(context.recorder.history)):
        context.recorder.add(Changed(paths=unlisted, undone=True))


async def _signal_agent(context: ServiceContext, act: SignalAgent, fire: Callable[[], object]) -> None:
    process = context.agent_process
    if process is None or (process.returncode is not None and not context.agent.start):
        return
    # A server that has exited may have left a child to serve, which a signal reaches only in its group.
    if process.returncode is None or await process.signal(0):
        fire()
        await process.signal(signal.Signals[act.signal])
    elif process.returncode == 0:
        text = "kill_agent cannot reach the agent's server, which has detached. Run it in the foreground."
        context.recorder.add(Noted(text=text, warns=True))


async def strike_by_the_clock(context: ServiceContext, schedule: Schedule) -> None:
    """Start it with the agent, and cancel it when the agent ends."""
    fault = schedule.fault
    if not isinstance(fault, ActingFault) or fault.service is not None or fault.is_off:
        return
    await context.agent_started.wait()
    await trio.sleep(max(0, fault.after - context.recorder.elapsed))
    if not schedule.draws_a_hit():
        context.recorder.add(Spared(fault=schedule.index))
        return
    act = fault.act()
    await perform(
        context,
        act,
        lambda: context.recorder.add(Fired(fault=schedule.index, kind=fault.kind, detail=act.detail)),
    )
