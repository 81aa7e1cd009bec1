"""The tasks of a set that a gate guards: those that its baseline saw pass with no fault.

The gate draws from these alone and sets none aside. So its trials are of the same tasks as the baseline's
counts, whatever rows were added and whichever tasks the agent has learned to solve since."""

from collections.abc import Iterable, Iterator, Sequence

from hardknock_chaos.campaign.model.task_set import TaskSet
from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.common.units import a_few_of, counted
from hardknock_chaos.errors import UsageError
from hardknock_chaos.recordings.index import RecordingIndex
from hardknock_chaos.results import BrokenTask, Caveat, Trial
from hardknock_chaos.results.gate import Baseline, Condition
from hardknock_chaos.studies.sample import result_of


def passed_tasks(trials: Iterable[Trial], held: Sequence[Condition]) -> dict[str, dict[str, str]]:
    """`Baseline.passed_tasks`: the tasks of its conditions' trials, which were not set aside."""
    passed: dict[str, dict[str, str]] = {}
    for trial in sorted(trials, key=lambda each: (each.agent, each.task)):
        if trial.purpose == "gate" and trial.task_hash and (trial.succeeded or not trial.control_unjudged):
            passed.setdefault(trial.agent, {})[trial.task] = trial.task_hash
    return {agent: tasks for agent, tasks in passed.items() if any(each.agent == agent for each in held)}


def failed_tasks(trials: Iterable[Trial]) -> list[BrokenTask]:
    failures = {each.task: each.id for each in trials if each.of_set and result_of(each) == "failure"}
    return [BrokenTask(task=task, level=None, trial=trial) for task, trial in sorted(failures.items())]


class GuardedTasks:
    """A baseline's tasks, found again in the set as it is now. It is empty for a campaign with no set."""

    def __init__(self, baseline: Baseline, task_set: TaskSet | None) -> None:
        self._baseline = baseline
        self._total = len(task_set.rows) if task_set else 0
        self.by_agent: dict[str, tuple[str, ...]] = {}
        """Their ids today, without those that have changed."""
        self._has_moved = False
        changed = set()
        for agent, hashes in baseline.passed_tasks.items():
            found = task_set.find_again(hashes) if task_set else {}
            self.by_agent[agent] = tuple(found.values())
            self._has_moved |= any(then != now for then, now in found.items())
            changed |= hashes.keys() - found.keys()
        self.changed = sorted(changed)
        """The ids, in the baseline, of those that were edited or removed."""

    def require_recordings(self, index: RecordingIndex) -> None:
        """Only a control that passes is recorded, so a task that has begun to fail could not be run."""
        if self._has_moved:
            raise UsageError(
                "rows have other ids than in the baseline, and cassettes keep their recordings by id",
                "Add rows only at the end. Or give them an `id`, and record cassettes and baseline anew.",
            )
        for agent, tasks in self.by_agent.items():
            for task in tasks:
                if lacking := index.lacking(agent, task, for_control=True):
                    raise UsageError(
                        f"the baseline guards the task '{task}', and no cassette has its recording of the "
                        f"service '{lacking[0]}' for the agent '{agent}'",
                        "Restore the cassette, or record the baseline again.",
                    )

    def caveats(self, trials: Sequence[Trial]) -> Iterator[Caveat]:
        if self.changed:
            yield Caveat(
                code="checks_changed",
                text=f"Of the tasks that the baseline saw pass, these have been edited or removed, and were "
                f"not run: {a_few_of(self.changed)}.",
                fix="Undo that, or review it and record the baseline again.",
                unsound=True,
            )
        guarded = {task for tasks in self.by_agent.values() for task in tasks}
        if blind := sorted(guarded.intersection(task for each in trials for task in each.passed_over)):
            text = (
                f"The checks no longer reject an agent that does nothing, for these tasks: {a_few_of(blind)}."
            )
            yield Caveat(code="mutant_accepted", text=text, fix="Mend the checks.", unsound=True)
        before = next((each.tasks.total for each in self._baseline.conditions if each.tasks), self._total)
        if self._total > before:
            text = f"The set has grown by {counted(self._total - before, 'task')}, not yet guarded."
            yield Caveat(code="not_in_baseline", text=text)
        for agent, tasks in self.by_agent.items():
            own = (each for each in trials if each.agent == agent and each.task in tasks)
            yield from self._failing_with_no_fault(agent, [each for each in own if _has_no_fault(each)])

    def _failing_with_no_fault(self, agent: str, trials: Sequence[Trial]) -> Iterator[Caveat]:
        if not (failed := failed_tasks(trials)):
            return
        by_task = grouped(trials, lambda each: each.task)
        counts = [
            f"{each.task} ({sum(not it.succeeded for it in by_task[each.task])} of {len(by_task[each.task])})"
            for each in failed
        ]
        who = f"'{agent}'" if len(self.by_agent) > 1 else "the agent"
        yield Caveat(
            code="tasks_now_fail",
            text=f"With no fault, {who} failed {counted(len(failed), 'task')} that the baseline saw pass, "
            f"of {len(by_task)} tried: {a_few_of(counts)}.",
            fix=f"See why with: hardknock-chaos show {failed[0].trial}",
        )


def _has_no_fault(trial: Trial) -> bool:
    return trial.judged and not (trial.faults or trial.mutant)
