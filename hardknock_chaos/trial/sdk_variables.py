"""The variables that send a provider's SDK to the gateway without a change to the agent."""

from hardknock_chaos.campaign.variables import service_variable
from hardknock_chaos.protocols import sdks
from hardknock_chaos.trial.environment import Party, Variables
from hardknock_chaos.trial.stage import Stage

_PLACEHOLDER_KEY = "no-key"  # too short to be taken for a secret, and so redacted


def sdk_variables(stage: Stage, agent: Party) -> Variables:
    """For each provider, the first service that names its protocol or else the first scripted model."""
    variables: Variables = {}
    services = stage.campaign.services
    for protocol, keys in sdks.KEY_VARIABLES.items():
        named = [name for name, service in services.items() if service.protocol == protocol]
        scripted = [name for name, service in services.items() if service.script and not service.protocol]
        for name in [*named, *scripted][:1]:
            variables |= sdks.base_urls(protocol, stage.variables[service_variable(name, "URL")])
            # An SDK refuses to start with no key, which a scripted model does not need.
            if services[name].script and not any(key in (*agent.pass_env, *stage.variables) for key in keys):
                variables[keys[0]] = _PLACEHOLDER_KEY
    return variables
