"""What an agent got through without a failure, and at how many of its steps that was tried."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hardknock_chaos.analysis.problems import mildest_first, under_faults
from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.results import Envelope, Point, RunResult, Trial


@dataclass(frozen=True)
class Survival:
    """The harshest level of a profile that held, with no failed or unjudged trial there or below.
    A later step is no harsher, so of a ladder over steps it is all that held, if none failed."""

    envelope: Envelope
    points: Sequence[Point]
    trials: Sequence[Trial]
    """Those at these points."""

    @property
    def stopped(self) -> bool:
        """The agent did not finish its work: it stopped with an error, as the profile allows."""
        return any(trial.exit_code for trial in self.trials)

    @property
    def steps(self) -> int:
        """At how many steps it held."""
        coverage = self.envelope.coverage
        return len(self.points) if self.envelope.is_by_step else coverage.struck if coverage else 0


class StepsCovered(NamedTuple):
    """How much of a run's work met faults."""

    calls: int
    """The steps of a control."""
    calls_struck: int
    places: int
    """The pairs of a profile and a step that it fits."""
    places_struck: int


def survivals(result: RunResult) -> list[Survival]:
    found = (_survival(envelope, trials) for envelope, trials in _with_trials(result))
    return [each for each in found if each]


def undecided(result: RunResult) -> list[Envelope]:
    """The envelopes that show nothing: no failure, no unjudged trial and no level that held."""
    return [
        envelope
        for envelope, trials in _with_trials(result)
        if all(trial.succeeded for trial in trials) and not _survival(envelope, trials)
    ]


def tested(trials: Iterable[Trial]) -> list[Trial]:
    """Without those that lacked their fault, which neither show nor hide anything."""
    return [trial for trial in trials if trial.cause != "not_exercised"]


def steps_covered(result: RunResult) -> StepsCovered:
    controls = [trial for trial in result.trials if trial.purpose == "control" and trial.succeeded]
    usual = {
        (trial.agent, trial.subject_task, service, step)
        for trial in controls
        for service, steps in trial.steps.items()
        for step in range(1, steps + 1)
    }
    places = places_struck = 0
    for envelope, trials in _with_trials(result):
        if coverage := envelope.coverage:
            places += coverage.steps
            places_struck += min(coverage.steps, max(coverage.struck, len(_struck(trials) & usual)))
    return StepsCovered(len(usual), len(_struck(under_faults(result)) & usual), places, places_struck)


def _struck(trials: Iterable[Trial]) -> set[tuple[str, str, str, int]]:
    return {
        (trial.agent, trial.subject_task, service, step)
        for trial in trials
        for service, steps in trial.steps_struck.items()
        for step in steps
    }


def _with_trials(result: RunResult) -> Iterator[tuple[Envelope, list[Trial]]]:
    trials = grouped(tested(under_faults(result)), lambda each: (each.agent, each.subject_task, each.profile))
    for envelope in result.envelopes:
        own = trials.get((envelope.agent, envelope.task, envelope.profile), [])
        yield envelope, [trial for trial in own if envelope.fixed.items() <= trial.levels.items()]


def _survival(envelope: Envelope, trials: Sequence[Trial]) -> Survival | None:
    def at(point: Point) -> list[Trial]:
        return [trial for trial in trials if trial.levels == envelope.levels_at(point.level)]

    if envelope.is_by_step:
        held = [each for each in envelope.points if at(each) and all(trial.succeeded for trial in at(each))]
        if not held or any(trial.verdict == "fail" for trial in trials):
            return None
        return Survival(envelope, held, [trial for point in held for trial in at(point)])
    found = None
    for point in mildest_first(envelope):
        own = at(point)
        if not all(trial.succeeded for trial in own):
            break
        is_believed = point.level is not None and point.level == envelope.best_guess
        if (point.outcome == "held" or is_believed) and any(trial.has_met(0) for trial in own):
            found = Survival(envelope, [point], own)
    return found
