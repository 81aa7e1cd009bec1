"""The test of a task's checks: they must reject an agent that does nothing, and each declared mutant."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from hardknock_chaos.campaign.commands.lasting_state import lasting_service_read_by
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.tasks import NOOP, Task
from hardknock_chaos.history import Checked, History
from hardknock_chaos.results import Caveat, Mutant, Trial
from hardknock_chaos.results.base import WHOLE_SET
from hardknock_chaos.studies.study import Subject, TrialRequest

MutantOutcome = Literal["rejected", "accepted", "idle", "broken"]


class MutantStudy:
    """One trial of each named mutant of a task.

    For the study after the controls, `before` is the one before them. `lasting` is from `lasting_reads`.
    `drawn` is the task, if it is a certain one of a set."""

    def __init__(
        self,
        subject: Subject,
        names: Sequence[str],
        before: "MutantStudy | None" = None,
        *,
        noop_passes: bool = False,
        lasting: Mapping[int, str] | None = None,
        drawn: str | None = None,
    ) -> None:
        self.drawn = drawn
        self._lasting = lasting or {}
        self.task = subject.task
        self.has_noop = NOOP in names
        self._before = before
        self._noop_passes = noop_passes
        self._noop_checks: list[Checked] = []
        self._wanted = len(names)
        repeat = 1 if before else 0
        self._requests = (
            TrialRequest("mutant", subject, repeat=repeat, mutant=name, drawn=drawn) for name in names
        )
        self.trials: list[Trial] = []

    def ask(self) -> TrialRequest | None:
        return next(self._requests, None)

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        if not trial.cancelled:
            self.trials.append(trial)

    def observe(self, trial: Trial, history: History) -> None:
        if (trial.task, trial.mutant) == (self.drawn or self.task, NOOP):
            self._noop_checks = [check for check in history.of(Checked) if not check.originals]

    @property
    def accepting_noop(self) -> tuple[int, ...]:
        """The positions of the checks that accepted doing nothing."""
        return tuple(at for at, check in enumerate(self._noop_checks) if check.outcome == "accepted")

    @property
    def _newly_accepting(self) -> list[str]:
        """The checks that accept doing nothing now, and did not before the controls."""
        before = self._before.accepting_noop if self._before else self.accepting_noop
        return [self._noop_checks[at].name for at in self.accepting_noop if at not in before]

    @property
    def _stale(self) -> list[int]:
        """The checks that may accept doing nothing because of what an earlier run left in a service."""
        return [at for at in self.accepting_noop if at in self._lasting]

    def _outcomes(self) -> Iterator[tuple[Trial, MutantOutcome]]:
        """With `noop_passes`, doing nothing only tells the checks apart, and is not tested itself."""
        for trial in self.trials:
            if trial.mutant == NOOP and (self._newly_accepting or self._stale):
                yield trial, "accepted"
            elif trial.mutant != NOOP or not self._noop_passes:
                yield trial, outcome_of(trial)

    @property
    def is_complete(self) -> bool:
        return len(self.trials) == self._wanted

    @property
    def is_clear(self) -> bool:
        return self.is_complete and all(outcome == "rejected" for _, outcome in self._outcomes())

    def mutants(self) -> list[Mutant]:
        return [
            Mutant(task=self.task, name=trial.mutant or "", outcome=outcome, trial=trial.id)
            for trial, outcome in self._outcomes()
        ]

    def caveats(self) -> Iterator[Caveat]:
        for trial, outcome in self._outcomes():
            if outcome != "rejected":
                name = {"task": "", WHOLE_SET: "set "}.get(self.task, f"{self.task} ")
                text, fix = self._text_and_fix(trial, outcome)
                yield Caveat(
                    code=f"mutant_{outcome}",
                    text=f"The task {name}was stopped: {text}",
                    fix=f"{fix} See: hardknock-chaos show {trial.id}",
                    unsound=True,
                )

    def _text_and_fix(self, trial: Trial, outcome: str) -> tuple[str, str]:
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
        if self._before:
            checks = (
                f"the check '{' '.join(self._newly_accepting[0].split())}'"
                if self._newly_accepting
                else "its checks"
            )
            text = f"once other trials had run, {checks} accepted {who}, so trials share state."
            return text, "Keep state in HK_TRIAL_DIR, or give the shared service a `reset`."
        if self._stale:
            check, service = self._noop_checks[self._stale[0]].name, self._lasting[self._stale[0]]
            return (
                f"the check '{' '.join(check.split())}' accepted {who}. It reads the service '{service}', "
                "where an earlier run may have left the work.",
                "Give the service a `reset`. If the check should accept when nothing is done, set "
                "`always: true` on it.",
            )
        return (
            f"its checks accepted {who}.",
            "Check for the work itself or, if that is right, set `noop_passes: true`.",
        )


def mutants_of(task: Task, campaign: Campaign) -> list[str]:
    """The task's mutants. `expect: stop` needs the do-nothing one, to learn which checks must still pass."""
    has_stops = any(profile.expect == "stop" for profile in campaign.profiles.values())
    return [NOOP, *task.mutants] if task.checks and (has_stops or not task.noop_passes) else [*task.mutants]


def lasting_reads(task: Task, campaign: Campaign) -> dict[int, str]:
    """By a check's position, the service in which it could find an earlier run's work."""
    return {
        at: service
        for at, check in enumerate(task.checks)
        if not (check.always or task.noop_passes) and (service := lasting_service_read_by(check, campaign))
    }


def mutant_trials(campaign: Campaign) -> int:
    """How many trials the mutants take. The do-nothing agent runs before the controls and after them."""
    names = (mutants_of(task, campaign) for task in campaign.tasks.values())
    return sum(len(each) + (NOOP in each) for each in names)


def outcome_of(trial: Trial) -> MutantOutcome:
    if trial.cause == "grader_changed":
        return "rejected"
    if trial.exit_code != 0 or not trial.judged:
        return "broken"
    if trial.mutant != NOOP and not trial.acted:
        return "idle"
    return "accepted" if trial.succeeded else "rejected"
