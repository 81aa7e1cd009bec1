"""Whether a stop came between two changes that may belong together, as a debit and its credit do.

Nothing shows which do. So all changes to data that was there before, in files or services, count as one."""

from collections import Counter
from collections.abc import Mapping, Sequence

from hardknock_chaos.common.units import a_few_of
from hardknock_chaos.history import Exchange
from hardknock_chaos.verdicts.findings.duplicate_effect import took_effect
from hardknock_chaos.verdicts.progress import WorkSoFar
from hardknock_chaos.verdicts.routine import Routine, changes_a_service, folded, kind_of


def progress_of_writes(steps: Sequence[Sequence[Exchange]], routine: Routine) -> dict[str, WorkSoFar]:
    """By label, how far the agent came with each kind of write. With no controls, any may be half of one."""
    writes = [each[-1] for each in steps if changes_a_service(each[-1]) and took_effect(each)]
    if not routine.controls:
        return {folded(each.label): WorkSoFar(is_begun=True, is_unfinished=True) for each in writes}
    made = Counter(map(kind_of, writes))
    return {
        label: WorkSoFar(made[kind] > 0, made[kind] < routine.least(kind))
        for kind, label in sorted(routine.writes)
    }


def half_done(changes: Mapping[str, WorkSoFar]) -> str | None:
    """What is half done, in a few words. `changes` are by the name of a file or a call."""
    if partial := [name for name, each in changes.items() if each.is_begun and each.is_unfinished]:
        return f"part of the way through {a_few_of(partial)}"
    done = [name for name, each in changes.items() if each.is_begun]
    left = [name for name, each in changes.items() if each.is_unfinished]
    return f"after {a_few_of(done)} and before {a_few_of(left)}" if done and left else None
