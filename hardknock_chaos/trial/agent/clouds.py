"""The variables that send the SDKs for Azure and Vertex to the gateway."""

import re
from collections.abc import Collection, Mapping

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.campaign.model.variables import service_variable
from hardknock_chaos.gateway.net.dialer import Address
from hardknock_chaos.protocols.models.base import PLACEHOLDER_KEY
from hardknock_chaos.protocols.models.clouds import CLOUDS, Cloud
from hardknock_chaos.trial.environment.real_addresses import RealAddresses
from hardknock_chaos.trial.environment.variables import Variables


def cloud_variables(
    campaign: Campaign, own: Mapping[str, str], addresses: Mapping[str, str], *, is_guarded: bool
) -> Variables:
    """`own` is the agent's variables. A real job is never sent elsewhere than it would go by itself."""
    real, found = RealAddresses(campaign, addresses), Variables()
    for cloud in CLOUDS:
        name = _service_for(cloud, campaign, {*own, *addresses}, is_guarded=is_guarded)
        is_scripted = bool(name and campaign.services[name].script)
        for variable in cloud.variables:
            theirs = own.get(variable, "")
            if (moved := real.in_text(theirs)) != theirs:
                found[variable] = cloud.base_url(moved) if theirs.endswith(".googleapis.com") else moved
            elif name and (is_scripted or not (is_guarded and theirs)):
                found[variable] = cloud.base_url(addresses[service_variable(name, "URL")])
        if is_scripted and (key := cloud.key_variable) and not (own.get(key) or key in addresses):
            found[key] = PLACEHOLDER_KEY
    return found


def _service_for(cloud: Cloud, campaign: Campaign, names: Collection[str], *, is_guarded: bool) -> str | None:
    """The first service at the cloud, or else the first that stands in for it on this machine."""
    services = campaign.services
    fitting = [name for name, each in services.items() if each.protocol == cloud.protocol]
    fitting += [name for name, each in services.items() if each.script and not each.protocol]
    if hosted := [name for name in fitting if cloud.hosts_it(services[name].resolved_address())]:
        return hosted[0]
    if cloud.sign and not any(re.search(cloud.sign, name) for name in names):
        return None
    return next((name for name in fitting if _may_stand_in(services[name], is_guarded=is_guarded)), None)


def _may_stand_in(service: Service, *, is_guarded: bool) -> bool:
    """Another company's host may not: it would be sent the cloud's credential."""
    if is_guarded:
        return bool(service.script)
    return not service.url or Address.of(service.resolved_address()).is_loopback
