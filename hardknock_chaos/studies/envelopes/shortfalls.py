"""Caveats for levels that held, but at which the agent met less of a fault than the level says."""

from collections.abc import Iterator, Sequence

from hardknock_chaos.common.units import counted, exact_duration
from hardknock_chaos.faults.base import Fault
from hardknock_chaos.results import Caveat, Level, Trial
from hardknock_chaos.studies.envelopes.line import Line


def shortfalls(line: Line, held: dict[Level | None, list[Trial]]) -> Iterator[Caveat]:
    """A caveat for each way in which a fault fell short, about the mildest held level at which it did."""
    for index in range(len(line.profile.faults)):
        by_fix: dict[str, list[str]] = {}
        for rung, trials in held.items():
            if found := _shortfall(index, line.profile.faults_at(line.levels_at(rung))[index], trials):
                what, fix = found
                text = f"the profile {line.name} held{_at(line, rung)}, but {what}."
                by_fix.setdefault(fix, []).append(text)
        for fix, (text, *others) in by_fix.items():
            more = f" The same goes for {counted(len(others), 'harder level')}." if others else ""
            yield Caveat(code="fault_fell_short", text=text + more, fix=fix)


def _shortfall(index: int, fault: Fault, trials: Sequence[Trial]) -> tuple[str, str] | None:
    passed = [trial for trial in trials if trial.succeeded and index < len(trial.fired)]
    if fault.is_off or not passed:
        return None
    if not (hit := [trial for trial in passed if trial.fired[index]]):
        return f"{fault.kind} hit none of the trials that passed there", "Raise `repeats` or `probability`."
    if fault.times is None and fault.duration is None:
        return None
    if not (early := [trial for trial in hit if not _is_used_up(index, fault, trial)]):
        return None
    if fault.times is None:
        amount = f"`duration: {exact_duration(fault.duration or 0)}` was over"
    else:
        most = max(_hits(index, fault, trial) for trial in early)
        amount = f"`times: {fault.times}` was used up ({counted(most, 'hit')} at most)"
    share = f"{len(early)} of {counted(len(passed), 'trial')}"
    what = f"in {share} the agent ended before {fault.kind}'s {amount}"
    return what, "Read it as no more than what the agent met, or give the agent a longer task."


def _hits(index: int, fault: Fault, trial: Trial) -> int:
    return min(trial.max_streak, trial.fired[index]) if fault.per == "step" else trial.fired[index]


def _is_used_up(index: int, fault: Fault, trial: Trial) -> bool:
    if fault.times is not None and _hits(index, fault, trial) >= fault.times:
        return True
    began_ms = (trial.first_fired_ms and trial.first_fired_ms[index]) or fault.after * 1000
    return fault.duration is not None and (trial.duration_ms or 0) >= began_ms + fault.duration * 1000


def _at(line: Line, rung: Level | None) -> str:
    levels = []
    for name, level in line.levels_at(rung).items():
        axis = line.profile.ladders[name].axis
        levels.append(f"{axis.key} {axis.text(level)}")
    return f" at {' and '.join(levels)}" if levels else ""
