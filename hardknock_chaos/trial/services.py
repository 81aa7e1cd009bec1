"""Putting a campaign's services behind a trial's gateway."""

from contextlib import AbstractAsyncContextManager
from urllib.parse import urlsplit

import trio

from hardknock_chaos.campaign.services import Service
from hardknock_chaos.campaign.variables import argv_of, service_variable
from hardknock_chaos.dojo.processes import Process
from hardknock_chaos.faults.schedule import Schedule
from hardknock_chaos.gateway.gateway import LOOPBACK
from hardknock_chaos.gateway.lane import LaneSettings
from hardknock_chaos.protocols.recognise import BASE_URL_VARIABLES
from hardknock_chaos.trial.environment import Variables
from hardknock_chaos.trial.ports import reserved_port
from hardknock_chaos.trial.servers import run_service
from hardknock_chaos.trial.stage import Stage


async def open_services(stage: Stage) -> None:
    """Every service has its address before any starts, since they may call each other."""
    faults = stage.spec.faults(stage.campaign)
    schedules = [Schedule(index, fault, stage.spec.seed) for index, fault in enumerate(faults)]
    ports = {}
    for name, service in stage.campaign.services.items():
        own = [schedule for schedule in schedules if schedule.fault.service == name]
        lane = LaneSettings(name, own, service.safe_to_repeat)
        if service.form == "stdio":
            _add_stdio(stage, lane, service)
        else:
            if service.form == "start":
                ports[name] = stage.cleanup.enter_context(reserved_port())
            _add_http(stage, lane, service, ports.get(name))
    async with trio.open_nursery() as starting:
        for name, port in ports.items():
            starting.start_soon(stage.nursery.start, run_service, stage, name, port)


def sdk_variables(stage: Stage) -> Variables:
    """Each SDK's base-URL variable, pointing at the first service that speaks its protocol."""
    variables: Variables = {}
    for name, service in reversed(stage.campaign.services.items()):
        for variable in BASE_URL_VARIABLES.get(service.protocol or "", ()):
            variables[variable] = stage.variables[service_variable(name, "URL")]
    return variables


def _add_http(stage: Stage, lane: LaneSettings, service: Service, own_port: int | None) -> None:
    path = ""
    if service.form == "script":
        port = stage.gateway.add_script(lane, service.turns, service.protocol)
    else:
        url = service.resolved_url() if own_port is None else f"http://{LOOPBACK}:{own_port}"
        port = stage.gateway.add_upstream(lane, url, service.protocol, is_ours=own_port is not None)
        path = urlsplit(url).path.rstrip("/")
    stage.variables[service_variable(lane.service, "URL")] = f"http://{LOOPBACK}:{port}{path}"


def _add_stdio(stage: Stage, lane: LaneSettings, service: Service) -> None:
    def start_server() -> AbstractAsyncContextManager[Process]:
        assert service.stdio is not None
        env = stage.trusted_environment(service, {})
        cwd = service.cwd or stage.campaign.folder
        return stage.supervisor.start(argv_of(service.stdio, env), env=env, cwd=cwd, stdin=True)

    executable = stage.slot.new_folder() / "server"
    stage.gateway.add_stdio(lane, start_server, executable)
    stage.variables[service_variable(lane.service, "COMMAND")] = str(executable)
