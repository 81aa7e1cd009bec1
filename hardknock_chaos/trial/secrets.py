"""Which values of a campaign and of the host are secrets, before any request has shown one."""

import os
import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.campaign.variables import names_in
from hardknock_chaos.redaction import Redactor
from hardknock_chaos.trial.environment import Party

_SECRET_NAME = re.compile(r"(?:(?:^|_|API)KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/:@]*:([^/]+)@")
_SHORTEST_URL_TOKEN = 20


def redactor_for(campaign: Campaign) -> Redactor:
    return Redactor(passed_secrets(campaign))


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
