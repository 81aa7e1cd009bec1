"""Faults that are timed to start after the agent has ended, which the controls show at no further cost."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product, takewhile

from hardknock_chaos.campaign.model.profiles import Profile
from hardknock_chaos.results import Level
from hardknock_chaos.studies.coverage.steps import Trace, matching


def earliest(profile: Profile, level: Level | None = None) -> float:
    """The seconds after which the first of the profile's faults can strike, at this or any level of its
    axis. The later ones do not count, since that one may make the trial longer."""
    ladders = {name: ladder.levels for name, ladder in profile.ladders.items()}
    if profile.axis and level is not None:
        ladders[profile.axis] = (level,)
    # A time grows or shrinks along a ladder, so the ends are enough.
    ends = product(*({levels[0], levels[-1]} for levels in ladders.values()))
    faults = (fault for each in ends for fault in profile.faults_at(dict(zip(ladders, each, strict=True))))
    return min((fault.earliest for fault in faults), default=0)


def within(profile: Profile, usual: Sequence[Trace]) -> tuple[Profile, tuple[Level, ...]]:
    """The profile without the mildest levels that the agent's usual calls do not last to, and those levels.

    Their trials could not be judged, which would keep the levels that can be from a certificate."""
    if not profile.axis or not profile.is_ordered or profile.require is not None:
        return profile, ()
    ladder, seconds = profile.ladders[profile.axis], min((_span(each, profile) for each in usual), default=0)
    late = tuple(takewhile(lambda level: earliest(profile, level) > seconds, ladder.levels))
    if late == ladder.levels:  # Trials will tell.
        return profile, ()
    ladders = profile.ladders | {profile.axis: replace(ladder, levels=ladder.levels[len(late) :])}
    return profile.model_copy(update={"ladders": ladders}), late


def _span(trace: Trace, profile: Profile) -> float:
    """The seconds from the first call that one of the faults matches to the last."""
    times = [step.request.at_ms for fault in profile.faults for step in matching(trace, fault)]
    return (max(times) - min(times)) / 1000 if times else 0
