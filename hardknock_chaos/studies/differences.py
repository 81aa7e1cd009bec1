"""Whether two agents really differ, from the trials in which both met the same faults."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations

from hardknock_chaos.results import Difference
from hardknock_chaos.studies.sample import may_hide_a_failure, possibly_succeeded
from hardknock_chaos.studies.scorecard import Planned, is_accepted
from hardknock_chaos.studies.statistics import holm, sign_test


def differences(samples: Iterable[Planned], confidence: float) -> list[Difference]:
    rivals = defaultdict(list)
    for sample in samples:
        rivals[sample.task, sample.with_faults, sample.basis].append(sample)
    compared = [_compare(*two) for group in rivals.values() for two in combinations(group, 2)]
    corrected = holm([1.0 if each.p_value is None else each.p_value for each in compared])
    return [_called(each, p_value, confidence) for each, p_value in zip(compared, corrected, strict=True)]


def _compare(first: Planned, second: Planned) -> Difference:
    pairs = [
        (trial, second.ended[schedule]) for schedule, trial in first.ended.items() if schedule in second.ended
    ]
    unjudged = sum(any(map(may_hide_a_failure, pair)) for pair in pairs)
    # For each agent and pair, the least that it may have gained on the other.
    gains = [[is_accepted(pair[own]) - possibly_succeeded(pair[1 - own]) for pair in pairs] for own in (0, 1)]
    wins = [each.count(1) for each in gains]
    lead, losses = max(wins), gains[wins.index(max(wins))].count(-1)
    is_tested = first.is_whole and second.is_whole and len(pairs) > unjudged
    return Difference(
        task=first.task,
        with_faults=first.with_faults,
        basis=first.basis,
        agents=[first.agent, second.agent],
        pairs=len(pairs) - unjudged,
        wins=wins,
        unjudged=unjudged,
        p_value=sign_test(lead, min(lead, losses)) if is_tested else None,
    )


def _called(difference: Difference, corrected: float, confidence: float) -> Difference:
    if difference.p_value is None:
        return difference
    leader = difference.agents[difference.wins[1] > difference.wins[0]]
    better = leader if corrected <= 1 - confidence else None
    return difference.model_copy(update={"p_value": corrected, "better": better})
