"""Which tasks of a set a claim is about, in words."""

from collections.abc import Iterable, Iterator

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.common.units import a_few_of
from hardknock_chaos.results import Candidate, Reflex, RunResult, TaskCounts, Trial
from hardknock_chaos.results.base import WHOLE_SET


def has_a_name(task: str | None) -> bool:
    """Whether it is worth naming: a campaign's only task is not, and neither is a whole set."""
    return task not in (None, "task", WHOLE_SET)


def name_of(task: str | None) -> str:
    return "the task set" if task == WHOLE_SET else task or "-"


def tried(counts: TaskCounts | None) -> Iterator[str]:
    """The clause that every claim about a set has."""
    if counts is None:
        return
    failing = counts.set_aside - counts.unchecked
    reasons = {"for failing with no fault": failing, "for checks that prove nothing": counts.unchecked}
    aside = " and ".join(f"{count:,} set aside {why}" for why, count in reasons.items() if count)
    tasks = "task" if counts.total == 1 else "tasks"
    yield f"{counts.tried:,} of {counts.total:,} {tasks} tried, {aside or 'none set aside'}"


def of_run(result: RunResult) -> Iterator[str]:
    """The sentences that follow a run's headline."""
    agents = _by_agent(result)
    alike = grouped(agents, lambda agent: "".join(tried(agents[agent])))
    for said, names in alike.items():
        yield f"{said}." if len(alike) == 1 else f"For {a_few_of(names)}: {said}."
    if result.picked_tasks:
        yield f"It speaks only of what --task picked: {a_few_of(result.picked_tasks)}."


def of_fix(result: RunResult, fix: Reflex | Candidate) -> str:
    """The tasks of this run's pairs, after a space. Empty outside a set."""
    arms = {arm for each in fix.comparisons for pair in each.pairs for arm in (pair.treated, pair.untreated)}
    counts = _behind(result, (trial for trial in result.trials if trial.id in arms))
    return "".join(f" ({said})" for said in tried(counts))


def tries_faults(result: RunResult) -> bool:
    return bool(result.envelopes or result.gate) or any(trial.faults for trial in result.trials)


def _by_agent(result: RunResult) -> dict[str, TaskCounts]:
    if result.task_set and tries_faults(result):
        return result.task_set.agents
    if result.task_set:  # A task that fails is then a result, and counts.
        agents = result.task_set.agents.items()
        return {agent: each.model_copy(update={"set_aside": each.unchecked}) for agent, each in agents}
    # A gate draws from its baseline, and keeps no sample.
    trials = grouped((each for each in result.trials if not each.mutant), lambda each: each.agent)
    return {agent: counts for agent, own in trials.items() if (counts := _behind(result, own))}


def _behind(result: RunResult, trials: Iterable[Trial]) -> TaskCounts | None:
    own = [trial for trial in trials if trial.of_set and not trial.cancelled]
    known = [
        *(result.task_set.agents.values() if result.task_set else ()),
        *(each.tasks for each in (result.gate.conditions if result.gate else ()) if each.tasks),
    ]
    if not (own and known):
        return None
    ran = {trial.task for trial in own}
    aside = {task for trial in own for task in trial.passed_over} - ran
    return TaskCounts.of(known[0].total, ran, aside, result.task_set.set_aside if result.task_set else ())
