"""How a trial's result counts, and the sample that reads results in launch order.

A favourable claim (holds, helps) counts as successes only the trials that *surely* succeeded. A damning claim
(breaks, harms) counts all that *possibly* succeeded. So a trial that was not judged helps neither claim.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.results import Caveat, Trial

T = TypeVar("T")

Result = Literal["success", "failure", "unprovoked", "unjudged", "cancelled", "unexercised"]
"""`unprovoked` failed before any fault fired. `unexercised` would have passed, and only lacked its fault."""
FAILED = ("failure", "unprovoked")

_BLANKS_TO_GIVE_UP = 6  # trials in a row that say nothing of the agent
_WEIGHT_OF_A_MISS = 0.25  # a fault that has fired before is worth more patience


def result_of(trial: Trial, *, has_faults: bool = False) -> Result:
    """The result of a trial. A retry counts as unjudged, since the agent may have caused the first error."""
    if trial.cancelled:
        return "cancelled"
    if trial.retry_of:
        return "unjudged"
    if not trial.judged:
        return "unexercised" if trial.cause == "not_exercised" else "unjudged"
    if trial.succeeded:
        return "success"
    if trial.control_unjudged and trial.cause != "forbidden":
        return "unjudged"
    return "unprovoked" if has_faults and not trial.faults_fired else "failure"


def surely(result: Result) -> bool | None:
    """Whether a favourable claim counts a success. None means: leave the trial out, and run another."""
    return None if result == "unexercised" else result == "success"


def possibly(result: Result) -> bool:
    """Whether a damning claim counts a success."""
    return result != "failure"


def surely_succeeded(trial: Trial) -> bool:
    return bool(surely(result_of(trial)))


def possibly_succeeded(trial: Trial) -> bool:
    return possibly(result_of(trial))


def may_hide_a_failure(trial: Trial) -> bool:
    """Whether the agent may have caused the lack of a verdict, for example by making a check hang."""
    return result_of(trial) in ("unjudged", "cancelled")


def are_beyond_the_recording(trials: Iterable[Trial], campaign: Campaign) -> bool:
    """Whether only a live service could give these trials a verdict, in a campaign that rules one out. They
    are no pass, but there is nothing to put right: the recording lacks what the model says to an error, and
    what a service makes of writes that stop half way."""
    is_strict = any(service.replay == "strict" for service in campaign.services.values())
    return is_strict and all(trial.cause in ("needs_live_model", "half_done") for trial in trials)


def needs_live_model(trial: Trial) -> bool:
    """The agent told its model of a fault, and the recording has no reply to that."""
    return trial.cause == "needs_live_model"


def id_to_show(trial: Trial | None) -> str | None:
    """The id to give the user. For a retry it is that of the first attempt, which shows the error."""
    return (trial.retry_of or trial.id) if trial else None


def unjudged_caveat(consequence: str, example: Trial, *, unsound: bool = False) -> Caveat:
    why = "It broke, and had to be run again." if example.retry_of else example.reason
    if example.control_unjudged and example.judged:
        why = f"It failed on the task {example.task}, whose trial with no fault could not be judged."
    return Caveat(
        code="unjudged_trials",
        text=f"{consequence} {why}",
        fix=f"See what happened with: hardknock-chaos show {id_to_show(example)}",
        unsound=unsound,
    )


def sure_outcomes(results: Iterable[Result]) -> list[bool]:
    return [outcome for outcome in map(surely, results) if outcome is not None]


@dataclass(eq=False)
class Entry(Generic[T]):
    """One launched trial in a sample. `about` is whatever the study wants back with the result."""

    about: T
    number: int  # in launch order, from 1
    result: Result | None = None  # None while it runs


class Sample(Generic[T]):
    """Results in launch order. Failures are often slow, so the order of finishing would flatter."""

    def __init__(self) -> None:
        self.results: list[Result] = []
        """The usable results: every trial launched before them has ended."""
        self.waiting: list[Entry[T]] = []
        self.in_flight = 0
        self.is_dead_end = False
        """Further trials would surely be as unjudged as these."""
        self._blank_in_a_row = 0.0

    @property
    def launched(self) -> int:
        return len(self.results) + len(self.waiting)

    @property
    def is_futile(self) -> bool:
        return self.is_dead_end or self._blank_in_a_row >= _BLANKS_TO_GIVE_UP

    def launch(self, about: T) -> Entry[T]:
        self.in_flight += 1
        self.waiting.append(Entry(about, self.launched + 1))
        return self.waiting[-1]

    def take_back_last(self) -> None:
        """Undo the latest launch, which no trial answered."""
        self.in_flight -= 1
        self.waiting.pop()

    def end(self, entry: Entry[T], result: Result) -> list[tuple[T, Result]]:
        """Record a result, and return all that become usable. A cancelled one waits for a later result."""
        if entry.result is not None or entry not in self.waiting:
            raise ValueError("This trial has already ended, or is from another sample.")
        entry.result = result
        self.in_flight -= 1
        usable = 0
        for position, waiting in enumerate(self.waiting, 1):
            if waiting.result is None:
                break
            if waiting.result != "cancelled":
                usable = position
        ready = [(each.about, each.result) for each in self.waiting[:usable] if each.result]
        del self.waiting[:usable]
        for _, known in ready:
            self.results.append(known)
            if known == "unexercised" and "success" in self.results:
                self._blank_in_a_row += _WEIGHT_OF_A_MISS
            elif known != "cancelled":
                self._blank_in_a_row = self._blank_in_a_row + 1 if known in ("unjudged", "unexercised") else 0
        return ready
