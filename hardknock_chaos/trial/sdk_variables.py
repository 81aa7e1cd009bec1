"""The variables that send a provider's SDK to the gateway without a change to the agent."""

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.campaign.variables import service_variable
from hardknock_chaos.protocols import sdks
from hardknock_chaos.trial.environment import Party, Variables
from hardknock_chaos.trial.stage import Stage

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


def sdk_variables(stage: Stage, agent: Party) -> Variables:
    variables: Variables = {}
    for protocol, name in model_services(stage.campaign).items():
        variables |= sdks.base_urls(protocol, stage.variables[service_variable(name, "URL")])
        keys = sdks.KEY_VARIABLES[protocol]
        # An SDK refuses to start with no key, which a scripted model does not need.
        if stage.campaign.services[name].script and not any(
            key in (*agent.pass_env, *stage.variables) for key in keys
        ):
            variables[keys[0]] = _PLACEHOLDER_KEY
    return variables
