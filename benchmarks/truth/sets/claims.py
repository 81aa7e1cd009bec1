"""Claims that only a task set has: which tasks they are about, and a gate whose tasks differ."""

from collections.abc import Iterator

from benchmarks.truth import oracle
from benchmarks.truth.answers import Answer, Side
from benchmarks.truth.grammar import LENIENT, Setup, kind_of
from benchmarks.truth.nights import FALSE_ALARMS
from benchmarks.truth.runner import Ran

_SCREENING_TRIALS, _PASSES_THAT_CLEAR = 2, 4


def of_tasks(ran: Ran) -> Iterator[Answer]:
    yield _set_aside(ran)
    for envelope in ran.result.envelopes:
        yield _broken(ran, {each.task for each in envelope.broken_tasks})


def _set_aside(ran: Ran) -> Answer:
    """Leaving a task out narrows every claim, so it must be counted, and for its true reason."""
    sample, trials, agent = ran.result.task_set, ran.result.trials, ran.setup.agent
    if sample is None:
        return Answer("tasks set aside", is_made=False, is_whole=False)
    (counts,), aside = sample.agents.values(), {each.task: each.why for each in sample.set_aside}
    drawn, struck = {each.task for each in trials}, {each.task for each in trials if each.profile}
    true = (sum(ran.setup.tasks.values()), len(drawn), len(aside))
    miscounted = f"it says {counts}, and they are {true}"
    unfit = (f"{task} counts under a fault" for task in struck if not _can_pass(ran.setup, kind_of(task)))
    wrong = miscounted if (counts.total, counts.tried, counts.set_aside) != true else next(unfit, None)
    blamed = (
        f"{task} is set aside as {why}"
        for task, why in aside.items()
        if (why == "control_failed" and oracle.rate(agent.on(kind_of(task))) == 1)
        or (why == "accepts_nothing_done" and kind_of(task) != LENIENT)
    )
    return Answer("tasks set aside", True, Side(0, wrong), Side(0, next(blamed, None)))


def _can_pass(setup: Setup, kind: str) -> bool:
    return kind in oracle.passing(setup.agent, setup.tasks)


def _broken(ran: Ran, named: set[str]) -> Answer:
    own = [each for each in ran.result.trials if each.purpose == "probe" and each.profile]
    failed = {each.task for each in own if each.judged and not each.succeeded}
    unnamed, false = sorted(failed - named), sorted(named - {each.task for each in own if not each.succeeded})
    return Answer(
        "tasks that broke",
        is_made=True,
        favourable=Side(0, f"{unnamed} failed, and are not named" if unnamed else None) if failed else None,
        damning=Side(0, f"{false} are named, and never failed" if false else None),
    )


def of_night(before: Setup, ran: Ran) -> Answer:
    """The rates are those of the tasks that passed before, whatever becomes of them tonight."""
    assert before.profile
    tasks, code = oracle.passing(before.agent, before.tasks), ran.result.exit_code
    conditions = [(), *map(before.profile.at, before.profile.levels)]
    was, now = (
        [min(oracle.rates_by_step(each.agent, faults, tasks)) for faults in conditions]
        for each in (before, ran.setup)
    )
    if was == now:
        alarm = f"regressed, with rates of {now}" if ran.result.gate and ran.result.gate.regressions else None
        is_whole = code == 0 if set(now) == {1} else None
        return Answer("gate", code in (0, 1), damning=Side(FALSE_ALARMS, alarm), is_whole=is_whole)
    # It misses a drop if the screening happens to draw tasks that still pass, or the fresh trials do.
    risk = min(now) ** _SCREENING_TRIALS + min(now) ** _PASSES_THAT_CLEAR
    wrong = f"green, though the rates fell from {was} to {now}" if code == 0 else None
    return Answer("gate", code in (0, 1), Side(risk, wrong))
