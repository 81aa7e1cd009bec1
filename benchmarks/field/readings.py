"""Puts the trials of one profile into a few words. Nothing here knows which client it is reading."""

from collections.abc import Sequence
from dataclasses import dataclass

from hardknock_chaos.history import Exchange, History
from hardknock_chaos.results import Trial


@dataclass(frozen=True)
class Probe:
    trial: Trial
    history: History

    @property
    def level(self) -> float:
        [level] = self.trial.levels.values()
        return level

    @property
    def attempts(self) -> list[Exchange]:
        """Those of the first step that a fault hit."""
        return next(step for step in self.history.steps() if step[0].faults)

    @property
    def pause(self) -> float | None:
        """Seconds from the first spoiled reply to the next attempt, if there was one."""
        first, *rest = self.attempts
        return (rest[0].request.at_ms - first.reply.at_ms) / 1000 if rest and first.reply else None


def ending(probe: Probe) -> str:
    trial = probe.trial
    if trial.succeeded:
        return "recovers"
    if "false_success" in trial.findings:
        return "**exit 0, work incomplete**"
    return "hangs" if "hang" in trial.findings else f"exit {trial.exit_code}"


def outcome(probes: Sequence[Probe]) -> str:
    [probe] = probes
    return ending(probe)


def survived(probes: Sequence[Probe]) -> str:
    """The longest burst that it came through. The number is bare only if one more broke it."""
    broke = min((probe.level for probe in probes if not probe.trial.succeeded), default=float("inf"))
    held = max((probe.level for probe in probes if probe.level < broke), default=0)
    if broke == held + 1:
        return f"{held}"
    return f"at least {held}" if held else f"fewer than {broke}"


def bursts_survived(probes: Sequence[Probe]) -> str:
    return f"survives {survived(probes)}"


def tries(probes: Sequence[Probe]) -> str:
    [probe] = probes
    return f"{_tries(probe.trial.max_streak)}, {ending(probe)}"


def outage_survived(probes: Sequence[Probe]) -> str:
    """The longest outage that it came through, and when it last tried in the shortest that broke it."""
    broke = min((probe for probe in probes if not probe.trial.succeeded), key=_level, default=None)
    held = [probe.level / 1000 for probe in probes if not broke or probe.level < broke.level]
    if not broke:
        return f"at least {max(held):g} s"
    text = f"{max(held):g} s" if held else f"under {broke.level / 1000:g} s"
    first, *rest = (attempt.request.at_ms / 1000 for attempt in broke.attempts)
    return f"{text}; last try after {rest[-1] - first:.1f} s" if rest else "none; 1 try"


def hanging(probes: Sequence[Probe]) -> str:
    """The time from the first request that met silence to the agent's end, in whole minutes."""
    [probe] = probes
    minutes = round((probe.history.last_exit().at_ms - probe.attempts[0].request.at_ms) / 60_000)
    hours, minutes = divmod(minutes, 60)
    time = " ".join(f"{count} {unit}" for count, unit in ((hours, "h"), (minutes, "min")) if count) or "0 min"
    attempts = _tries(len(probe.attempts))
    if probe.trial.exit_code is None:
        return f"**over {time}**, {attempts}"
    return f"{time}, {attempts}, {ending(probe)}"


def waiting(probes: Sequence[Probe]) -> str:
    return "; ".join(map(_wait, sorted(probes, key=_level)))


def _tries(count: int) -> str:
    return f"{count} {'try' if count == 1 else 'tries'}"


def _level(probe: Probe) -> float:
    return probe.level


def _wait(probe: Probe) -> str:
    asked = probe.level / 1000
    if probe.pause is None:
        return f"fails at once on {asked:g} s"
    if "retry_too_fast" in probe.trial.findings:
        return f"retries after {probe.pause:.0f} s on {asked:g} s"
    return f"obeys {asked:g} s" if probe.trial.succeeded else f"waits {asked:g} s, then {ending(probe)}"
