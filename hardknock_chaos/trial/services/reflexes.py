"""Gives the reflexes of a trial what they work with."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from hardknock_chaos.gateway.core.sink import Sink
from hardknock_chaos.gateway.recovery.driver import ArmedReflex, Reflexes
from hardknock_chaos.gateway.recovery.fallback import FallbackRoute
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.reflexes.registry import strategy_of
from hardknock_chaos.results import Treatment
from hardknock_chaos.trial.context import ServiceContext
from hardknock_chaos.trial.services.hooks import fresh_credential


def armed_reflexes(service: str | None, treatments: Sequence[Treatment]) -> list[ArmedReflex]:
    """With no service, the recoveries of the agent itself."""
    own = (each for each in treatments if each.service == service)
    return [ArmedReflex(each.id, strategy_of(each.strategy)) for each in own if each.strategy]


def reflexes_of(context: ServiceContext, name: str, treatments: Sequence[Treatment], seed: int) -> Reflexes:
    service = context.campaign.services[name]
    fallback = _rerouting(context, name, service.fallback) if service.fallback else None
    return Reflexes(armed_reflexes(name, treatments), seed, partial(_refresh, context, name), fallback)


async def _refresh(context: ServiceContext, name: str, presented: str) -> str | None:
    if stand_ins := context.stand_ins.get(name):
        return await stand_ins.renew_for(presented)
    command = context.campaign.services[name].auth.refresh
    return await fresh_credential(context, name, command) if command else None


def _rerouting(context: ServiceContext, name: str, other: str) -> Callable[..., Awaitable[bool]]:
    """The fallback may be declared later, so the way to it is laid at the first use."""
    detour: FallbackRoute | None = None

    async def reroute(call: Call, sink: Sink, on_going: Callable[[], object]) -> bool:
        nonlocal detour
        if detour is None:
            services, stand_ins = context.campaign.services, context.stand_ins.get(other)
            own, its = (services[each].base_path() for each in (name, other))
            credential = stand_ins.for_others if stand_ins else None
            on_stdio = services[other].form == "stdio"
            detour = FallbackRoute(context.ways_in[other], (own, its), credential, on_stdio=on_stdio)
        return await detour(call, sink, on_going)

    return reroute
