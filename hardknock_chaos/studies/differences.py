"""Whether two agents really differ, from the trials in which both met the same faults."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import combinations

from hardknock_chaos.results import Difference
from hardknock_chaos.studies.scorecard import Sample
from hardknock_chaos.studies.statistics import holm, sign_test


def differences(samples: Iterable[Sample], confidence: float) -> list[Difference]:
    rivals = defaultdict(list)
    for sample in samples:
        rivals[sample.task, sample.with_faults, sample.basis].append(sample)
    compared = [_compare(*two) for group in rivals.values() for two in combinations(group, 2)]
    corrected = holm([1.0 if each.p_value is None else each.p_value for each in compared])
    return [_called(each, p_value, confidence) for each, p_value in zip(compared, corrected, strict=True)]


def _compare(first: Sample, second: Sample) -> Difference:
    outcomes = Counter(
        (trial.succeeded, other.succeeded)
        for schedule, trial in first.ended.items()
        if (other := second.ended.get(schedule)) and trial.judged and other.judged
    )
    wins = [outcomes[True, False], outcomes[False, True]]
    return Difference(
        task=first.task,
        with_faults=first.with_faults,
        basis=first.basis,
        agents=[first.agent, second.agent],
        pairs=outcomes.total(),
        wins=wins,
        p_value=sign_test(*wins) if first.is_whole and second.is_whole and outcomes else None,
    )


def _called(difference: Difference, corrected: float, confidence: float) -> Difference:
    if difference.p_value is None:
        return difference
    leader = difference.agents[difference.wins[1] > difference.wins[0]]
    better = leader if corrected <= 1 - confidence else None
    return difference.model_copy(update={"p_value": corrected, "better": better})
