"""Agent time and real time in words, for trials whose clock may have skipped."""

from collections import Counter
from collections.abc import Iterator, Sequence

from hardknock_chaos.common.units import counted
from hardknock_chaos.reports.wording.phrases import duration
from hardknock_chaos.results import RunResult, Trial

NOTICEABLE_SKIP_MS = 1000
"""With less skipped than this, one time is given."""


def both_times(agent_ms: float | None, real_ms: float | None) -> str:
    return f"{duration(agent_ms)} of agent time in {duration(real_ms)}"


def took(trial: Trial) -> str:
    if trial.skipped_ms < NOTICEABLE_SKIP_MS or trial.duration_ms is None:
        return duration(trial.duration_ms)
    return both_times(trial.duration_ms, trial.real_ms)


def agent_ms(trial: Trial) -> float:
    """A cancelled trial has no duration, and counts with what it had skipped."""
    return trial.skipped_ms if trial.duration_ms is None else trial.duration_ms


def has_skipped(trials: Sequence[Trial]) -> bool:
    return any(trial.skipped_ms >= NOTICEABLE_SKIP_MS for trial in trials)


def trials_and_time(result: RunResult) -> str:
    """Such as "6 trials in 7.3s", or "6 trials, 6h10m of agent time in 7.3s"."""
    trials = counted(len(result.trials), "trial")
    if result.duration_ms is None:
        return trials
    if has_skipped(result.trials):
        return f"{trials}, {both_times(sum(map(agent_ms, result.trials)), result.duration_ms)}"
    return f"{trials} in {duration(result.duration_ms)}"


def why_real(trials: Sequence[Trial]) -> Iterator[str]:
    """How many trials that were to skip waited in real time, and the commonest reason. Nothing, if none."""
    notes = Counter(trial.clock_note for trial in trials if trial.clock_note and not trial.mutant)
    for note, count in notes.most_common(1):
        share = "" if count == notes.total() else f", {count} of them for this reason"
        yield f"{counted(notes.total(), 'trial')} waited in real time{share}: {note}"
