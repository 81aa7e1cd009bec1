"""Attaches a TCP service, through Toxiproxy."""

from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.campaign.model.variables import service_variable
from hardknock_chaos.common.loopback import LOOPBACK
from hardknock_chaos.gateway.pipeline.pipeline import PipelineSettings
from hardknock_chaos.gateway.transports.tcp import TcpService
from hardknock_chaos.gateway.transports.tcp_proxies import TcpProxies
from hardknock_chaos.trial.context import ServiceContext
from hardknock_chaos.trial.services.attachment import Attachment


async def attach(context: ServiceContext, settings: PipelineSettings, service: Service) -> Attachment:
    variable = service_variable(settings.service, "ADDRESS")
    if context.toxiproxy is None:  # under guard, with neither fault nor reflex to apply
        return Attachment(variables={variable: service.resolved_address()})
    gateway, proxies = context.gateway, TcpProxies(context.toxiproxy)
    context.cleanup.push_async_callback(proxies.aclose)
    await proxies.prepare()
    host, _, port = service.resolved_address().rpartition(":")
    relay = TcpService(settings.service, (host.strip("[]"), int(port)), settings.schedules, proxies, gateway)
    return Attachment(
        variables={variable: f"{LOOPBACK}:{gateway.listen(relay.serve)}"},
        fault_free_routes={variable: lambda: f"{LOOPBACK}:{gateway.listen(relay.serve_passthrough)}"},
    )
