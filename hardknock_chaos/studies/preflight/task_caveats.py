"""What the reader must know of the tasks that a run drew from its set."""

from collections.abc import Iterator

from hardknock_chaos.common.units import a_few_of, counted
from hardknock_chaos.results import Caveat, SetAside, TaskSample
from hardknock_chaos.studies.preflight.task_pool import TaskPool
from hardknock_chaos.studies.sample import id_to_show, may_hide_a_failure

_REASONS = {
    "control_failed": "failed with no fault",
    "accepts_nothing_done": "had checks that accept an agent that does nothing",
    "checks_not_judged": "had checks that could not judge an agent that does nothing",
}


def task_caveats(pool: TaskPool, *, tries_faults: bool) -> Iterator[Caveat]:
    """Unless it `tries_faults`, a run sets no task aside for its control: the failure is the result."""
    sample = pool.sample()
    for agent, counts in sample.agents.items():
        whose = f" for {agent}" if len(sample.agents) > 1 else ""
        if pool.is_mostly_left_out(agent, under_faults=tries_faults):
            aside = pool.left_out(agent, under_faults=tries_faults)
            yield Caveat(
                code="most_tasks_set_aside",
                text=f"{len(aside)} of the {counted(counts.tried, 'task')} drawn{whose} had to be set aside, "
                f"so the run cannot speak for the set: {_why(aside)}.",
                fix=f"See why with: hardknock-chaos show {aside[0].trial}",
                unsound=True,
            )
        if tries_faults and (unjudged := list(filter(may_hide_a_failure, pool.controls(agent)))):
            yield Caveat(
                code="task_controls_unjudged",
                text=f"With no fault, {counted(len(unjudged), 'task')}{whose} could not be judged: "
                f"{a_few_of([each.task for each in unjudged])}. Such a task stays in, and its failures under "
                "a fault count as not judged.",
                fix=f"See what happened with: hardknock-chaos show {id_to_show(unjudged[0])}",
            )
    if of_checks := [each for each in sample.set_aside if each.agent is None]:
        yield Caveat(
            code="tasks_not_checked",
            text=f"No agent was tried on {a_few_of([each.task for each in of_checks])}: {_why(of_checks)}.",
            fix=f"Check for the work itself. See: hardknock-chaos show {of_checks[0].trial}",
        )
    if tries_faults and _differ(sample):
        yield Caveat(
            code="tasks_differ",
            text="Under faults, each agent was tried only on the tasks that it passes with no fault, and "
            "those are not the same. An agent that passes fewer may have had easier ones.",
            fix="Compare their rates with no fault too.",
        )


def _why(aside: list[SetAside]) -> str:
    reasons = [each.why for each in aside]
    return ", and ".join(
        f"{counted(reasons.count(why), 'task')} {_REASONS[why]}" for why in dict.fromkeys(reasons)
    )


def _differ(sample: TaskSample) -> bool:
    failed = (frozenset(it.task for it in sample.set_aside if it.agent == agent) for agent in sample.agents)
    return len(set(failed)) > 1
