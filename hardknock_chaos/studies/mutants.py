"""Testing the test: a task's checks must reject an agent that does nothing, and each declared mutant."""

from collections.abc import Iterator, Sequence
from typing import Literal

from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.campaign.tasks import NOOP
from hardknock_chaos.results import Caveat, Mutant, Trial
from hardknock_chaos.studies.study import Order, Subject


class MutantStudy:
    """`repeat` is 0 before the controls, and 1 after them."""

    def __init__(self, subject: Subject, names: Sequence[str], repeat: int) -> None:
        self.task = subject.task
        self._repeat = repeat
        self._wanted = len(names)
        self._orders = (Order("mutant", subject, repeat=repeat, mutant=name) for name in names)
        self.trials: list[Trial] = []

    def ask(self) -> Order | None:
        return next(self._orders, None)

    def tell(self, order: Order, trial: Trial) -> None:
        if not trial.cancelled:
            self.trials.append(trial)

    @property
    def is_complete(self) -> bool:
        return len(self.trials) == self._wanted

    @property
    def is_clear(self) -> bool:
        return self.is_complete and all(outcome_of(trial) == "rejected" for trial in self.trials)

    def mutants(self) -> list[Mutant]:
        return [
            Mutant(task=self.task, name=trial.mutant or "", outcome=outcome_of(trial), trial=trial.id)
            for trial in self.trials
        ]

    def caveats(self) -> Iterator[Caveat]:
        for trial in self.trials:
            if (outcome := outcome_of(trial)) != "rejected":
                text, fix = self._words(trial, outcome)
                yield Caveat(
                    code=f"mutant_{outcome}",
                    text=f"The task {'' if self.task == 'task' else f'{self.task} '}was stopped: {text}",
                    fix=f"{fix} See: hardknock-chaos show {trial.id}",
                    unsound=True,
                )

    def _words(self, trial: Trial, outcome: str) -> tuple[str, str]:
        who = "an agent that does nothing" if trial.mutant == NOOP else f"the mutant '{trial.mutant}'"
        if outcome == "broken":
            return (
                f"{who} could not be judged. {trial.reason}",
                "A mutant must exit 0, and every check must run.",
            )
        if outcome == "idle":
            return (
                f"{who} did nothing, so it tests nothing.",
                "It must change a file, print or call a service.",
            )
        if trial.mutant != NOOP:
            return f"its checks accepted {who}.", "Add a check or a `forbid` rule that catches it."
        if self._repeat:
            text = f"after the controls its checks accepted {who}, so trials share state."
            return text, "Keep state in HK_TRIAL_DIR, or give the shared service a `reset`."
        return (
            f"its checks accepted {who}.",
            "Check for the work itself or, if that is right, set `noop_passes: true`.",
        )


def mutant_trials(campaign: Campaign) -> int:
    """The do-nothing agent runs before the controls and after them."""
    return sum(
        len(task.all_mutants) + (NOOP in task.all_mutants and campaign.controls > 0)
        for task in campaign.tasks.values()
    )


def outcome_of(trial: Trial) -> Literal["rejected", "accepted", "idle", "broken"]:
    if trial.exit_code != 0 or not trial.judged:
        return "broken"
    if trial.mutant != NOOP and not trial.acted:
        return "idle"
    return "accepted" if trial.succeeded else "rejected"
