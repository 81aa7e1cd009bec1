"""Whether two agents really differ, from the trials in which both met the same faults."""

from collections.abc import Iterable, Sequence
from itertools import combinations, permutations

from hardknock_chaos.analysis.scorecard import PlannedSample
from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.results import Difference, Envelope
from hardknock_chaos.studies.sample import may_hide_a_failure, result_of
from hardknock_chaos.studies.stats.estimates import holm, sign_test
from hardknock_chaos.studies.stats.paired_test import gain_of


def differences(
    samples: Iterable[PlannedSample], confidence: float, envelopes: Sequence[Envelope] = ()
) -> list[Difference]:
    rivals = grouped(samples, lambda each: (each.task, each.with_faults, each.basis))
    weaker_later = {
        (each.agent, each.task)
        for each in envelopes
        if each.coverage and each.coverage.moved and (each.coverage.weakest or 1) > 1
    }
    compared = [_compare(*two, weaker_later) for group in rivals.values() for two in combinations(group, 2)]
    corrected = holm([1.0 if each.p_value is None else each.p_value for each in compared])
    called = (_with_significance(*each, confidence) for each in zip(compared, corrected, strict=True))
    return [each.model_copy(update={"worse_under": _worse_under(each, envelopes)}) for each in called]


def _compare(first: PlannedSample, second: PlannedSample, weaker_later: set[tuple[str, str]]) -> Difference:
    pairs = [(trial, second.ended[key]) for key, trial in first.ended.items() if key in second.ended]
    unjudged = sum(any(map(may_hide_a_failure, pair)) for pair in pairs)
    # For each agent and pair, the least that it may have gained on the other. A pass that met no fault wins
    # nothing, and still costs the other a failure.
    results = [(result_of(one), result_of(other)) for one, other in pairs]
    gains = [[gain_of(pair[own], pair[1 - own]).at_least for pair in results] for own in (0, 1)]
    wins = [each.count(1) for each in gains]
    lead, losses = max(wins), gains[wins.index(max(wins))].count(-1)
    # Planned trials strike the first step, so there is no test if the leader's weak step comes later.
    leader = second.agent if wins[1] > wins[0] else first.agent
    is_weaker_later = first.with_faults and lead > 0 and (leader, first.task) in weaker_later
    is_tested = first.is_whole and second.is_whole and len(pairs) > unjudged and not is_weaker_later
    return Difference(
        task=first.task,
        with_faults=first.with_faults,
        basis=first.basis,
        agents=[first.agent, second.agent],
        pairs=len(pairs) - unjudged,
        wins=wins,
        unjudged=unjudged,
        p_value=sign_test(lead, min(lead, losses)) if is_tested else None,
        weaker_later=leader if is_weaker_later else None,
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
