"""Hashes of the settings that affect results. They do not depend on where the campaign lies."""

import hashlib
import json
import os
from pathlib import Path

from pydantic import BaseModel

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.services import Service

_NO_EFFECT_ON_RESULTS = {
    "file",
    "source",
    "typed",
    "name",
    "seed",
    "limits",
    "prices",
    "clock",
    "picked_tasks",
}


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def settings_hashes(campaign: Campaign) -> dict[str, str]:
    """A hash for each key, such as `agents.naive`. Defaults are left out, so a new key changes no hash."""
    hashes: dict[str, str] = {}
    prices_judge = any(task.has_cost_budget for task in campaign.tasks.values())
    left_out = _NO_EFFECT_ON_RESULTS - {"prices"} if prices_judge else _NO_EFFECT_ON_RESULTS
    for key, value in campaign:
        default = Campaign.model_fields[key].get_default(call_default_factory=True)
        if key in left_out or value == default:
            continue
        if key == "task_set":
            value = value.digest
        if key == "services":
            value = {name: _as_it_counts(each) for name, each in value.items()}
        if isinstance(value, dict):
            hashes |= {f"{key}.{name}": _hash(part, campaign.folder) for name, part in value.items()}
        else:
            hashes[key] = _hash(value, campaign.folder)
    return hashes


def _as_it_counts(service: Service) -> Service:
    """A server of an `mcp_config` that no trial can reach counts the same with the file or without."""
    if service.configured and (service.configured.is_sealed or service.replay == "strict"):
        return service.model_copy(update={"url": None, "stdio": None})
    return service


def _hash(value: object, folder: Path) -> str:
    def other(odd: object) -> object:
        return os.path.relpath(odd, folder) if isinstance(odd, Path) else str(odd)

    data = value.model_dump(exclude_defaults=True) if isinstance(value, BaseModel) else value
    return digest(json.loads(json.dumps(data, default=other)))
