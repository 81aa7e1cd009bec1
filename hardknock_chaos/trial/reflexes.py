"""Gives the reflexes of a trial what they work with."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from hardknock_chaos.gateway.fallback import Detour
from hardknock_chaos.gateway.reflex_driver import ArmedReflex, Reflexes
from hardknock_chaos.gateway.sink import Sink
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.reflexes.registry import strategy_of
from hardknock_chaos.results import Treatment
from hardknock_chaos.trial.housekeeping import fresh_credential
from hardknock_chaos.trial.stage import Stage


def armed_on(service: str | None, treatments: Sequence[Treatment]) -> list[ArmedReflex]:
    """With no service, the recoveries of the agent itself."""
    own = (each for each in treatments if each.service == service)
    return [ArmedReflex(each.id, strategy_of(each.strategy)) for each in own if each.strategy]


def reflexes_of(stage: Stage, name: str, treatments: Sequence[Treatment], seed: int) -> Reflexes:
    service = stage.campaign.services[name]
    fallback = _rerouting(stage, name, service.fallback) if service.fallback else None
    return Reflexes(armed_on(name, treatments), seed, partial(_refresh, stage, name), fallback)


async def _refresh(stage: Stage, name: str, presented: str) -> str | None:
    if stand_ins := stage.stand_ins.get(name):
        return await stand_ins.renew_for(presented)
    command = stage.campaign.services[name].auth.refresh
    return await fresh_credential(stage, name, command) if command else None


def _rerouting(stage: Stage, name: str, other: str) -> Callable[..., Awaitable[bool]]:
    """The fallback may be declared later, so the way to it is laid at the first use."""
    detour: Detour | None = None

    async def reroute(call: Call, sink: Sink, on_going: Callable[[], object]) -> bool:
        nonlocal detour
        if detour is None:
            services, stand_ins = stage.campaign.services, stage.stand_ins.get(other)
            own, its = (services[each].base_path() for each in (name, other))
            credential = stand_ins.for_others if stand_ins else None
            on_stdio = services[other].form == "stdio"
            detour = Detour(stage.ways_in[other], (own, its), credential, on_stdio=on_stdio)
        return await detour(call, sink, on_going)

    return reroute
