"""Which of a campaign's profiles make an agent wait so long that skipping time is worth a mention."""

from collections.abc import Iterator

from hardknock_chaos.campaign.loading.annotations import is_duration
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.profiles import Profile
from hardknock_chaos.faults.base import Fault
from hardknock_chaos.faults.stall import Stall

_LONG = 30.0


def profiles_with_long_waits(campaign: Campaign) -> list[str]:
    timeout = max(agent.timeout for agent in campaign.agents.values())
    return [
        name
        for name, profile in campaign.profiles.items()
        if any(min(wait, timeout) >= _LONG for wait in _waits(campaign, profile, timeout))
    ]


def _waits(campaign: Campaign, profile: Profile, timeout: float) -> Iterator[float]:
    """Each fault's times, at their longest. A TCP service is left out, since its time is never skipped."""
    longest = {name: max(ladder.levels, default=1) for name, ladder in profile.ladders.items()}
    for fault in profile.faults_at(longest):
        if not (fault.service and campaign.services[fault.service].form == "tcp"):
            yield from _times_of(fault)
            if isinstance(fault, Stall) and getattr(fault, "resume_after", None) is None:
                yield timeout


def _times_of(fault: Fault) -> Iterator[float]:
    return (getattr(fault, key) or 0 for key, field in type(fault).model_fields.items() if is_duration(field))
