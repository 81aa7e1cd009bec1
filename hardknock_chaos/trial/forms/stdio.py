"""An MCP server on stdio, started whenever the agent runs its shim."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path

from hardknock_chaos.campaign.services import Service
from hardknock_chaos.campaign.variables import argv_of, service_variable
from hardknock_chaos.dojo.processes import Process
from hardknock_chaos.gateway.lane import LaneSettings
from hardknock_chaos.trial.stage import Stage


async def add(stage: Stage, lane: LaneSettings, service: Service) -> None:
    def start_server(started_in: Path | None) -> AbstractAsyncContextManager[Process]:
        assert service.stdio is not None
        env = stage.trusted_environment(service, {})
        cwd = service.cwd or stage.server_folder(started_in)
        return stage.supervisor.start(argv_of(service.stdio, env), env=env, cwd=cwd, stdin=True)

    executable = stage.new_folder() / "server"
    stage.ways_in[lane.service] = stage.gateway.add_stdio(lane, start_server, executable)
    stage.props.append(executable)
    stage.variables[service_variable(lane.service, "COMMAND")] = str(executable)
