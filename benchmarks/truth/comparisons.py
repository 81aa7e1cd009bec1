"""Claims that set one thing against another: agents, sets of faults, candidates and reflexes."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import fmean

from benchmarks.truth import oracle
from benchmarks.truth.answers import Answer, Side
from benchmarks.truth.grammar import RISK, Agent, Fault
from benchmarks.truth.runner import Ran
from hardknock_chaos.results import Comparison

MARGIN = 0.2
"""The gain that a fix need not be credited with, and the loss that it must be cleared of."""
_SHORTEST_OUTAGE = 1.0


def of_scorecards(ran: Ran) -> Iterator[Answer]:
    for card in ran.result.scorecards:
        if card.interval:
            rate, (low, high) = _planned_rate(ran, card.agent, card.with_faults), card.interval
            wrong = f"{low:.2f} to {high:.2f}, and the rate is {rate:g}"
            # The ends are rounded.
            favourable = Side(RISK, wrong if low > rate + 0.001 else None) if rate < 1 else None
            damning = Side(RISK, wrong if high < rate - 0.001 else None) if rate > 0 else None
            yield Answer("scorecard interval", is_made=True, favourable=favourable, damning=damning)
    for with_faults in (False, True):
        rates = {name: _planned_rate(ran, name, with_faults) for name in ran.setup.agents}
        found = (each.better for each in ran.result.differences if each.with_faults == with_faults)
        better, worst = next(filter(None, found), None), min(rates.values())
        wrong = (
            f"{better} did better, and the rates are {rates}" if better and rates[better] == worst else None
        )
        is_whole = better is not None and not wrong if set(rates.values()) == {0, 1} else None
        yield Answer("did better", better is not None, Side(RISK, wrong), is_whole=is_whole)


def _planned_rate(ran: Ran, name: str, with_faults: bool) -> float:
    agent, profile = ran.setup.agents[name], ran.setup.profile
    if not (with_faults and profile):
        return oracle.rate(agent)
    return fmean(oracle.rate(agent, profile.at(level)) for level in profile.levels or [None])


def of_interactions(ran: Ran) -> Answer:
    assert ran.setup.profile
    agent, faults = ran.setup.agent, ran.setup.profile.faults

    def interact(indexes: Sequence[int]) -> bool:
        together = oracle.rate(agent, [faults[each] for each in indexes])
        smaller = combinations(indexes, len(indexes) - 1)
        return all(together < oracle.rate(agent, [faults[each] for each in fewer]) for fewer in smaller)

    named = [each.faults for each in ran.result.interactions]
    wrong = next((f"faults {each} fail no more often together" for each in named if not interact(each)), None)
    is_clear = oracle.rate(agent) == 1 and oracle.rate(agent, faults) == 0
    is_whole = bool(named) and not wrong if is_clear else None
    return Answer("interaction", bool(named), damning=Side(RISK, wrong), is_whole=is_whole)


def of_candidate(ran: Ran) -> Answer:
    agent, fix, profile = ran.setup.agent, ran.setup.candidate, ran.setup.profile
    assert fix and profile
    found = next(iter(ran.result.candidates), None)
    status = found.status if found else "undecided"
    flaw = _flaw(agent, fix, profile.faults, ran.passing(next(iter(ran.setup.agents))))
    if flaw:
        wrong = f"supported, though {flaw}" if status == "supported" else None
        is_clear = _is_certain(agent, fix) and len(agent.steps) == len(fix.steps)
        is_whole = status == "contradicted" if is_clear else None
        return Answer("candidate", status != "undecided", Side(RISK, wrong), is_whole=is_whole)
    wrong = f"contradicted: {found.reason}" if found and status == "contradicted" else None
    is_whole = status == "supported" if _is_certain(agent, fix) else None
    return Answer("candidate", status != "undecided", damning=Side(RISK, wrong), is_whole=is_whole)


def _flaw(agent: Agent, fix: Agent, faults: Sequence[Fault], tasks: oracle.Weights) -> str | None:
    def gain(faults: Sequence[Fault]) -> float:
        return min(oracle.rates_by_step(fix, fix.aimed_as_in(agent, faults), tasks)) - min(
            oracle.rates_by_step(agent, faults, tasks)
        )

    by_time = [{**each, "times": None, "duration": _SHORTEST_OUTAGE} for each in faults]
    if (loss := -min(gain(()), gain(faults))) >= MARGIN:
        return f"it loses {loss:.0%}"
    if gain(faults) <= 0:
        return "it gains nothing"
    return "it outlasts no outage of a second" if gain(by_time) <= 0 else None


def _is_certain(*agents: Agent) -> bool:
    return not any(
        each.flake or each.hides or each.by_kind or any(step.shaky for step in each.steps) for each in agents
    )


def of_reflexes(ran: Ran) -> Answer:
    """Any back-off absorbs the one refusal that is generated, so it gains all that the fault costs."""
    assert ran.setup.profile
    agent, reflexes = ran.setup.agent, ran.result.reflexes
    tasks = ran.passing(next(iter(ran.setup.agents)))
    gain = oracle.rate(agent, (), tasks) - oracle.rate(agent, ran.setup.profile.faults, tasks)
    statuses = {each.status for each in reflexes}
    is_made = bool(statuses & {"supported", "contradicted"})
    if gain <= 0:
        wrong = "supported, though it gains nothing" if "supported" in statuses else None
        return Answer("reflex", is_made, Side(RISK, wrong))
    denied = (each.reason for each in reflexes if any(map(_denies_a_gain, each.comparisons)))
    return Answer("reflex", is_made, damning=Side(RISK, next(denied, None)), is_whole="supported" in statuses)


def _denies_a_gain(comparison: Comparison) -> bool:
    """Whether its random waits outlast an outage has no exact answer here, so that check is left out."""
    return comparison.check != "timed" and comparison.outcome in ("harms", "no_gain")
