"""The sequential test of pairs. Its e-values may be looked at after every pair without penalty.

A pair's gain is 1 if only the treated arm succeeded, -1 if only the other did, and 0 for a tie.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from hardknock_chaos.studies.sample import Result, possibly, surely

Question = Literal["gain", "harm", "both"]
Answer = Literal["helps", "harms", "no_gain", "no_harm"]

MAX_PAIRS = 60
SMALL = 0.2
"""A difference in success rates below this counts as none."""
_WIN_RATES = (0.7, 0.85, 0.99)
_STAKES = tuple(share / (1 - SMALL) for share in (0.3, 0.6, 0.95))


class Gain(NamedTuple):
    """The bounds of a pair's gain. They differ where an arm was not judged."""

    at_least: int | None
    """For "helps" and "no harm". None if the treated arm only lacked its fault, which shows neither."""
    at_most: int
    """For "harms" and "no gain"."""


def gain_of(treated: Result, untreated: Result) -> Gain:
    sure, untreated_sure = surely(treated), surely(untreated)
    at_least = None if sure is None else sure - possibly(untreated)
    return Gain(at_least, possibly(treated) - (untreated_sure is not False))


def answer(
    gains: Sequence[Gain], question: Question, alpha: float, alpha_of_no_harm: float | None = None
) -> Answer | None:
    """What the pairs show, if anything yet. For `both`, "no_gain" waits until harm is ruled out too."""
    worst = [gain.at_least for gain in gains if gain.at_least is not None]
    best, bar = [gain.at_most for gain in gains], 1 / alpha
    if _lead(best.count(-1), best.count(1)) >= bar:
        return "harms"
    if _lead(worst.count(1), worst.count(-1)) >= bar:
        return "helps"
    no_gain = _smallness(best) >= bar
    no_harm = _smallness([-gain for gain in worst]) >= 1 / (alpha_of_no_harm or alpha)
    if question == "harm":
        return "no_harm" if no_harm else None
    return "no_gain" if no_gain and (no_harm or question == "gain") else None


def rounds(
    gains: Iterable[Gain], question: Question, alpha: float
) -> Iterator[tuple[list[Gain], Answer | None]]:
    """Split pairs into rounds, each of which ends with its answer. The last round is still open."""
    current: list[Gain] = []
    for gain in gains:
        current.append(gain)
        if found := answer(current, question, alpha):
            yield current, found
            current = []
    yield current, None


def fewest_more(gains: Sequence[Gain], question: Question, alpha: float) -> int:
    """How many further pairs it takes at least to get an answer."""
    for more in range(1, MAX_PAIRS):
        if any(answer([*gains, *[Gain(gain, gain)] * more], question, alpha) for gain in (1, -1)):
            return more
    return MAX_PAIRS


def _lead(ahead: int, behind: int) -> float:
    """The e-value against "wins and losses are equally likely"."""
    return fmean((2 * rate) ** ahead * (2 - 2 * rate) ** behind for rate in _WIN_RATES)


def _smallness(gains: Sequence[int]) -> float:
    """The e-value against "the mean gain is at least `SMALL`"."""
    return fmean(math.prod(1 + stake * (SMALL - gain) for gain in gains) for stake in _STAKES)
