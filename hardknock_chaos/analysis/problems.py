"""Failed trials, grouped into problems by how they failed and ranked by the harm that they do.

It reads the trials. An envelope ends at its first failure, behind which a graver one would hide."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from hardknock_chaos.analysis.remedies import HARMS, Harm, Remedy, harm_of, remedy_of
from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.faults import registry
from hardknock_chaos.results import Envelope, Point, Reflex, RunResult, Trial

_TOLD_BY_A_CHECK: tuple[Harm, ...] = ("wrong_result", "failure")


@dataclass(frozen=True)
class AgentProblem:
    """The failures of one agent and task that do the same harm, fail the same check, and that the same
    change would mend."""

    harm: Harm
    remedy: Remedy
    has_fault: bool
    """False if the agent fails in this way with no fault, so that no fault is to blame."""
    trials: Sequence[Trial]
    examples: Sequence[Trial]
    """For each profile, the mildest trial that failed in this way. One that met no fault comes first."""
    steps: int
    """At how many steps the first of those profiles did."""
    verified: Sequence[tuple[Reflex, Trial]]
    """The supported reflexes that were fitted to these failures, each with one of them."""


def problems(result: RunResult, among: Iterable[Trial] | None = None) -> list[AgentProblem]:
    """The worst first and, among equals, the one that the most profiles show. Ahead of them all is what
    usually fails with no fault. `among` are the trials to read, if not those of the agent as it is."""
    failed = _in_order(result, as_it_is(result) if among is None else among)
    usual = {_ending(each) for each in usual_failures(result)}

    def kind(trial: Trial) -> tuple[object, ...]:
        harm = harm_of(trial)
        # A duplicate, a hang or a forbidden act is one problem, whether or not a check noticed it too.
        check = trial.failed_check.name if trial.failed_check and harm in _TOLD_BY_A_CHECK else None
        is_provoked = trial.faults_fired and _ending(trial) not in usual
        how = remedy_of(trial) if is_provoked else None, None if is_provoked else trial.cause
        return trial.agent, trial.subject_task, harm, check, *how

    found = []
    for trials in grouped(failed, kind).values():
        first, profiles = trials[0], list(grouped(trials, lambda each: each.profile).values())
        has_fault = bool(first.faults_fired) and _ending(first) not in usual
        problem = AgentProblem(
            harm=harm_of(first),
            remedy=remedy_of(first) if has_fault else "unknown",
            has_fault=has_fault,
            trials=trials,
            examples=[own[0] for own in profiles],
            steps=len({each.struck.step for each in profiles[0] if each.struck}),
            verified=list(_verified(result, trials)),
        )
        found.append(problem)
    return sorted(
        found, key=lambda it: (_ending(it.trials[0]) not in usual, HARMS.index(it.harm), -len(it.examples))
    )


def usual_failures(result: RunResult) -> list[Trial]:
    """The failures with no fault, on the tasks on which most of an agent's trials with no fault failed."""
    judged = (each for each in _with_no_fault(result) if each.judged and not each.of_set)
    found = []
    for trials in grouped(judged, lambda each: (each.agent, each.task)).values():
        failed = [each for each in trials if not each.succeeded]
        found += failed if 2 * len(failed) > len(trials) else []
    return found


def as_it_is(result: RunResult) -> list[Trial]:
    """The trials that show how the agent fails when no fix is applied."""
    # Pairs are run where the agent is known to fail, so they add only what is graver than that.
    untreated = (each for each in result.trials if each.purpose == "pair" and not each.treatment)
    controls = (each for each in _with_no_fault(result) if each.purpose == "control")
    return [*controls, *under_faults(result), *(each for each in untreated if harm_of(each) != "failure")]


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


def _with_no_fault(result: RunResult) -> list[Trial]:
    own = (each for each in result.trials if not (each.treatment or each.cancelled))
    return [each for each in own if each.purpose in ("control", "gate") and each.profile is None]


def _ending(trial: Trial) -> tuple[object, ...]:
    """How a trial failed, whatever faults it met."""
    said = trial.failed_check.name if trial.failed_check else trial.last_words
    return trial.agent, trial.task, harm_of(trial), trial.cause, said


def _in_order(result: RunResult, trials: Iterable[Trial]) -> list[Trial]:
    """The failures: those with no fault, and then by profile, the mildest level and earliest step first."""
    places = [
        (each.profile, each.levels_at(point.level))
        for each in result.envelopes
        for point in mildest_first(each)
    ]

    def order(trial: Trial) -> tuple[bool, bool, int, int]:
        place = (trial.profile, trial.levels)
        step = trial.struck.step if trial.struck else None
        position = places.index(place) if place in places else len(places)
        return trial.profile is not None, trial.faults_fired > 0, position, step or 0

    return sorted((each for each in trials if each.verdict == "fail"), key=order)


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
