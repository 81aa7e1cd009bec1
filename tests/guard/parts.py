"""A campaign for guard, and reflexes that fit it."""

import json

from hardknock_chaos.campaign.hashes import settings_hashes
from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.reflexes.export import exported
from hardknock_chaos.results import Reflex
from hardknock_chaos.studies.fixes.identity import scope_of

BACKOFF = {"algorithm": "exponential_backoff_with_full_jitter", "base_ms": 1, "max_ms": 2, "max_retries": 3}


def campaign(lab, services=None, forbid=(), **agent):
    task = {"checks": ["true"], "forbid": list(forbid)}
    return lab.campaign({"agent": {"command": "true", **agent}, "services": services or {}, "task": task})


def reflex(file, id="x-1", service="api", scope=(), **fields):
    pins = {
        "settings": settings_hashes(load_campaign(file)),
        "agents": {"agent": {"version": None, "files": None}},
    }
    usual = {
        "status": "supported",
        "armed": True,
        "strategy": BACKOFF,
        "trigger_condition": "HTTP_STATUS_429",
    }
    return Reflex(
        agent="agent",
        task="task",
        profile="p",
        basis="live",
        summary="back off",
        reflex_id=id,
        service=service,
        provenance={"run": "r-1", "trials": ["t-1"]},
        scope=scope_of("agent", pins, (), service).model_copy(update=dict(scope)),
        **usual | fields,
    )


def export(lab, *reflexes):
    return lab.write("reflexes.json", json.dumps(exported(reflexes).model_dump(), indent=2))
