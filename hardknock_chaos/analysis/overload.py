"""Whether a busy machine, and not the agent, may be why trials failed."""

from collections import defaultdict
from collections.abc import Sequence

from hardknock_chaos.common.units import counted, parse_duration, rough_duration
from hardknock_chaos.results import Caveat, Trial

_CROWDED = 2.0
"""Runnable processes for each core. From here on, an agent runs at half speed or less."""
_NOTICEABLE_LAG_MS = 100
_SHARE_OF_DELAY = 0.25
_LAG_THAT_CLIENTS_TIME_OUT_ON_MS = 2000


def overload_caveats(trials: Sequence[Trial]) -> list[Caveat]:
    """A caveat for failures under overload, unless the same condition failed alike without overload."""
    slowest: defaultdict[tuple[str, str], float] = defaultdict(float)
    failures = []
    for trial in trials:
        if trial.mutant is None and trial.succeeded:
            subject = trial.agent, trial.task
            slowest[subject] = max(slowest[subject], trial.duration_ms or 0)
        elif trial.mutant is None and trial.verdict == "fail" and "backing_off" not in trial.findings:
            failures.append(trial)
    doubtful, genuine = [], set()
    for trial in failures:
        if _was_kept_waiting(trial) or _was_starved(trial, slowest.get((trial.agent, trial.task))):
            doubtful.append(trial)
        else:
            genuine.add(_manner(trial))
    suspects = [trial for trial in doubtful if _manner(trial) not in genuine]
    return [_caveat(suspects)] if suspects else []


def _manner(trial: Trial) -> str:
    return repr((trial.agent, trial.task, trial.faults, trial.treatment, trial.exit_code))


def _was_kept_waiting(trial: Trial) -> bool:
    """Whether the harness was late by enough to matter to a client's own timeout."""
    lag = trial.lag_ms or 0
    if lag < _NOTICEABLE_LAG_MS or not trial.steps or _hung_while_idle(trial):
        return False
    delays = [
        parse_duration(delay) if isinstance(delay := fault["delay"], str) else delay
        for fault, fired in zip(trial.faults, trial.fired, strict=False)
        if fired and fault.get("delay")
    ]
    return lag >= min([_LAG_THAT_CLIENTS_TIME_OUT_ON_MS, *(_SHARE_OF_DELAY * 1000 * each for each in delays)])


def _was_starved(trial: Trial, slowest_success_ms: float | None) -> bool:
    """Whether the trial timed out, and with a core to itself might have been as quick as a success."""
    if "hang" not in trial.findings or trial.load is None or trial.load < _CROWDED:
        return False
    if slowest_success_ms is None:
        return not _hung_while_idle(trial)
    return trial.skipped_ms + (trial.real_ms or 0) / trial.load <= slowest_success_ms


def _hung_while_idle(trial: Trial) -> bool:
    """Whether it timed out, and most of its time was skipped. A busy machine makes no such time longer."""
    return "hang" in trial.findings and trial.skipped_ms > (trial.real_ms or 0)


def _caveat(suspects: Sequence[Trial]) -> Caveat:
    lag = rough_duration(max(trial.lag_ms or 0 for trial in suspects) / 1000)
    load = max(trial.load or 0 for trial in suspects)
    which = f"{'such as ' if suspects[1:] else ''}{suspects[0].id}"
    return Caveat(
        code="overload",
        text=f"Overload may have caused {counted(len(suspects), 'failure')} ({which}): the machine had up "
        f"to {load:.1f} runnable processes for each core, and the harness ran up to {lag} late.",
        fix="Run again with a lower --jobs, or on a quieter machine.",
    )
