"""What an earlier run of a campaign says of the next one."""

import math
from statistics import mean

from hardknock_chaos.campaign.model.profiles import Profile
from hardknock_chaos.results import Record, RunResult
from hardknock_chaos.results.pins import Pins, pin_changes
from hardknock_chaos.studies.counts import usage_of

_WHAT_TAKES_TIME = {"agents": "agent", "tasks": "task", "graders": "task", "services": "service"}


class Estimate(Record):
    run: str
    """The run that it is taken from."""
    trials: int
    duration_ms: float
    cost: float | None


def estimate(earlier: RunResult, trials: int, concurrency: int) -> Estimate | None:
    ended = [each for each in earlier.trials if each.purpose != "mutant" and not each.cancelled]
    if not (times := [each.duration_ms for each in ended if each.duration_ms is not None]):
        return None
    # The run's own clock also covers worktrees, services and checks, but at the concurrency that it had.
    by_the_clock = (earlier.duration_ms or 0) * trials / len(ended)
    waves = math.ceil(trials / concurrency)
    if earlier.kind == "doctor":  # It ran one at a time, and mostly mutants.
        by_the_clock = (earlier.duration_ms or 0) * waves / len(earlier.trials)
    cost = usage_of(ended).cost
    return Estimate(
        run=earlier.run,
        trials=trials,
        duration_ms=round(max(mean(times) * waves, by_the_clock)),
        cost=None if cost is None else cost * trials / len(ended),
    )


def steps_seen(name: str, profile: Profile, earlier: RunResult | None) -> dict[str, int]:
    """By ladder, how many steps `each` came to."""
    probes = [trial for trial in earlier.trials if trial.profile == name] if earlier else []
    return {
        ladder: int(max((trial.levels.get(ladder, 0) for trial in probes), default=0))
        for ladder in profile.counted_in_steps
    }


def what_changed(earlier: RunResult, now: Pins) -> list[str]:
    """The agents, tasks and services that are not as that run had them. `now` has the pins that are known."""
    names = []
    for change in pin_changes(earlier.pins, now):
        section, _, name = change.pin.removeprefix("settings.").partition(".")
        is_setting = change.pin.startswith("settings.")
        if section == "agents" and not is_setting:
            if not name.endswith(".files"):  # Only a command can tell its version.
                continue
            name = name.removesuffix(".files")
        if section in _WHAT_TAKES_TIME:
            names.append(f"the {_WHAT_TAKES_TIME[section]} '{name}'")
    return list(dict.fromkeys(names))
