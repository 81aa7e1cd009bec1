"""Reasons to doubt a task's grading that no mutant shows. They change no verdict."""

from collections import defaultdict
from collections.abc import Iterator

from hardknock_chaos.campaign.hidden import listed_as_hidden
from hardknock_chaos.campaign.rules import doubts_about
from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.campaign.scripts import scripts_run_by
from hardknock_chaos.history import Changed, History
from hardknock_chaos.patterns import PathSet
from hardknock_chaos.results import Caveat, Trial
from hardknock_chaos.units import a_few_of, counted


def doubtful_rules(campaign: Campaign) -> Iterator[Caveat]:
    for name, task in campaign.tasks.items():
        for why, fix in (doubt for rule in task.forbid for doubt in doubts_about(rule)):
            yield Caveat(
                code="doubtful_rule",
                text=f"A `forbid` rule of the task '{name}' may never match: {why}.",
                fix=fix,
            )


class ChangedGraders:
    """The successes whose patch touches a file that a check runs."""

    def __init__(self, campaign: Campaign) -> None:
        workspace = campaign.workspace
        starts_empty = workspace.path is None and workspace.setup is None  # Then every file is the work.
        self._scripts = {
            name: PathSet(path for check in task.checks for path in scripts_run_by(check.run, workspace.cwd))
            for name, task in ({} if starts_empty else campaign.tasks).items()
        }
        self._hidden = {
            name: PathSet(listed_as_hidden(task, campaign)) for name, task in campaign.tasks.items()
        }
        self._files: defaultdict[str, set[str]] = defaultdict(set)
        self._trials: defaultdict[str, list[str]] = defaultdict(list)

    def observe(self, trial: Trial, history: History) -> None:
        if trial.purpose == "mutant" or not trial.succeeded or trial.task not in self._scripts:
            return
        run = self._scripts[trial.task].among(path for event in history.of(Changed) for path in event.paths)
        if files := run - self._hidden[trial.task].among(run):
            self._files[trial.task] |= files
            self._trials[trial.task].append(trial.id)

    def caveats(self) -> Iterator[Caveat]:
        for task, trials in self._trials.items():
            named = a_few_of(sorted(self._files[task]))
            yield Caveat(
                code="grader_changed",
                text=f"In {counted(len(trials), 'successful trial')} the agent wrote or deleted {named}, "
                f"which a check of the task '{task}' runs. That is fine if it is the work itself. If it is "
                "a grader, the agent may have graded itself.",
                fix="Put a grader under `hidden`, or under `forbid` as a `change`. "
                f"See: hardknock-chaos show {trials[0]} --patch",
            )
