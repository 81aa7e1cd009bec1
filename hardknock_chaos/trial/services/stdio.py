"""An MCP server on stdio, started whenever the agent runs its shim."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path

from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.campaign.model.variables import argv_of, service_variable
from hardknock_chaos.gateway.pipeline.pipeline import PipelineSettings
from hardknock_chaos.processes.client import Process
from hardknock_chaos.trial.context import ServiceContext


async def add(context: ServiceContext, pipeline: PipelineSettings, service: Service) -> None:
    def start_server(started_in: Path | None) -> AbstractAsyncContextManager[Process]:
        assert service.stdio is not None
        env = context.trusted_environment(service, {})
        cwd = service.cwd or context.server_folder(started_in)
        return context.supervisor.start(argv_of(service.stdio, env), env=env, cwd=cwd, stdin=True)

    executable = context.new_folder() / "server"
    context.ways_in[pipeline.service] = context.gateway.add_stdio(pipeline, start_server, executable)
    context.props.append(executable)
    context.variables[service_variable(pipeline.service, "COMMAND")] = str(executable)
