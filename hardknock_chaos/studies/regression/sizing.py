"""The trials of a baseline and of its gate, sized to catch a fall to a chosen success rate."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from hardknock_chaos.errors import UsageError
from hardknock_chaos.results.gate import GateSizes
from hardknock_chaos.studies.regression.confirmation import DEFAULT_SIZES, Confirmation, risk_of_successes
from hardknock_chaos.studies.series import failures_allowed

PROMISED_POWER = 0.9
_AIM = 0.93
"""Above the promise, which must also show in a few hundred nights."""
_LOST_IN_SCREENING, _LOST_BY_CLEARING = 0.035, 0.015
"""The shares of true falls that pass their screening, and that are cleared early. Fisher's test may lose the
rest."""
_FRESH_PER_RECORDED = 1.5
"""A baseline's trials are paid for every condition, and a confirmation's only for one that has fallen."""
_MOST_TRIALS = 1000
_FEWEST_SUSPECTS = 10
"""Planned for even with fewer conditions, as each of their steps can be a suspect."""


@dataclass(frozen=True)
class Design:
    """The trials that a baseline gives a condition, and the sizes of its gate."""

    looks: tuple[int, ...]
    """The numbers of trials at which a condition may stop. It stops at the first that `is_enough`."""
    sizes: GateSizes = DEFAULT_SIZES
    suspects: int = 1
    """The most that a night is planned to have."""

    def is_enough(self, successes: int, trials: int) -> bool:
        """Whether a fall from these counts is caught as promised, whatever the other conditions do."""
        if (share := self.sizes.detect) is None:
            return True
        risk = risk_of_successes(guards_spending=True)
        confirmed, _ = Confirmation(successes, trials, self.suspects, self.sizes, risk=risk).prospects(share)
        return (1 - share**self.sizes.screening) * confirmed >= _AIM


def design_for(share: float | None, target: float, conditions: int, least: int) -> Design:
    """The design that catches a fall to `share`, and gives each condition at least `least` trials."""
    if share is None:
        return Design((least,))
    if share >= target:
        raise UsageError(
            f"--detect {share:g} is not under the campaign's target of {target:g}, so it is no fall",
            f"Give a rate under {target:g}, or raise `target`.",
        )
    suspects = max(conditions, _FEWEST_SUSPECTS)
    sized = partial(_sizes, share)

    def fewest(rate: float, start: int, end: int, sizes: Callable[[int], GateSizes]) -> int | None:
        """The fewest trials that are enough for a condition that shows this rate."""
        for trials in _growing(start, end):
            if Design((), sizes(trials), suspects).is_enough(trials - failures_allowed(trials, rate), trials):
                return trials
        return None

    if (flawless := fewest(1, 2, _MOST_TRIALS, sized)) is None:
        raise UsageError(
            f"to catch a fall to {share:g} would take over {_MOST_TRIALS:,} trials of each condition",
            "Give --detect a lower rate.",
        )
    most = fewest(target, flawless, _MOST_TRIALS, sized) or _MOST_TRIALS
    first = fewest(1, least, most, lambda _: sized(most)) or max(least, most)
    looks = sorted({first, round(math.sqrt(first * most)), most}) if first < most else [first]
    return Design(tuple(looks), sized(most).model_copy(update={"looks": len(looks)}), suspects)


def _growing(start: int, end: int) -> Iterator[int]:
    while start <= end:
        yield start
        start += 1 + start // 12


def _sizes(share: float, baseline_trials: int) -> GateSizes:
    """The sizes for a baseline of three looks. None is smaller than its default.

    Clearing is Wald's test of `share` against a rate that fails a fifth as often, in whole passes."""
    sound = 1 - (1 - share) / 5
    setback = max(DEFAULT_SIZES.passes_per_failure, math.ceil(math.log(5) / math.log(sound / share)))
    one_ahead = share  # It becomes the chance that a fallen suspect ever gains a lead of one pass.
    for _ in range(100):
        one_ahead = share + (1 - share) * one_ahead ** (setback + 1)
    return DEFAULT_SIZES.model_copy(
        update={
            "detect": share,
            "screening": max(DEFAULT_SIZES.screening, _in_a_row(share, _LOST_IN_SCREENING)),
            "confirmation": max(DEFAULT_SIZES.confirmation, round(_FRESH_PER_RECORDED * baseline_trials)),
            "passes_to_clear": max(DEFAULT_SIZES.passes_to_clear, _in_a_row(one_ahead, _LOST_BY_CLEARING)),
            "passes_per_failure": setback,
            "looks": 3,
        }
    )


def _in_a_row(chance: float, rarity: float) -> int:
    """How often something of this chance must happen in a row for that to be so rare."""
    return math.ceil(math.log(rarity) / math.log(chance))
