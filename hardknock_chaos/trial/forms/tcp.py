"""Any TCP service, through Toxiproxy."""

from hardknock_chaos.campaign.services import Service
from hardknock_chaos.campaign.variables import service_variable
from hardknock_chaos.gateway.lane import LaneSettings
from hardknock_chaos.gateway.tcp import TcpService
from hardknock_chaos.gateway.tcp_proxies import TcpProxies
from hardknock_chaos.loopback import LOOPBACK
from hardknock_chaos.trial.stage import Stage


async def add(stage: Stage, lane: LaneSettings, service: Service) -> None:
    variable = service_variable(lane.service, "ADDRESS")
    if stage.toxiproxy is None:  # under guard, with neither fault nor reflex to apply
        stage.variables[variable] = service.resolved_address()
        return
    gateway, proxies = stage.gateway, TcpProxies(stage.toxiproxy)
    stage.cleanup.push_async_callback(proxies.aclose)
    await proxies.prepare()
    host, _, port = service.resolved_address().rpartition(":")
    relay = TcpService(lane.service, (host.strip("[]"), int(port)), lane.schedules, proxies, gateway)
    stage.variables[variable] = f"{LOOPBACK}:{gateway.listen(relay.serve)}"
    stage.side_doors[variable] = lambda: f"{LOOPBACK}:{gateway.listen(relay.serve_calmly)}"
