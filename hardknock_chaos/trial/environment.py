"""The variables that each party to a trial gets."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.campaign.variables import expand

Variables = dict[str, str]


class Party(Protocol):
    """An agent, a service, or a task on behalf of its checks."""

    @property
    def env(self) -> Mapping[str, str]: ...
    @property
    def pass_env(self) -> Sequence[str]: ...


def campaign_variables(campaign: Campaign) -> Variables:
    return {"HK_CAMPAIGN_DIR": str(campaign.folder), "HK_PYTHON": sys.executable}


def host_environment(campaign: Campaign) -> Variables:
    """For the user's own housekeeping commands, such as `setup`."""
    return {**os.environ, **campaign_variables(campaign)}


def private_environment(party: Party, given: Variables, home: Path, temporary: Path) -> Variables:
    """Nothing of the host's but the basics and the party's own `pass_env`. Its `env` has the last word."""
    basics = {
        name: value
        for name, value in os.environ.items()
        if name in ("PATH", "LANG", "LANGUAGE", "TZ") or name.startswith("LC_")
    }
    own = {"HOME": str(home), "TMPDIR": str(temporary)}
    passed = {name: os.environ[name] for name in party.pass_env if name in os.environ}
    variables = {"PATH": os.defpath, **basics, **own, **passed, **given}
    return variables | {name: expand(value, variables) for name, value in party.env.items()}


def passed_secrets(campaign: Campaign) -> Iterator[str]:
    parties: list[Party] = [*campaign.agents.values(), *campaign.tasks.values(), *campaign.services.values()]
    kept = {service.auth.secret_env or "" for service in campaign.services.values()}
    for name in kept | {name for party in parties for name in party.pass_env}:
        value = os.environ.get(name, "")
        if not os.path.exists(value):  # noqa: PTH110 - unlike Path.exists, it takes any text
            yield value
