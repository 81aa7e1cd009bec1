"""The variables that each party to a trial gets."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Protocol
from urllib.parse import urlsplit

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.campaign.variables import expand, names_in

Variables = dict[str, str]

_SECRET_NAME = re.compile(r"(?:(?:^|_|API)KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/:@]*:([^/]+)@")
_SHORTEST_URL_TOKEN = 20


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
    return variables | {name: expand(value, variables) for name, value in party.env.items()}


def passed_secrets(campaign: Campaign) -> Iterator[str]:
    parties: list[Party] = [*campaign.agents.values(), *campaign.tasks.values(), *campaign.services.values()]
    kept = {service.auth.secret_env or "" for service in campaign.services.values()}
    passed = kept | {name for party in parties for name in party.pass_env}
    # Commands such as `setup` get the host's whole environment, and may print it.
    environments = [os.environ, *(party.env for party in parties)]
    environments += [candidate.env for candidate in campaign.candidates.values()]
    settings = [setting for each in environments for setting in each.items()]
    named = [value for name, value in settings if _SECRET_NAME.search(name) and not names_in(value)]
    for value in (*(os.environ.get(name, "") for name in passed), *named, *_in_url_paths(campaign)):
        if not os.path.exists(value):  # noqa: PTH110 - unlike Path.exists, it takes any text
            yield value
            yield from _URL_PASSWORD.findall(value)


def _in_url_paths(campaign: Campaign) -> Iterator[str]:
    """What `${NAME}` puts into a service's path, as webhooks have it. A host is no secret."""
    for service in campaign.services.values():
        for name in names_in(service.url or ""):
            value, path = os.environ.get(name, ""), urlsplit(service.resolved_address()).path
            if value in path:
                yield value
            yield from (
                part for part in path.split("/") if len(part) >= _SHORTEST_URL_TOKEN and part in value
            )
