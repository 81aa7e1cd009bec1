"""Attaches the services that the agent runs through a shim: `stdio` servers and `program` tools."""

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.campaign.model.variables import argv_of, expand, names_in, service_variable
from hardknock_chaos.errors import UsageError
from hardknock_chaos.gateway.pipeline.pipeline import PipelineSettings
from hardknock_chaos.gateway.transports import program_shim
from hardknock_chaos.gateway.transports.program import ProgramRun
from hardknock_chaos.gateway.transports.shim_link import write_launcher
from hardknock_chaos.gateway.transports.stdio_server import ServerProcess
from hardknock_chaos.trial.context import ServiceContext
from hardknock_chaos.trial.environment.variables import Variables, host_environment
from hardknock_chaos.trial.services.attachment import Attachment
from hardknock_chaos.trial.services.configured import obstacle_to, replay_or_refusal, run_server
from hardknock_chaos.trial.services.replay import TrialReplay


def attach_stdio(
    context: ServiceContext,
    settings: PipelineSettings,
    service: Service,
    environment: Callable[[], Variables],
    launcher: Callable[[], Sequence[str]],
    replay: TrialReplay | None,
) -> Attachment:
    """The server starts when the agent runs its shim, with the `environment` and `launcher` of that time.

    One that is replayed never starts, since it may act by itself."""
    settings = replace(settings, replay=replay_or_refusal(context, settings.service, service, replay))

    def start_server(started_in: Path | None) -> AbstractAsyncContextManager[ServerProcess | None]:
        if (replay and replay.replaces(settings.service)) or obstacle_to(settings.service, service, context):
            return nullcontext()
        if service.configured:
            return run_server(context, settings.service, service, environment(), launcher(), started_in)
        assert service.stdio is not None
        env, cwd = environment(), service.cwd or context.server_folder(started_in)
        return context.supervisor.start(
            [*launcher(), *argv_of(service.stdio, env)], env=env, cwd=cwd, stdin=True
        )

    executable = context.new_folder() / "server"
    # Clients start a server with almost no variables, so the shim brings those of the clock itself.
    standby = context.gateway.add_stdio(settings, start_server, executable, context.on_trial_clock({}))
    return Attachment(
        variables={service_variable(settings.service, "COMMAND"): str(executable)},
        fallback_handlers={settings.service: standby},
        files_to_show=(executable,),
    )


def attach_program(context: ServiceContext, settings: PipelineSettings, service: Service) -> Attachment:
    assert service.program is not None
    name, pipeline, folder = service.program, context.gateway.add_pipeline(settings), context.new_folder()
    address = context.gateway.listen_for_shim(lambda link: ProgramRun(name, link, pipeline).run())
    usual_folder = (shutil.which(name) or "").rpartition("/")[0]
    arguments = [*address, name, str(folder), usual_folder]
    write_launcher(folder / name, Path(program_shim.__file__), arguments, variables=["LC_CTYPE"])
    return Attachment(shim_folders=(folder,), files_to_show=(folder,))


def require_programs(campaign: Campaign) -> None:
    """Refuse a `program` that is not on PATH. A PATH that leads into a trial cannot be searched yet."""
    host = {"PATH": os.defpath} | host_environment(campaign)
    host.pop("HOME", None)
    paths = [agent.env.get("PATH", "${PATH}") for agent in campaign.agents.values()]
    known = [expand(path, host) for path in paths if set(names_in(path)) <= host.keys()]
    known = [path for path in known if all(entry.startswith("/") for entry in path.split(":") if entry)]
    for name, service in campaign.services.items():
        if service.program and not all(shutil.which(service.program, path=path) for path in known):
            raise UsageError(
                f"{campaign.file}: the program '{service.program}' of service '{name}' is not on PATH",
                "Install it, or add its folder to the PATH in the agent's `env`.",
            )
