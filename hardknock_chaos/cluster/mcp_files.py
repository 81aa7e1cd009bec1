"""The agents' MCP configuration files travel to the workers, and the keys that are written in them do not."""

from dataclasses import replace

from hardknock_chaos.campaign.mcp_config import ConfigFile, keys
from hardknock_chaos.campaign.model.campaign import Campaign


def without_keys(campaign: Campaign) -> Campaign:
    agents, services = dict(campaign.agents), dict(campaign.services)
    for name, agent in agents.items():
        files = tuple(replace(each, file=_masked(each.file)) for each in agent.mcp_files)
        agents[name] = agent.model_copy(update={"mcp_files": files})
    for name, service in services.items():
        if own := service.configured:
            file, has_keys = _masked(own.file), bool(keys.keys_in(own.file.entries[own.server.name]))
            server = next(each for each in file.servers if each.name == own.server.name)
            sent = replace(own, file=file, server=server, lacks_keys=has_keys)
            services[name] = service.model_copy(update={"configured": sent})
    return campaign.model_copy(update={"agents": agents, "services": services})


def _masked(file: ConfigFile) -> ConfigFile:
    return replace(file, document=keys.without_keys(file.document))
