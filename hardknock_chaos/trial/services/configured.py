"""Starts the servers of an `mcp_config`, and keeps the agent from one that may not be started or reached."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from hardknock_chaos.campaign.commands.needs import files_of
from hardknock_chaos.campaign.mcp_config.keys import keys_in
from hardknock_chaos.campaign.mcp_config.uses import NO_ADDRESS
from hardknock_chaos.campaign.model.env_files import read_env_file
from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.gateway.core.sink import Backend, Middleware, Sink, deliver
from hardknock_chaos.gateway.transports.stdio_server import ServerProcess
from hardknock_chaos.history import Noted
from hardknock_chaos.protocols import mcp
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import json_response
from hardknock_chaos.trial.context import ServiceContext
from hardknock_chaos.trial.environment.variables import Variables
from hardknock_chaos.trial.services.replay import TrialReplay


def replay_or_refusal(
    context: ServiceContext, name: str, service: Service, replay: TrialReplay | None
) -> Middleware | None:
    """What answers in place of the service. An obstacle is told only if the agent turns to the server."""
    middleware = replay.middleware(name, service) if replay else None
    if (replay and replay.replaces(name)) or not (obstacle := obstacle_to(name, service, context)):
        return middleware

    async def refuse(onward: Backend, call: Call, sink: Sink) -> None:
        context.recorder.add(Noted(text=obstacle, spoils="inconclusive", code="server_unavailable"))
        error = mcp.error_message(call.request.json.get("id"), mcp.INTERNAL_ERROR, obstacle)
        await deliver(json_response(502 if service.url else 200, error), sink, "gateway")

    return refuse


def obstacle_to(name: str, service: Service, context: ServiceContext) -> str | None:
    """Why a server of an `mcp_config` may not be started or reached, and the fix."""
    if (configured := service.configured) is None:
        return None
    server = f"the MCP server {name} of {configured.file.path.name}"
    if configured.is_sealed and not context.is_guarded:
        return (
            f"The agent was kept from {server}, since replay is strict and it is not under `services`. "
            f"Record it with `replay: all` or `scan`, or list it as `{name}: {{}}` to use the real one."
        )
    if configured.lacks_keys:
        return (
            f"A key of {server} is written in that file, and no key is sent to a cluster. "
            "Put a variable in its place, and set that on the workers."
        )
    if service.url and service.resolved_address() == NO_ADDRESS:
        if unset := configured.url(service.host.variables)[1]:
            return f"The URL of {server} needs {_lacking(unset)}"
        return f"The URL of {server} is not an HTTP, HTTPS or unix:// URL. Correct it in that file."
    return None


@asynccontextmanager
async def run_server(
    context: ServiceContext,
    name: str,
    service: Service,
    environment: Variables,
    launcher: Sequence[str],
    started_in: Path | None,
) -> AsyncIterator[ServerProcess]:
    """Run a stdio server as its client would have: with the agent's variables, folder and rights."""
    configured = service.configured
    assert configured is not None
    server, real_project = configured.server, configured.file.project
    added = {key: text for key, text in environment.items() if key in service.from_host() | service.env}
    env = context.agent_view.env | added
    project = context.project_of(real_project)
    fill = configured.filler(env, project)
    own = {}
    if server.env_file:  # As a rule git ignores it, so it is read in the user's own folder.
        own = read_env_file(real_project / configured.filler(env, real_project)(server.env_file))
    own |= {variable: context.redirected(fill(text)) for variable, text in server.env.items()}
    argv = [context.redirected(fill(word)) for word in server.command]
    context.recorder.redactor.add(keys_in([own, argv]))
    cwd = project / context.redirected(fill(server.cwd)) if server.cwd else context.agent_folder(started_in)
    if fill.unset:
        text = f"The MCP server {name} was started without {_lacking(fill.unset)}"
        context.recorder.add(Noted(text=text, service=name, warns=True, code="variable_unset"))
    files = files_of(service, context.campaign)
    async with context.start_beside_agent(
        launcher, argv, env | own | added, service.cwd or cwd, files
    ) as process:
        yield process


def _lacking(names: Iterable[str]) -> str:
    listed = ", ".join(dict.fromkeys(names))
    return f"{listed}, which the agent does not have. Set it in the agent's `pass_env`, `env` or `env_file`."
