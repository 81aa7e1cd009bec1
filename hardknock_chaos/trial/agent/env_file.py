"""Puts the agent's .env file in its worktree, for an agent that loads the file itself."""

import os
from collections.abc import Collection

from hardknock_chaos.trial.context import TrialContext
from hardknock_chaos.trial.environment.real_addresses import RealAddresses
from hardknock_chaos.trial.environment.variables import Variables


def show_env_file(
    context: TrialContext, env: Variables, set_by_us: Collection[str], addresses: RealAddresses
) -> None:
    """Show the file as the user wrote it, except where that would lead past the gateway or the worktree.

    `env` is the agent's environment. The variables that are `set_by_us` have that value in the file too."""
    agent, slot = context.agent, context.slot
    if not (agent.env_file and (path := context.place_of(agent.env_file))):
        return
    file = agent.host.file
    values = {
        name: slot.redirection.value(text) if slot.redirection else text for name, text in file.values.items()
    }
    values |= addresses.in_variables(values, values)
    values |= {name: env[name] for name in values if name in set_by_us}
    if slot.can_show_in_memory and context.sandbox_policy is None:
        text = file.text({name: text for name, text in values.items() if text != file.values[name]})
        slot.show_in_memory(path, os.fsencode(text))
    else:
        # This copy is on disk, so it has no comment, and leaves each secret to the environment.
        redact = context.recorder.redactor.text
        lines = {name: f"{name}={text}" for name, text in values.items()}
        secrets = dict.fromkeys(name for name, line in lines.items() if redact(line) != line)
        slot.show(path, os.fsencode(file._replace(statements=()).text({**values, **secrets})))
