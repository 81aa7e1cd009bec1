"""Whether two agents really differ, from the trials in which both met the same faults."""

from collections.abc import Iterable, Sequence
from itertools import combinations, permutations, product

from hardknock_chaos.analysis.scorecard import PlannedSample
from hardknock_chaos.analysis.spending import spending_in, with_the_lower_named
from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.results import Difference, Envelope
from hardknock_chaos.studies.sample import may_hide_a_failure, result_of
from hardknock_chaos.studies.stats.estimates import holm, sign_test
from hardknock_chaos.studies.stats.paired_test import gain_of


def differences(
    samples: Iterable[PlannedSample], confidence: float, envelopes: Sequence[Envelope] = ()
) -> list[Difference]:
    rivals = grouped(samples, lambda each: (each.task, each.with_faults, each.basis))
    compared = [_compare(*two, envelopes) for group in rivals.values() for two in combinations(group, 2)]
    compared = with_the_lower_named(compared, confidence)
    corrected = holm([1.0 if each.p_value is None else each.p_value for each in compared])
    called = (_with_significance(*each, confidence) for each in zip(compared, corrected, strict=True))
    return [each.model_copy(update={"worse_under": _worse_under(each, envelopes)}) for each in called]


def _compare(first: PlannedSample, second: PlannedSample, envelopes: Sequence[Envelope]) -> Difference:
    pairs = [(trial, second.ended[key]) for key, trial in first.ended.items() if key in second.ended]
    pairs = [(one, other) for one, other in pairs if one.task == other.task]  # One may have set a task aside.
    unjudged = sum(any(map(may_hide_a_failure, pair)) for pair in pairs)
    # For each agent and pair, the least that it may have gained on the other. A pass that met no fault wins
    # nothing, and still costs the other a failure.
    results = [(result_of(one), result_of(other)) for one, other in pairs]
    gains = [[gain_of(pair[own], pair[1 - own]).at_least for pair in results] for own in (0, 1)]
    wins = [each.count(1) for each in gains]
    lead, losses = max(wins), gains[wins.index(max(wins))].count(-1)
    # Planned trials strike the first step, so there is no test if the leader's weak step comes later.
    ahead, behind = (second, first) if wins[1] > wins[0] else (first, second)
    own, others = (
        _envelopes_of(each, envelopes) if first.with_faults and lead else [] for each in (ahead, behind)
    )
    is_weaker_later = any(_may_be_weaker_later(each, ahead) for each in own)
    spared = _spared(own, others)
    is_tested = (
        first.is_whole and second.is_whole and len(pairs) > unjudged and not (is_weaker_later or spared)
    )
    return Difference(
        task=first.task,
        with_faults=first.with_faults,
        basis=first.basis,
        agents=[first.agent, second.agent],
        pairs=len(pairs) - unjudged,
        wins=wins,
        unjudged=unjudged,
        p_value=sign_test(lead, min(lead, losses)) if is_tested else None,
        weaker_later=ahead.agent if is_weaker_later else None,
        spared=spared,
        spending=list(spending_in(pairs, is_whole=first.is_whole and second.is_whole)),
    )


def _envelopes_of(sample: PlannedSample, envelopes: Iterable[Envelope]) -> list[Envelope]:
    return [each for each in envelopes if (each.agent, each.task) == (sample.agent, sample.task)]


def _may_be_weaker_later(envelope: Envelope, sample: PlannedSample) -> bool:
    """Whether it broke at a later step, or is unknown at a level that it passed at the first."""
    if not (envelope.coverage and envelope.coverage.moved):
        return False
    unknown = [envelope.levels_at(each.level) for each in envelope.points if each.outcome == "unknown"]
    planned = (each for each in sample.ended.values() if each.profile == envelope.profile)
    return (envelope.coverage.weakest or 1) > 1 or any(
        it.succeeded and it.levels in unknown for it in planned
    )


def _spared(leader: Sequence[Envelope], other: Sequence[Envelope]) -> list[str]:
    """The calls that both make, and that the steps which the user chose strike only in the other agent."""
    return sorted(
        {
            call
            for ours, theirs in product(leader, other)
            if (ours.profile, ours.fixed) == (theirs.profile, theirs.fixed)
            and ours.coverage
            and theirs.coverage
            for call in ours.coverage.spared(theirs.coverage.hit)
        }
    )


def _with_significance(difference: Difference, corrected: float, confidence: float) -> Difference:
    if difference.p_value is None:
        return difference
    leader = difference.agents[difference.wins[1] > difference.wins[0]]
    better = leader if corrected <= 1 - confidence else None
    return difference.model_copy(update={"p_value": corrected, "better": better})


def _worse_under(difference: Difference, envelopes: Sequence[Envelope]) -> list[str]:
    """The profiles under which the better agent did worse, which the pooled pairs can hide."""
    if not (difference.better and difference.with_faults):
        return []
    own = [each for each in envelopes if each.task == difference.task and each.agent in difference.agents]
    profiles = (
        leader.profile
        for leader, other in permutations(own, 2)
        if leader.agent == difference.better != other.agent
        and (leader.profile, leader.fixed) == (other.profile, other.fixed)
        and _breaks_where_held(leader, other)
    )
    return list(dict.fromkeys(profiles))


def _breaks_where_held(weak: Envelope, strong: Envelope) -> bool:
    levels = [point.level for point in strong.points]
    held = [point.level for point in strong.points if point.outcome == "held"]
    if strong.holds_up_to is not None:
        held += levels[: levels.index(strong.holds_up_to) + 1]
    return any(point.outcome == "broke" and point.level in held for point in weak.points)
