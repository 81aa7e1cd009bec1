"""A .env file's settings travel to the workers. Its secrets come from each worker's own environment."""

import os
from collections.abc import Callable
from dataclasses import replace

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.host import Host
from hardknock_chaos.errors import UsageError
from hardknock_chaos.redaction.sensitivity import has_a_stand_in
from hardknock_chaos.trial.environment.secrets import redactor_for

_WITHHELD = "\0"  # no variable can hold it


def without_secrets(campaign: Campaign) -> Campaign:
    redact = redactor_for(campaign).text

    def sent(name: str, value: str) -> str:
        return value if has_a_stand_in(value) or redact(value) == value else _WITHHELD

    return _with_values(campaign, sent)


def with_own_secrets(campaign: Campaign) -> Campaign:
    def own(name: str, value: str) -> str:
        if value == _WITHHELD and name not in os.environ:
            raise UsageError(
                f"{name} is not set in the environment",
                f"A secret of an `env_file` is not sent to workers. Set it on each: export {name}=...",
            )
        return os.environ[name] if value == _WITHHELD else value

    return _with_values(campaign, own)


def _with_values(campaign: Campaign, change: Callable[[str, str], str]) -> Campaign:
    def changed(host: Host) -> Host:
        values, fallback = (
            {name: change(name, text) for name, text in each.items()}
            for each in (host.file.values, host.fallback)
        )
        return replace(host, file=host.file._replace(values=values, statements=()), fallback=fallback)

    return campaign.model_copy(
        update={
            section: {
                name: part.model_copy(update={"host": changed(part.host)})
                for name, part in getattr(campaign, section).items()
            }
            for section in ("agents", "tasks", "services")
        }
    )
