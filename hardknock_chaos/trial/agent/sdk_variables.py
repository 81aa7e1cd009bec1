"""The variables that send a provider's SDK to the gateway without a change to the agent."""

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.variables import service_variable
from hardknock_chaos.protocols.models import sdks
from hardknock_chaos.trial.context import ServiceContext
from hardknock_chaos.trial.environment.variables import EnvOwner, Variables

_PLACEHOLDER_KEY = "no-key"  # too short to be taken for a secret, and so redacted


def model_services(campaign: Campaign) -> dict[str, str]:
    """For each provider, the first service that names its protocol or else the first scripted model."""
    services = campaign.services
    scripted = [name for name, service in services.items() if service.script and not service.protocol]
    found = {}
    for protocol in sdks.KEY_VARIABLES:
        if (
            fitting := [name for name, service in services.items() if service.protocol == protocol]
            or scripted
        ):
            found[protocol] = fitting[0]
    return found


def sdk_variables(context: ServiceContext, agent: EnvOwner) -> Variables:
    variables: Variables = {}
    for protocol, name in model_services(context.campaign).items():
        variables |= sdks.base_urls(protocol, context.variables[service_variable(name, "URL")])
        keys = sdks.KEY_VARIABLES[protocol]
        # An SDK refuses to start with no key, which a scripted model does not need.
        if context.campaign.services[name].script and not any(
            key in (*agent.pass_env, *context.variables) for key in keys
        ):
            variables[keys[0]] = _PLACEHOLDER_KEY
    return variables
