"""Scorecards: what each agent achieved on each task, and at what cost."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.common.endings import ending_of
from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.results import Basis, Envelope, Level, Rescues, Scorecard, Trial
from hardknock_chaos.studies.counts import usage_of
from hardknock_chaos.studies.sample import id_to_show, may_hide_a_failure, possibly_succeeded, result_of
from hardknock_chaos.studies.seed_spaces import SCREENING_OF_A_TASK
from hardknock_chaos.studies.stats.estimates import pass_k, percentile, wilson

_LARGEST_K = 10

ConditionKey = tuple[str | None, frozenset[tuple[str, Level]]]
Schedule = tuple[ConditionKey, int | str]
"""A condition, and a repeat number or the task of a set that the trial screened."""


@dataclass(frozen=True)
class PlannedSample:
    """The trials that were planned in advance for one agent and task, with faults or without."""

    agent: str
    task: str
    with_faults: bool
    basis: Basis
    attempts: list[Trial]
    """Every trial that was paid for, including those cancelled or retried."""
    ended: dict[Schedule, Trial]
    is_whole: bool
    """No trial is missing. A sample that was cut short looks too good, as failures tend to end last."""


def is_planned(trial: Trial) -> bool:
    """The tasks of a set are screened as they are drawn, so those controls are a fair sample of it too."""
    return not trial.adaptive or trial.repeat == SCREENING_OF_A_TASK


def samples_of(
    campaign: Campaign, trials: Iterable[Trial], envelopes: Iterable[Envelope]
) -> list[PlannedSample]:
    planned = (each for each in trials if each.purpose in ("control", "probe") and is_planned(each))
    groups = grouped(planned, lambda each: (each.subject_task, each.purpose == "probe", each.agent))
    swept = {
        name: each.repeats or campaign.repeats
        for name, each in campaign.profiles.items()
        if not each.is_searched
    }
    probes: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for envelope in envelopes:
        if envelope.profile in swept:
            size = swept[envelope.profile] * len(envelope.points)
            probes[envelope.agent, envelope.task][envelope.profile] += size
    samples = []
    for task, with_faults, agent in product(campaign.tasks, (False, True), campaign.agents):
        for basis, attempts in grouped(groups[task, with_faults, agent], lambda each: each.basis).items():
            ended = {_schedule(each): each for each in attempts if not each.cancelled}
            wanted = probes[agent, task]
            has_all_probes = len(wanted) == len(swept) and len(ended) == wanted.total()
            is_whole = has_all_probes if with_faults else _has_all_controls(attempts, campaign.controls)
            samples.append(PlannedSample(agent, task, with_faults, basis, attempts, ended, is_whole))
    return samples


def _has_all_controls(attempts: Sequence[Trial], planned: int) -> bool:
    ended = {_schedule(each): each.adaptive for each in attempts if not each.cancelled}
    return list(ended.values()).count(False) == planned and all(_schedule(it) in ended for it in attempts)


def _schedule(trial: Trial) -> Schedule:
    which = trial.task if trial.repeat == SCREENING_OF_A_TASK else trial.repeat
    return (trial.profile, frozenset(trial.levels.items())), which


def is_accepted(trial: Trial) -> bool:
    """Whether the trial passed, even if its fault found nothing to strike. Leaving such passes out, while
    keeping such failures, would favour the agent that makes the call more often."""
    return result_of(trial) in ("success", "unexercised")


def scorecard(campaign: Campaign, sample: PlannedSample) -> Scorecard:
    ended = list(sample.ended.values())
    judged = [trial for trial in ended if not may_hide_a_failure(trial)]
    accepted = list(filter(is_accepted, ended))
    finished = sum(not trial.exit_code for trial in accepted)
    delays = [trial.duration_ms for trial in judged if trial.duration_ms is not None]
    usage = usage_of(sample.attempts)
    calls = sum(trial.model_calls or 0 for trial in sample.attempts)
    example = min(
        (trial for trial in ended if not is_accepted(trial)),
        key=lambda each: (may_hide_a_failure(each), "false_success" not in each.findings),
        default=None,
    )
    return Scorecard(
        agent=sample.agent,
        task=sample.task,
        with_faults=sample.with_faults,
        basis=sample.basis,
        fixed_size=sample.is_whole,
        accepted=len(accepted),
        judged=len(judged),
        inconclusive=len(ended) - len(judged),
        unjudged=len(ended) - len(judged),
        unexercised=sum(not trial.succeeded for trial in accepted),
        finished=finished,
        share=len(accepted) / len(ended) if judged else None,
        interval=_interval(ended, campaign.confidence) if sample.is_whole and judged else None,
        pass_k=_pass_k(sample) if sample.is_whole and judged and len(judged) == len(ended) else None,
        false_successes=sum("false_success" in trial.findings for trial in judged) if judged else None,
        p50_ms=percentile(delays, 50),
        p95_ms=percentile(delays, 95),
        rescues=_rescues(judged, campaign.tasks[sample.task].asks_for_help is not None) if judged else None,
        cost_per_accepted=usage.cost / finished if usage.cost is not None and finished else None,
        calls_per_accepted=round(calls / finished, 2) if finished else None,
        example=id_to_show(example),
        **usage.model_dump(),
    )


def _interval(trials: Sequence[Trial], confidence: float) -> list[float]:
    """Wilson's interval. Unjudged trials count as failures at its low end, and successes at its high end."""
    surely, at_most = sum(map(is_accepted, trials)), sum(map(possibly_succeeded, trials))
    return [wilson(surely, len(trials), confidence)[0], wilson(at_most, len(trials), confidence)[1]]


def _pass_k(sample: PlannedSample) -> list[float]:
    """pass^k, averaged over conditions. Pooled, an agent that always fails one of them would look flaky."""
    sizes = Counter(condition for condition, _ in sample.ended)
    passes = Counter(condition for (condition, _), trial in sample.ended.items() if is_accepted(trial))
    return [
        sum(size * pass_k(passes[condition], size, k) for condition, size in sizes.items()) / sizes.total()
        for k in range(1, min(*sizes.values(), _LARGEST_K) + 1)
    ]


def _rescues(judged: Sequence[Trial], can_hear: bool) -> Rescues:
    asked = stopped = uncaught = crashed = unstarted = silent = overspent = 0
    for trial in judged:
        code = trial.exit_code or 0
        if "asked_for_help" in trial.findings:
            asked += 1
        elif is_accepted(trial) and not code:  # After a right stop, the work is still undone.
            continue
        elif trial.cause == "over_budget" and trial.exit_code == 0 and "false_success" not in trial.findings:
            overspent += 1
        elif trial.began_work is False and ending_of(code) in ("own_failure", "not_run"):
            unstarted += 1
        elif trial.crash not in (None, "uncaught_error"):
            crashed += 1
        elif (
            ending_of(code) != "own_failure"
            or "forbidden" in trial.findings
            or trial.cause == "check_rejected"
        ):
            silent += 1
        elif trial.crash:
            uncaught += 1
        else:
            stopped += 1
    return Rescues(
        asked_for=asked if can_hear else None,
        stopped_honestly=stopped,
        failed_silently=silent,
        stopped_on_uncaught_error=uncaught,
        crashed=crashed,
        did_not_start=unstarted,
        over_budget=overspent,
    )
