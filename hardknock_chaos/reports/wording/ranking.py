"""Which agents did better than which, in few enough lines to read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from hardknock_chaos.analysis.spending import is_clearly_less
from hardknock_chaos.common.units import a_few_of, counted
from hardknock_chaos.reports.wording.scope import abandoned_in
from hardknock_chaos.reports.wording.spending import NOUNS, figure
from hardknock_chaos.results import Difference, RunResult, Scorecard, SpendingDifference
from hardknock_chaos.results.base import ON_A_RECORDING, RECORDED

_MAX_SPELT_OUT = 3


def setting_of(result: RunResult, about: Scorecard | Difference) -> str:
    """What sets this scorecard or difference apart from the run's others, in brackets."""
    parts = []
    if result.envelopes:
        parts.append("with faults" if about.with_faults else "no faults")
    if about.with_faults and compares_first_steps(result):
        parts[0] = "first-step faults"
    if about.basis in RECORDED:
        parts.append(ON_A_RECORDING)
    elif any(card.basis != about.basis for card in result.scorecards):
        parts.append(about.basis)
    return f" ({', '.join(parts)})" if parts else ""


def compares_first_steps(result: RunResult) -> bool:
    """Only planned trials count, and those strike the first step."""
    return any(each.coverage and each.coverage.moved for each in result.envelopes)


def comparisons(result: RunResult, task: str) -> Iterator[str]:
    groups: dict[tuple[str, str], list[Difference]] = defaultdict(list)
    for each in result.differences:
        if each.task == task and each.weaker_later:
            both = " and ".join(each.agents)
            yield (
                f"{both} were not compared with faults: {each.weaker_later} leads at the first step, "
                "but was not shown to hold at the later ones."
            )
        elif each.task == task and each.spared:
            yield (
                f"{' and '.join(each.agents)} were not compared with faults: the chosen steps strike "
                f"{a_few_of(each.spared)} in only one of them. Aim the fault with `match`."
            )
        elif each.task == task:
            call = "untested" if each.p_value is None else "better" if each.better else "level"
            groups[setting_of(result, each), call].append(each)
    for (setting, call), group in groups.items():
        pairs = f"{len(group)} pairs of agents{setting}"
        if len(group) <= _MAX_SPELT_OUT:
            yield from _spelt_out(result, group)
        elif call == "untested":
            yield f"{pairs} were not compared: too few of the planned trials were judged."
        elif call == "level":
            yield f"No difference was shown in {pairs}."
        else:
            for leader in dict.fromkeys(each.better for each in group):
                wins = [each for each in group if each.better == leader]
                beaten = [agent for each in wins for agent in each.agents if agent != leader]
                yield f"{leader} did better than {', '.join(beaten)}{setting}."
                yield from (line for each in wins for line in exceptions(result, each))


def spending_comparisons(result: RunResult, task: str) -> Iterator[str]:
    """For each pair of agents, the measures in which they clearly differ. Of many pairs, only those shown."""
    own = [each for each in result.differences if each.task == task and each.spending]
    is_many = len({agent for each in own for agent in each.agents}) > _MAX_SPELT_OUT
    for each in own:
        unequal = [it for it in each.spending if is_clearly_less(it.measure, *sorted(it.means))]
        clauses = [_spent(it) for it in unequal if it.lower or not is_many]
        alike = [NOUNS[it.measure] for it in each.spending if it not in unequal]
        if alike and not is_many:
            clauses.append(f"about the same {' and '.join(alike)}")
        if clauses:
            pairs = f"{counted(each.spending[0].pairs, 'pair')} that both passed"
            both = " against ".join(each.agents)
            yield f"Spending of {both}{setting_of(result, each)}, in {pairs}: {'; '.join(clauses)}."


def _spent(found: SpendingDifference) -> str:
    means = " against ".join(figure(found.measure, each) for each in found.means)
    reading = "may be chance"
    if found.lower and found.p_value is not None:
        lead = {"cost": "is cheaper", "model_calls": "makes fewer", "duration_ms": "is faster"}[found.measure]
        reading = f"{found.lower} {lead}, {_p_text(found.p_value)}"
    return f"{NOUNS[found.measure]} {means} ({reading})"


def _p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def _spelt_out(result: RunResult, differences: Iterable[Difference]) -> Iterator[str]:
    for each in differences:
        (most, leader), (fewest, other) = sorted(zip(each.wins, each.agents, strict=True), reverse=True)
        both, setting = " and ".join(each.agents), setting_of(result, each)
        unjudged = f" and {each.unjudged} not judged" if each.unjudged else ""
        pairs = counted(each.pairs, "matched pair") + unjudged
        if each.p_value is None:
            yield f"{both} were not compared{setting}: too few of the planned trials were judged."
        elif each.better:
            p = _p_text(each.p_value)
            yield f"{leader} did better than {other}{setting}: {most} to {fewest} in {pairs}, {p}."
            yield from exceptions(result, each)
        else:
            score = " to ".join(map(str, each.wins))
            yield f"No difference was shown between {both}{setting}: {score} in {pairs}."


def exceptions(result: RunResult, difference: Difference) -> Iterator[str]:
    """What limits the claim that one agent did better."""
    (other,) = (agent for agent in difference.agents if agent != difference.better)
    if difference.worse_under:
        yield f"But under {', '.join(difference.worse_under)}, {difference.better} broke where {other} held."
    key = (difference.better, difference.task)
    own = (each for each in result.envelopes if (each.agent, each.task) == key)
    if difference.with_faults and (calls := sorted(abandoned_in(own))):
        yield f"But {difference.better} passes without {a_few_of(calls)}, which never succeeded."
