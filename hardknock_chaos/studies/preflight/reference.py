"""The trials that make what `like_control` compares with: one that records, and two replays of that."""

from collections.abc import Iterator

from hardknock_chaos.common.units import counted
from hardknock_chaos.recordings.results import Reference
from hardknock_chaos.results import Caveat, Trial
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.study import Subject, TrialRequest
from hardknock_chaos.verdicts.like_control.decision import NOTHING_TO_JUDGE_BY, quoted
from hardknock_chaos.verdicts.like_control.results import REPLAYS, unstable_lines

_OWN_CHECK = "a check of your own, such as `contains` or a command. For `scan`, that is `--check`."


class ReferenceStudy:
    """Asks for the trials that one agent and task still need. The scheduler keeps what they produce."""

    def __init__(self, subject: Subject, context: WorkflowContext) -> None:
        self._subject = subject
        self._context = context
        self._is_alone = all(check.like_control for check in context.campaign.tasks[subject.task].checks)
        self._asked: set[int] = set()
        self._failed: Trial | None = None
        self.planned = 0 if self.is_complete else REPLAYS + (self.reference is None)

    @property
    def reference(self) -> Reference | None:
        return self._context.recording_index.references.get((self._subject.agent, self._subject.task))

    def ask(self) -> TrialRequest | None:
        due = set(range(1, 1 + REPLAYS) if self.reference else [0]) - self._asked
        if self.is_complete or not due:
            return None
        self._asked.add(min(due))
        return TrialRequest("reference", self._subject, repeat=min(due))

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        if not (trial.succeeded or trial.cancelled):
            self._failed = self._failed or trial

    @property
    def is_complete(self) -> bool:
        return bool(self._failed or (self.reference and self.reference.stable))

    @property
    def is_clear(self) -> bool:
        """Whether there is something to judge the agent by."""
        stable = self.reference.stable if self.reference else None
        return stable is not None and not (stable.is_empty and self._is_alone)

    def caveats(self) -> Iterator[Caveat]:
        campaign, check = self._context.campaign, "`like_control`"
        if len(campaign.agents) * len(campaign.tasks) > 1:
            check += f" for the agent '{self._subject.agent}'"
            check += "" if campaign.task_set else f" on the task '{self._subject.task}'"
        if failed := self._failed:
            what = "a replay with no fault" if failed.repeat else "the run that was to be recorded"
            text = f"{check} has nothing to compare with, as {what} did not succeed. {failed.reason}"
            fix = f"See why with: hardknock-chaos show {failed.id}"
            yield Caveat(code="controls_failed", text=text, fix=fix, unsound=True)
        if not ((reference := self.reference) and reference.stable):
            return
        if reference.stable.is_empty:
            text = f"{check} has nothing to judge by. {NOTHING_TO_JUDGE_BY}"
            if self._is_alone:
                yield Caveat(code="no_stable_result", text=text, fix=f"Add {_OWN_CHECK}", unsound=True)
            else:
                yield Caveat(code="no_stable_result", text=f"{text} Only the other checks judged the work.")
        elif self._is_alone and (unstable := unstable_lines(reference.recorded, reference.stable)):
            text = (
                f"{counted(len(unstable), 'line')} of the recorded result changed from run to run, such as "
                f"{quoted(unstable[0])}. {check} compares only what stayed the same."
            )
            yield Caveat(
                code="unstable_lines", text=text, fix=f"If the answer is in the rest, add {_OWN_CHECK}"
            )
