"""The experiment of a scan: its profiles, and limits that fit what a trial costs."""

import math
from collections.abc import Mapping
from typing import Any

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.common.units import exact_duration
from hardknock_chaos.history import History
from hardknock_chaos.scan.calls import calls_by_service
from hardknock_chaos.scan.profiles import Target, profiles_for


def design(campaign: Campaign, history: History) -> dict[str, Any]:
    """The keys to add to a campaign with no profiles. Those under `agent` are added to the agent's own.

    `history` is of a replay with no fault. Unless the campaign has `clock: skip`, no fault waits long."""
    skips_time = campaign.clock == "skip"
    listed = {each.request.service for each in history.exchanges() if each.request.method == "tools/list"}
    targets = [
        Target(name, calls, campaign.services[name].form == "stdio", name in listed)
        for name, calls in calls_by_service(history).items()
    ]
    return {
        "agent": _agent_keys(history, skips_time),
        "repeats": 1,
        "verify_reflexes": True,
        "limits": {"trials": 2000},
        "profiles": profiles_for(targets, 12, skips_time=skips_time),
    }


def _agent_keys(history: History, skips_time: bool) -> Mapping[str, str]:
    """The default `timeout` grows by what each fault imposes, which no fixed one can. It is kept unless the
    agent's own work comes near it, or it would have to be waited for in real time."""
    minutes = (history.events[-1].at_ms if history.events else 0) / 60_000
    if skips_time and minutes < 2:
        return {}
    return {"timeout": exact_duration(60 * math.ceil(3 * minutes + (60 if skips_time else 1)))}
