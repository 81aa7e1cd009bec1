"""Whether two runs measured the same thing. The agent and the workspace are what may differ."""

from hardknock_chaos.results import Envelope, RunResult
from hardknock_chaos.results.pins import pin_changes

_CHOOSE_THE_STEP = {"at", "after", "per"}
_IN_WORDS = {
    "code": "checks' files",
    "workspace": "tests or graders in the workspace",
    "pass_env": "variables",
    "env": "variables",
}


def is_of_first_release(run: RunResult) -> bool:
    """Such a run has no pins of its judges, and its counts do not say which trials may hide a failure."""
    return "judges" not in run.pins


class Comparability:
    def __init__(self, before: RunResult, after: RunResult) -> None:
        self._runs = before, after
        changes = pin_changes(before.pins, after.pins)
        self._changed = {each.pin for each in changes}
        self._edited = [each.pin for each in changes if each.before is not None and each.after is not None]

    def obstacle(self, agent: str, task: str, profile: str | None) -> str | None:
        """Why their results cannot be compared here, as a clause."""
        if judges := self._changed_judges(task):
            whose = "the task's" if task == "task" else f"{task}'s"
            return f"the runs differ in {whose} {', '.join(judges)}"
        if service := self._changed_service():
            return f"the service {service} was changed"
        if f"settings.profiles.{profile}" in self._changed:
            return "the profile was edited"
        if self._differ_in_steps(agent, task, profile):
            return "one run tried only the first step, and the other found a later one weakest"
        if len(self._steps_struck_by_number(agent, task, profile)) > 1:
            return "the agent takes other steps, so a step's number means another call"
        return None

    def _steps_struck_by_number(self, agent: str, task: str, profile: str | None) -> set[int]:
        """How many steps the agent took in each run, if a ladder picks them by their number."""
        return {
            each.coverage.steps
            for run in self._runs
            for each in run.envelopes
            if (each.agent, each.task, each.profile) == (agent, task, profile)
            and each.coverage
            and any(axis.key == "at" for axis in each.axes.values())
        }

    def _changed_judges(self, task: str) -> list[str]:
        old, new = (run.pins.get("judges", {}).get(task) for run in self._runs)
        if old is not None and new is not None:
            names = [_IN_WORDS.get(key, key) for key in old | new if old.get(key) != new.get(key)]
        else:
            names = self._changed_contract(task)
        if f"graders.{task}" in self._changed:
            names.append("checks' files")
        if any(pin.startswith(f"variables.tasks.{task}.") for pin in self._changed):
            names.append("variables")
        return list(dict.fromkeys(names))

    def _changed_contract(self, task: str) -> list[str]:
        """For a run that pinned only the task as a whole."""
        if f"settings.tasks.{task}" in self._changed:
            return ["settings, which include its checks"]
        hashes = {each.hash for run in self._runs for each in run.contracts if each.task == task}
        if len(hashes) > 1 and f"graders.{task}" not in self._changed:
            return ["workspace, which holds its hidden tests"]
        excused = (
            trial.task == task and trial.succeeded and "duplicate_effect" in trial.findings
            for run in self._runs
            if is_of_first_release(run)
            for trial in run.trials
        )
        is_mixed = len(set(map(is_of_first_release, self._runs))) > 1
        return ["fail_on: one let a duplicated effect pass"] if is_mixed and any(excused) else []

    def _changed_service(self) -> str | None:
        """One that only one run has, such as a fallback, is part of a change to the agent."""
        for name in self._runs[0].pins.get("services", {}):
            is_edited = (
                pin in (f"settings.services.{name}", f"services.{name}")
                or pin.startswith(f"variables.services.{name}.")
                for pin in self._edited
            )
            if any(is_edited):
                return str(name)
        return None

    def _differ_in_steps(self, agent: str, task: str, profile: str | None) -> bool:
        old, new = (
            [
                each
                for each in run.envelopes
                if (each.agent, each.task, each.profile) == (agent, task, profile)
            ]
            for run in self._runs
        )
        return any(
            any(each.coverage is None for each in one) and any(map(_is_of_a_later_step, other))
            for one, other in ((old, new), (new, old))
        )


def _is_of_a_later_step(envelope: Envelope) -> bool:
    """And not because the profile chose that step, which every version obeys."""
    keys = [
        *(key for fault in envelope.faults for key in fault),
        *(axis.key for axis in envelope.axes.values()),
    ]
    is_chosen = len(envelope.faults) == 1 and not _CHOOSE_THE_STEP.isdisjoint(keys)
    return envelope.coverage is not None and (envelope.coverage.weakest or 1) > 1 and not is_chosen
