"""Whether two runs measured the same thing. The agent and the workspace are what may differ."""

from hardknock_chaos.results import Envelope, RunResult
from hardknock_chaos.results.base import WHOLE_SET
from hardknock_chaos.results.pins import pin_changes

_CHOOSE_THE_STEP = {"at", "after", "per"}
_FOR_THE_GATE = ("by_path", "safe_to_repeat", "setup", "files_but_rows")
_IN_WORDS = {
    "code": "checks' files",
    "workspace": "tests or graders in the workspace",
    "pass_env": "variables",
    "env": "variables",
}


def is_of_first_release(run: RunResult) -> bool:
    """Whether 0.1.0 stored the run: it pinned no judges, and did not count trials that may hide a failure."""
    return "judges" not in run.pins


class Comparability:
    """The differences between two runs that keep their results from being compared."""

    def __init__(self, before: RunResult, after: RunResult) -> None:
        self._runs = before, after
        changes = pin_changes(before.pins, after.pins)
        self._changed = {each.pin for each in changes}
        self._edited = [each.pin for each in changes if each.before is not None and each.after is not None]

    def obstacle(self, agent: str, task: str, profile: str | None) -> str | None:
        """Why the results for this agent, task and profile cannot be compared, as a clause."""
        if judges := self._changed_judges(task):
            whose = {"task": "the task's", WHOLE_SET: "the task set's"}.get(task, f"{task}'s")
            return f"the runs differ in {whose} {', '.join(judges)}"
        if task == WHOLE_SET and len({frozenset(run.picked_tasks) for run in self._runs}) > 1:
            return "the runs picked different tasks with --task"
        if service := self._changed_service():
            return f"the service {service} was changed"
        if f"settings.profiles.{profile}" in self._changed:
            return "the profile was edited"
        where = agent, task, profile
        own = ([it for it in run.envelopes if (it.agent, it.task, it.profile) == where] for run in self._runs)
        return _step_obstacle(*own)

    def _changed_judges(self, task: str) -> list[str]:
        old, new = (run.pins.get("judges", {}).get(task) for run in self._runs)
        if old is not None and new is not None:
            names = [
                _IN_WORDS.get(key, key)
                for key in old | new
                if key not in _FOR_THE_GATE and old.get(key) != new.get(key)
            ]
        else:
            names = self._changed_contract(task)
        if old and new and old.get("by_path", new.get("by_path")) != new.get("by_path", old.get("by_path")):
            names.append(_IN_WORDS["workspace"])
        if f"graders.{task}" in self._changed and "rows" not in names:
            names.append("checks' files")
        if any(pin.startswith(f"variables.tasks.{task}.") for pin in self._changed):
            names.append("variables")
        return list(dict.fromkeys(names))

    def _changed_contract(self, task: str) -> list[str]:
        """What changed in a task's grading, where a run pinned only the task as a whole."""
        if f"settings.tasks.{task}" in self._changed:
            return ["settings, which include its checks"]
        hashes = {each.hash for run in self._runs for each in run.contracts if each.task == task}
        if len(hashes) > 1 and f"graders.{task}" not in self._changed:
            return ["workspace, which holds its hidden tests"]
        excused = (
            trial.subject_task == task and trial.succeeded and "duplicate_effect" in trial.findings
            for run in self._runs
            if is_of_first_release(run)
            for trial in run.trials
        )
        is_mixed = len(set(map(is_of_first_release, self._runs))) > 1
        return ["fail_on: one let a duplicated effect pass"] if is_mixed and any(excused) else []

    def _changed_service(self) -> str | None:
        """A service that both runs have, and that was edited. An added one is part of the agent's change."""
        for name in self._runs[0].pins.get("services", {}):
            is_edited = (
                pin in (f"settings.services.{name}", f"services.{name}")
                or pin.startswith(f"variables.services.{name}.")
                for pin in self._edited
            )
            if any(is_edited):
                return str(name)
        return None


def _step_obstacle(old: list[Envelope], new: list[Envelope]) -> str | None:
    """Why the envelopes that two runs have of one profile may be about different steps."""
    for one, other in ((old, new), (new, old)):
        if any(each.coverage is None for each in one) and any(map(_is_of_a_later_step, other)):
            return "one run tried only the first step, and the other found a later one weakest"
    by_number = [each.coverage for each in (*old, *new) if each.coverage and _goes_by_number(each)]
    before, now = ([each.coverage for each in own if each.coverage] for own in (old, new))
    has_moved = any(
        one.spared(other.hit) or other.spared(one.hit) for one, other in zip(before, now, strict=False)
    )
    if has_moved or len({each.steps for each in by_number}) > 1:
        return "the agent takes other steps, so a step's number means another call"
    return None


def _goes_by_number(envelope: Envelope) -> bool:
    return any("at" in fault for fault in envelope.faults) or any(
        it.key == "at" for it in envelope.axes.values()
    )


def _is_of_a_later_step(envelope: Envelope) -> bool:
    """Whether a later step was found weakest, as opposed to chosen by the profile."""
    keys = [key for fault in envelope.faults for key in fault] + [axis.key for axis in envelope.axes.values()]
    is_chosen = len(envelope.faults) == 1 and not _CHOOSE_THE_STEP.isdisjoint(keys)
    return envelope.coverage is not None and (envelope.coverage.weakest or 1) > 1 and not is_chosen
