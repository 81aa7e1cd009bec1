"""The variables that each party to a trial gets."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.campaign.variables import expand
from hardknock_chaos.loopback import past_proxies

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
        name: os.environ[name]
        for name in os.environ
        if name in ("PATH", "LANG", "LANGUAGE", "TZ") or name.startswith("LC_")
    }
    own = {"HOME": str(home), "TMPDIR": str(temporary)}
    passed = {name: os.environ[name] for name in party.pass_env if name in os.environ}
    variables = {"PATH": os.defpath, **basics, **own, **passed, **given}
    variables |= {name: expand(value, variables) for name, value in party.env.items()}
    return past_proxies(variables, given)
