"""Attaches an MCP server on stdio, which is started whenever the agent runs its shim."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.campaign.model.variables import argv_of, service_variable
from hardknock_chaos.gateway.pipeline.pipeline import PipelineSettings
from hardknock_chaos.processes.client import Process
from hardknock_chaos.trial.context import ServiceContext
from hardknock_chaos.trial.environment.variables import Variables
from hardknock_chaos.trial.services.attachment import Attachment


def attach(
    context: ServiceContext,
    settings: PipelineSettings,
    service: Service,
    environment: Callable[[], Variables],
) -> Attachment:
    def start_server(started_in: Path | None) -> AbstractAsyncContextManager[Process]:
        assert service.stdio is not None
        env, cwd = environment(), service.cwd or context.server_folder(started_in)
        return context.supervisor.start(argv_of(service.stdio, env), env=env, cwd=cwd, stdin=True)

    executable = context.new_folder() / "server"
    return Attachment(
        variables={service_variable(settings.service, "COMMAND"): str(executable)},
        fallback_handlers={settings.service: context.gateway.add_stdio(settings, start_server, executable)},
        files_to_show=(executable,),
    )
