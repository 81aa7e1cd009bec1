"""An agent's failures under faults, grouped into problems and ranked by the harm that they do.

It reads the trials. An envelope ends at its first failure, behind which a graver one would hide."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hardknock_chaos.analysis.remedies import HARMS, Harm, Remedy, harm_of, remedy_of
from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.faults import registry
from hardknock_chaos.results import Envelope, Point, Reflex, RunResult, Trial


@dataclass(frozen=True)
class AgentProblem:
    """The failures of one agent and task that do the same harm, and that the same change would mend."""

    harm: Harm
    remedy: Remedy
    examples: Sequence[Trial]
    """For each profile, the mildest trial that failed in this way."""
    steps: int
    """At how many steps the first of those profiles did."""
    verified: Sequence[tuple[Reflex, Trial]]
    """The supported reflexes that were fitted to these failures, each with one of them."""


def problems(result: RunResult) -> list[AgentProblem]:
    """The worst first and, among equals, the one that the most profiles show."""
    alike = grouped(
        _failures(result), lambda each: (each.agent, each.subject_task, harm_of(each), remedy_of(each))
    )
    found = []
    for (_, _, harm, remedy), trials in alike.items():
        profiles = list(grouped(trials, lambda each: each.profile).values())
        steps = len({each.struck.step for each in profiles[0] if each.struck})
        found.append(
            AgentProblem(harm, remedy, [own[0] for own in profiles], steps, list(_verified(result, trials)))
        )
    return sorted(found, key=lambda each: (HARMS.index(each.harm), -len(each.examples)))


def under_faults(result: RunResult) -> list[Trial]:
    """The trials that put the agent, as it is, under a profile, and ran to their end."""
    replaced = {trial.retry_of for trial in result.trials}
    return [
        trial
        for trial in result.trials
        if trial.purpose in ("probe", "coverage", "gate")
        and not (trial.treatment or trial.cancelled or trial.id in replaced)
    ]


def mildest_first(envelope: Envelope) -> list[Point]:
    axis = envelope.axes.get(envelope.axis or "")
    eases = axis is not None and registry.eases(axis, [point.level or 0 for point in envelope.points])
    return envelope.points[::-1] if eases else envelope.points


def _failures(result: RunResult) -> list[Trial]:
    """By profile, the mildest level first and then the earliest step."""
    # Pairs are run where the agent is known to fail, so they add only what is graver than that.
    untreated = (each for each in result.trials if each.purpose == "pair" and not each.treatment)
    trials = [*under_faults(result), *(each for each in untreated if harm_of(each) != "failure")]
    places = [
        (each.profile, each.levels_at(point.level))
        for each in result.envelopes
        for point in mildest_first(each)
    ]

    def order(trial: Trial) -> tuple[int, int]:
        place = (trial.profile, trial.levels)
        step = trial.struck.step if trial.struck else None
        return places.index(place) if place in places else len(places), step or 0

    return sorted((each for each in trials if each.verdict == "fail" and each.faults_fired), key=order)


def _verified(result: RunResult, trials: Sequence[Trial]) -> Iterator[tuple[Reflex, Trial]]:
    """In the order of the trials. A restart is left out, as it mends nothing in the agent's code."""
    unclaimed = [
        each
        for each in result.reflexes
        if each.status == "supported" and not each.stale and each.strategy.get("algorithm") != "restart_agent"
    ]
    for trial in trials:
        for reflex in [each for each in unclaimed if trial.id in each.provenance.get("trials", ())]:
            unclaimed.remove(reflex)
            yield reflex, trial
