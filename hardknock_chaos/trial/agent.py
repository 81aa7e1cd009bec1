"""Running the agent until it ends or its time does."""

from pathlib import Path

import trio

from hardknock_chaos.campaign.schema import Agent
from hardknock_chaos.campaign.variables import argv_of, expand
from hardknock_chaos.history import Exited
from hardknock_chaos.trial.environment import Variables
from hardknock_chaos.trial.output import Output
from hardknock_chaos.trial.services import sdk_variables
from hardknock_chaos.trial.stage import Stage


async def run_agent(stage: Stage, output: Output) -> Exited:
    """When this returns, every process of the agent is dead and the gateway is calm."""
    agent = stage.campaign.agents[stage.spec.order.subject.agent]
    home = stage.slot.new_folder()
    env = stage.environment(agent, sdk_variables(stage), home)
    _write_home_files(agent, env, home)
    exit_code = None
    stage.gateway.arm()
    async with (
        stage.supervisor.start(argv_of(agent.command, env), env=env, cwd=stage.cwd) as process,
        trio.open_nursery() as readers,
    ):
        readers.start_soon(output.collect, "stdout", process.stdout)
        readers.start_soon(output.collect, "stderr", process.stderr)
        with trio.move_on_after(agent.timeout):
            exit_code = await process.wait()
        exited = stage.recorder.add(Exited(exit_code=exit_code))
        await process.kill()
    await stage.gateway.disarm()
    return exited


def _write_home_files(agent: Agent, env: Variables, home: Path) -> None:
    for name, text in agent.home_files.items():
        path = home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(expand(text, env), encoding="utf-8", errors="surrogateescape")
