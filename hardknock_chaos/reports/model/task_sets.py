"""The tasks of a set that a report names: those that broke, and those that were set aside."""

from collections.abc import Callable, Iterable, Mapping

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.common.units import counted
from hardknock_chaos.reports.model.blocks import Section, Statement, Statements, TaskLine
from hardknock_chaos.reports.wording.task_sets import tries_faults
from hardknock_chaos.reports.wording.trials import what_and_why, what_happened
from hardknock_chaos.results import BrokenTask, Level, RunResult, Trial

_REASONS = {
    "control_failed": ("fail", "no faults", "failed with no fault"),
    "accepts_nothing_done": ("unknown", "checks", "had checks that accept an agent that does nothing"),
    "checks_not_judged": ("unknown", "checks", "had checks that could not judge an agent that does nothing"),
}


def broken(
    tasks: Iterable[BrokenTask], trials: Mapping[str, Trial], level_text: Callable[[Level], str] | None = None
) -> list[TaskLine]:
    lines = []
    for each in tasks:
        at = f" at {level_text(each.level)}" if level_text and each.level is not None else ""
        why = f": {what_and_why(trials[each.trial])}" if each.trial in trials else ""
        lines.append(TaskLine(each.task, f"failed{at}{why}", each.trial))
    return lines


def set_aside(result: RunResult) -> Section:
    """In a run with no fault, the tasks that fail are the answer."""
    trials, items = {trial.id: trial for trial in result.trials}, []
    aside = result.task_set.set_aside if result.task_set else []
    for (agent, why), own in grouped(aside, lambda each: (each.agent, each.why)).items():
        outcome, subject, what = _REASONS[why]
        lines = [
            TaskLine(it.task, what_happened(trials[it.trial]) if it.trial in trials else "", it.trial)
            for it in own
        ]
        text = f"{counted(len(own), 'task')} {what}"
        items.append(Statement(outcome, subject, agent or "any agent", text, tasks=lines))
    blocks = [Statements("Profile", items)] if items else []
    if tries_faults(result):
        return Section("tasks", "Tasks set aside", "appendix", blocks)
    return Section("tasks", "Tasks that did not pass", "evidence", blocks)
