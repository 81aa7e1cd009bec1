"""The experiment of a scan: its profiles, and limits that fit what a trial costs."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hardknock_chaos.campaign.model.campaign import Campaign, Limits
from hardknock_chaos.common.units import exact_duration
from hardknock_chaos.faults.base import Fault
from hardknock_chaos.faults.latency import Latency
from hardknock_chaos.history import History
from hardknock_chaos.results import Trial
from hardknock_chaos.scan.calls import calls_by_service
from hardknock_chaos.scan.profiles import Profile, UsedService, profiles_for
from hardknock_chaos.studies.coverage.placing import SAMPLED_STEPS
from hardknock_chaos.studies.fixes.reflex import USUAL_TRIALS
from hardknock_chaos.studies.workflows.baseline import TRIALS_OF_A_REPLAY

_CORES = 2
_HARNESS_SECONDS = 0.3
"""What a trial costs beside the agent."""
_SHARE_FOR_TRIALS = 0.8
"""Of a scan's time. The rest is for settling the campaign, and for trials that take longer than a replay."""
_STEPS_TO_STRIKE = (20, 12, 8)
"""Of one service, by one fault. However slow the agent is, a short one is tried at every step."""
_MOST_REFLEXES = 4
_PROBE_SECONDS = 4


def design(campaign: Campaign, history: History) -> dict[str, Any]:
    """The keys to add to a campaign with no profiles. Those under `agent` are added to the agent's own.

    `history` is of a replay with no fault. Unless the campaign has `clock: skip`, no fault waits long."""
    skips_time = campaign.clock == "skip"
    listed = {each.request.service for each in history.exchanges() if each.request.method == "tools/list"}
    targets = [
        UsedService(name, calls, campaign.services[name].form == "stdio", name in listed)
        for name, calls in calls_by_service(history).items()
        if name in campaign.services
    ]
    end = history.last_exit()
    seconds = end.at_ms / 1000 if end else 0
    affordable = _time_allowed(targets) * _SHARE_FOR_TRIALS * _CORES / (seconds + _HARNESS_SECONDS)
    for steps in _STEPS_TO_STRIKE:
        profiles = profiles_for(targets, steps, skips_time=skips_time)
        sizes = [_size(profile, targets) for profile in profiles.values()]
        if (spare := affordable - sum(levels + later for levels, later in sizes)) >= 2 * USUAL_TRIALS:
            break
    return {
        "agent": _agent_keys(seconds, skips_time),
        "repeats": 1,
        "verify_reflexes": True,
        "limits": {
            "reflexes": max(1, min(int(spare // USUAL_TRIALS), _MOST_REFLEXES)),
            **_room_for_a_baseline(sizes, seconds + _HARNESS_SECONDS, campaign.controls),
        },
        "profiles": profiles,
    }


def clock_probe(history: History) -> Fault:
    """A fault that shows whether the agent's time can be skipped, which a replay with no wait does not."""
    service, calls = max(calls_by_service(history).items(), key=lambda each: len(each[1]))
    keys = {
        "kind": "latency",
        "service": service,
        "at": len(calls),
        "times": 1,
        "delay": f"{_PROBE_SECONDS}s",
    }
    return Latency.model_validate(keys)


def has_skipped(probe: Trial) -> bool:
    """Whether a trial with the fault of `clock_probe` was spared most of its wait."""
    return probe.skipped_ms > _PROBE_SECONDS * 1000 / 2


def _time_allowed(targets: Iterable[UsedService]) -> float:
    """Two minutes for up to 8 calls, rising to ten for 100."""
    calls = sum(len(target.calls) for target in targets)
    return 120 + 480 * min(1, max(0, calls - 8) / 92)


def _size(profile: Profile, targets: Sequence[UsedService]) -> tuple[int, int]:
    """A profile's levels, and the further trials that confirm one of them at the agent's later steps."""
    (fault,) = profile["faults"]
    steps = next(len(target.calls) for target in targets if target.name == fault["service"])
    ladder = next(
        (each["sweep"] for each in fault.values() if isinstance(each, dict) and "sweep" in each), [1]
    )
    later = min(steps, SAMPLED_STEPS) - 1 if "duration" in fault else int("times" in fault)
    return steps if ladder == "each" else len(ladder), 0 if "at" in fault else later


def _room_for_a_baseline(sizes: Iterable[tuple[int, int]], seconds: float, controls: int) -> dict[str, Any]:
    """The limits that must be above their defaults for `baseline`, which takes the most trials."""
    conditions = 1 + sum(levels * (1 + later) for levels, later in sizes)
    trials = 100 * math.ceil((controls + TRIALS_OF_A_REPLAY * conditions) / 100)
    hours = math.ceil(trials * seconds / _CORES / 3600)
    usual = Limits()
    limits = {"trials": trials} if trials > usual.trials else {}
    return limits | ({"duration": f"{hours}h"} if hours * 3600 > usual.duration else {})


def _agent_keys(seconds: float, skips_time: bool) -> Mapping[str, str]:
    """The default `timeout` grows by what each fault imposes, which no fixed one can. It is kept unless the
    agent's own work comes near it, or it would have to be waited for in real time."""
    if skips_time and seconds < 120:
        return {}
    return {"timeout": exact_duration(60 * math.ceil(3 * seconds / 60 + (60 if skips_time else 1)))}
