"""Claims that only a task set has: which tasks they are about, and a gate whose tasks differ."""

from collections.abc import Iterator

from benchmarks.truth import oracle
from benchmarks.truth.answers import Answer, Side
from benchmarks.truth.grammar import LENIENT, Setup, kind_of
from benchmarks.truth.nights import FALSE_ALARMS
from benchmarks.truth.runner import Ran
from hardknock_chaos.results import Trial

_SCREENING_TRIALS, _PASSES_THAT_CLEAR = 2, 4


def may_be_refused(setup: Setup) -> bool:
    """A run gives no answer if most of the tasks that it draws are set aside, which few draws may show."""
    return sum(oracle.passing(setup.agent, setup.tasks).values()) < 0.8 * sum(setup.tasks.values())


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
    true = (sum(ran.setup.tasks.values()), len({each.task for each in trials}), len(aside))
    is_miscounted = (counts.total, counts.set_aside) != (true[0], true[2]) or counts.tried > true[1]
    fit = oracle.passing(agent, ran.setup.tasks)
    unfit = (f"{each.task} counts under a fault" for each in _counted(ran) if kind_of(each.task) not in fit)
    wrong = f"it says {counts}, and they are {true}" if is_miscounted else next(unfit, None)
    blamed = (
        f"{task} is set aside as {why}"
        for task, why in aside.items()
        if (why == "control_failed" and oracle.rate(agent.on(kind_of(task))) == 1)
        or (why == "accepts_nothing_done" and kind_of(task) != LENIENT)
    )
    return Answer("tasks set aside", True, Side(0, wrong), Side(0, next(blamed, None)))


def _counted(ran: Ran) -> list[Trial]:
    """The trials under a profile whose verdict is put down to its fault."""
    own = (each for each in ran.result.trials if each.profile and not each.comparison)
    return [each for each in own if each.judged and not each.control_unjudged]


def _broken(ran: Ran, named: set[str]) -> Answer:
    failed = {each.task for each in _counted(ran) if each.faults_fired and not each.succeeded}
    unnamed, false = sorted(failed - named), sorted(named - failed)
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
