"""Nights on which an agent's spending has doubled, or has not. These cases have seeds of their own."""

import random
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from benchmarks.truth.answers import Answer, Side
from benchmarks.truth.grammar import Case, Profile, Setup, Spends
from benchmarks.truth.nights import FALSE_ALARMS
from benchmarks.truth.runner import Ran
from benchmarks.truth.scenarios import Dice, even, refusal

FIRST_SEED = 2_000_000

_SHAPES = {
    "constant": Spends(),
    "noisy": Spends(spread=0.4),
    "heavy-tailed": Spends(spread=0.4, tail=1.5),
}
_CHANGES: dict[str, Callable[[Spends], Spends]] = {
    "unchanged": lambda spends: spends,
    "a third more": lambda spends: replace(spends, calls=4),
    "twice the calls": lambda spends: replace(spends, calls=2 * spends.calls),
    "twice the price": lambda spends: replace(spends, price=2 * spends.price),
    "ten times the calls": lambda spends: replace(spends, calls=10 * spends.calls),
    "no price": lambda spends: replace(spends, price=10 * spends.price, has_price=False),
}


def _night(shape: str, change: str, dice: Dice) -> Case:
    flake = 0 if shape == "constant" else dice.choice([0, 0.05])
    agent = replace(even(dice, steps=1, retries=3), spends=_SHAPES[shape], flake=flake)
    setup = Setup({"agent": agent}, Profile((refusal(dice),), "times", (1, 2)), keys=dice.keys(1000))
    changed = replace(agent, spends=_CHANGES[change](_SHAPES[shape]))
    return Case(setup, tonight=replace(setup, agents={"agent": changed}))


SCENARIOS: dict[str, Callable[[Dice], Case]] = {
    f"spending: {shape}, {change}": partial(_night, shape, change) for shape in _SHAPES for change in _CHANGES
}
_IN_TURN = [name for name in SCENARIOS for _ in range(4 if name.endswith("unchanged") else 1)]
"""It takes more nights to see a rate of 1% than one of 90%."""


def scenario_of(seed: int, *, is_real: bool) -> str:
    return _IN_TURN[(seed - FIRST_SEED) % len(_IN_TURN)]


def case_of(seed: int, *, is_real: bool) -> Case:
    return SCENARIOS[scenario_of(seed, is_real=is_real)](Dice(seed, is_real=is_real))


def spent(spends: Spends, luck: str) -> dict[str, Any]:
    """The fields of one trial that say what it spent."""
    draws = random.Random(f"spends {luck}")
    runaway = draws.paretovariate(spends.tail) if spends.tail else 1
    calls = max(1, round(spends.calls * runaway * draws.lognormvariate(0, spends.spread / 2)))
    cost = spends.calls * spends.price * runaway * draws.lognormvariate(0, spends.spread)
    return {"models": {"model": []}, "model_calls": calls, "cost": cost if spends.has_price else None}


def of_night(before: Setup, ran: Ran) -> Iterator[Answer]:
    was, now, code = before.agent.spends, ran.setup.agent.spends, ran.result.exit_code
    assert was and now
    ratio = now.calls * now.price / (was.calls * was.price)
    shape = next(name for name, each in _SHAPES.items() if each == was)
    is_made = code in (0, 1)
    if not now.has_price:
        wrong = "green, with a cost that cannot be told" if code == 0 else None
        yield Answer("cost unknown", is_made=code == 3, favourable=Side(0, wrong))
    elif ratio < 2:
        wrong = f"exit {code}, at {ratio:.2f} times the spending" if code == 1 else None
        kind = "spending unchanged" if ratio == 1 else "spending up by a third"
        # A rise that is real is no false alarm. Only a constant one is surely seen to be short of double.
        damning = Side(FALSE_ALARMS, wrong) if ratio == 1 or was.is_constant else None
        is_whole = code == 0 if was.is_constant else None
        yield Answer(f"{kind}, {shape}", is_made if damning else code == 0, None, damning, is_whole)
    else:
        # Noise may hide a doubling, and no power is promised. "Made" counts the nights that caught it.
        is_clear = was.is_constant or ratio >= 10
        favourable = Side(0, f"green, at {ratio:.0f} times the spending" if code == 0 else None)
        kind = f"spending {'doubled' if ratio < 10 else 'tenfold'}, {shape}"
        yield Answer(kind, code == 1, favourable if is_clear else None, None, code == 1 if is_clear else None)
