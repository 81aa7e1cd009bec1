"""Finds the secrets of a campaign and of the host, before any request has shown one."""

import os
import re
from collections.abc import Iterator, Mapping
from urllib.parse import parse_qsl, urlsplit

from hardknock_chaos.campaign.mcp_config.keys import keys_in
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.campaign.model.variables import names_in
from hardknock_chaos.redaction.detection import in_text, is_secret
from hardknock_chaos.redaction.redactor import Redactor
from hardknock_chaos.redaction.sensitivity import (
    Sensitivity,
    credentials_within,
    has_a_stand_in,
    sensitivity_of,
)
from hardknock_chaos.redaction.variables import secrets_in_url, sensitivity_in_a_file, sensitivity_when_passed

_SECRET_NAME = re.compile(r"(?:(?:^|_|API)KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_MIN_URL_TOKEN = 20


def redactor_for(campaign: Campaign) -> Redactor:
    return Redactor(passed_secrets(campaign))


def passed_secrets(campaign: Campaign) -> Mapping[str, Sensitivity]:
    """The sensitivity of each secret. A value that has several names gets the highest of theirs."""
    secrets: dict[str, Sensitivity] = {}
    for value, sensitivity in _rated(campaign):
        if sensitivity and value and not os.path.exists(value):  # noqa: PTH110 - this takes any text
            secrets[value] = max(sensitivity, secrets.get(value, sensitivity))
            secrets |= dict.fromkeys(credentials_within(value), Sensitivity.CREDENTIAL)
    return secrets


def _rated(campaign: Campaign) -> Iterator[tuple[str, Sensitivity]]:
    owners = campaign.host_users
    for owner in owners:
        yield from ((text, sensitivity_when_passed(name, text)) for name, text in owner.passed().items())
        yield from (
            (text, sensitivity_in_a_file(name, text)) for name, text in owner.host.file.values.items()
        )
        for name, text in (*owner.passed().items(), *owner.host.file.values.items()):
            yield from secrets_in_url(name, text)
    # Commands such as `setup` get the host's whole environment, and may print it.
    environments: list[Mapping[str, str]] = [os.environ, *(owner.env for owner in owners)]
    environments += [owner.host.file.values for owner in owners]
    environments += [candidate.env for candidate in campaign.candidates.values()]
    for name, value in (setting for each in environments for setting in each.items()):
        if has_a_stand_in(value):  # It was rated above, as the real value was.
            continue
        if _SECRET_NAME.search(name) and not names_in(value):
            yield value, sensitivity_when_passed(name, value)
        elif not names_in(value) and (is_secret(name, value, "field") or ("@" in value and "://" in value)):
            within = [each.value for each in in_text(value)] if "://" in value else [value]
            yield from ((each, Sensitivity.CREDENTIAL) for each in within if not each.isalpha())
    for own in campaign.mcp_files:
        yield from ((key, Sensitivity.CREDENTIAL) for key in own.file.keys)
    for service in campaign.services.values():
        if service.configured and service.url:
            yield from ((key, Sensitivity.CREDENTIAL) for key in keys_in(service.resolved_address()))
        yield service.real_secret(), Sensitivity.CREDENTIAL
        yield from _in_query(service)
        for name in names_in(service.url or ""):
            yield from _in_path(
                name, service.host.variables.get(name, ""), urlsplit(service.resolved_address()).path
            )


def _in_query(service: Service) -> Iterator[tuple[str, Sensitivity]]:
    """The secrets in the query of a service's `url`, by the name of their parameter or their variable."""
    query = service.base_query()
    yield from ((each.value, Sensitivity.CREDENTIAL) for each in in_text(f"?{query}") if query)
    variables = [(name, service.host.variables.get(name, "")) for name in names_in(service.url or "")]
    for name, value in [*parse_qsl(query), *(each for each in variables if each[1] in query)]:
        if (sensitivity := sensitivity_of(name, value)) >= Sensitivity.NAMED:
            yield value, sensitivity


def _in_path(name: str, value: str, path: str) -> Iterator[tuple[str, Sensitivity]]:
    """The secrets that `${NAME}` puts into a service's path, as in a webhook's URL. A host is no secret."""
    if value in path:
        yield value, sensitivity_of(name, value)
    for part in path.split("/"):
        if len(part) >= _MIN_URL_TOKEN and part in value:
            yield part, sensitivity_of(name, part)
