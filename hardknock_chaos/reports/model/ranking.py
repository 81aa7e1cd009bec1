"""Which of several agents won, and whether that was shown or may be chance."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.common.units import a_few_of
from hardknock_chaos.reports.model.blocks import Answer, Paragraph
from hardknock_chaos.reports.wording.ranking import compares_first_steps, exceptions
from hardknock_chaos.results import Difference, RunResult, Scorecard
from hardknock_chaos.results.base import ON_A_RECORDING, RECORDED

_MAX_SCORES = 6
_MAX_TASKS = 3


class _Standing(NamedTuple):
    """How the agents fared on one task."""

    leader: str | None
    is_shown: bool
    text: str
    notes: Sequence[str]


def answer(result: RunResult) -> Answer | None:
    """None if no agents were compared."""
    tasks = grouped(result.differences, lambda each: each.task)
    standings = {task: _standing(result, task, own) for task, own in tasks.items()}
    if not standings:
        return None
    first, *others = standings.values()
    if first.leader is None or any(each.leader != first.leader for each in others):
        decision = "No winner was shown."
    elif all(each.is_shown for each in standings.values()):
        decision = f"{first.leader} wins."
    else:
        decision = f"{first.leader} leads, but that may be chance."
    if not others:
        return Answer(
            "mapped", decision, first.text, [Paragraph(" ".join(first.notes))] if first.notes else []
        )
    shown = sum(each.is_shown for each in standings.values())
    support = [Paragraph(" ".join([it.text, *it.notes]), task) for task, it in standings.items()]
    headline = f"A winner was shown on {shown} of {len(standings)} tasks."
    return Answer("mapped", decision, headline, support if len(support) <= _MAX_TASKS else [])


def _standing(result: RunResult, task: str, differences: Sequence[Difference]) -> _Standing:
    cards = grouped((each for each in result.scorecards if each.task == task), lambda each: each.agent)
    scores = dict(
        sorted(((agent, _score(own)) for agent, own in cards.items()), key=lambda it: -_share(it[1]))
    )
    agents = list(dict.fromkeys([*scores, *(agent for each in differences for agent in each.agents)]))
    notes = [*_scores_text(scores), *_limits(result, differences)]
    wins = {(each.better, it) for each in differences for it in each.agents if each.better not in (None, it)}
    beaten = {a: [b for b in agents if (a, b) in wins and (b, a) not in wins] for a in agents}
    leader = max(agents, key=lambda agent: len(beaten[agent]))
    rest = [each for each in agents if each != leader and each not in beaten[leader]]
    notes += dict.fromkeys(
        it for each in differences if each.better == leader for it in exceptions(result, each)
    )
    better = f"{leader} did better than {_named(beaten[leader])}, by more than chance explains"
    if not rest:
        return _Standing(leader, True, f"{better}.", notes)
    own = [each for each in differences if leader in each.agents and set(rest).intersection(each.agents)]
    shares = {agent: _share(scores.get(agent, (0, 0))) for agent in agents}
    is_comparable = all(each.p_value is not None and each.better in (None, leader) for each in own)
    is_ahead = is_comparable and all(shares[leader] > shares[each] for each in rest)
    if beaten[leader]:
        said = f"{better}; it was not shown to be better than {_named(rest)}."
    elif is_ahead:
        said = f"{leader} passed the most trials, by too few to show that it is better."
    elif any(each.better for each in differences):
        said = "One agent did better with faults, and another without."
    else:
        said = (
            "No agent did better than the others." if is_comparable else "The agents could not be compared."
        )
    return _Standing(leader if is_ahead else None, False, said, notes)


def _named(agents: Sequence[str]) -> str:
    return " and ".join(agents) if len(agents) == 2 else a_few_of(agents)


def _score(cards: Sequence[Scorecard]) -> tuple[int, int]:
    return sum(each.accepted for each in cards), sum(each.judged + each.unjudged for each in cards)


def _share(score: tuple[int, int]) -> Fraction:
    return Fraction(score[0], score[1] or 1)


def _scores_text(scores: dict[str, tuple[int, int]]) -> Iterator[str]:
    if parts := [f"{agent} {passed} of {trials}" for agent, (passed, trials) in scores.items()]:
        rest = "; the others no more" if parts[_MAX_SCORES:] else ""
        yield f"Of the trials compared, these passed: {'; '.join(parts[:_MAX_SCORES])}{rest}."


def _limits(result: RunResult, differences: Sequence[Difference]) -> Iterator[str]:
    if any(each.with_faults for each in differences) and compares_first_steps(result):
        yield "Only faults at the first step were compared."
    if any(each.basis in RECORDED for each in differences):
        yield f"They were compared {ON_A_RECORDING}."
