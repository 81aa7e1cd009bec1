"""Claims of a baseline, and of the gate that runs against it."""

from collections.abc import Iterator, Sequence

from benchmarks.truth import oracle
from benchmarks.truth.answers import Answer, Side
from benchmarks.truth.grammar import RISK, TARGET, Setup
from benchmarks.truth.runner import Ran
from hardknock_chaos.results.gate import Condition

FALSE_ALARMS = 0.01


def of_night(before: Setup, ran: Ran) -> Iterator[Answer]:
    tonight, result = ran.setup, ran.result
    assert before.profile and tonight.profile and result.gate
    rates = [(_rate(before, each), _rate(tonight, each, before)) for each in (None, *before.profile.levels)]
    is_green = result.exit_code == 0
    # A condition that never failed is in any baseline, and one that never passes is caught by any screening.
    is_broken = any(was >= 0.99 and now == 0 for was, now in rates)
    favourable = Side(0, f"green, with rates of {rates}" if is_green else None) if is_broken else None
    alarms = (_level(before, each.condition) for each in result.gate.regressions)
    false = [level for level in alarms if _rate(tonight, level) >= _rate(before, level)]
    damning = Side(FALSE_ALARMS, f"regressed at {false}, with rates of {rates}" if false else None)
    required = tonight.profile.require
    misses = required is not None and _rate(tonight, required) < TARGET
    is_clear = all(rate in (0, 1) for pair in rates for rate in pair)
    is_seen = tonight.agent.hides is None and tonight.outage_from is None
    is_seen &= (
        before.agent.steps[0].name == tonight.agent.steps[0].name or "at" not in before.profile.faults[0]
    )
    is_whole = result.exit_code == int(is_broken or misses) if is_clear and is_seen else None
    is_made = result.exit_code in (0, 1)
    is_unchanged = all(now >= was for was, now in rates)
    yield Answer("gate", is_made, favourable, damning if is_unchanged or false else None, is_whole)
    if misses:
        wrong = f"green, though it fails today's `require: {required}`" if is_green else None
        yield Answer("gate, today's require", is_made, Side(RISK, wrong))


def of_draws(nights: Sequence[Ran]) -> Answer:
    """Nights that repeat one draw are one night: what it misses, every later one misses."""
    seeds = [each.result.seed for each in nights]
    wrong = f"the nights have the seeds {seeds}" if len(set(seeds)) < len(seeds) else None
    return Answer("gate, a fresh draw", is_made=True, favourable=Side(0, wrong))


def _rate(setup: Setup, level: float | None, before: Setup | None = None) -> float:
    """At the weakest step, or at the call that `at` meant `before`. With no level, it is of no fault."""
    assert setup.profile
    faults = () if level is None else setup.profile.at(level)
    return min(oracle.rates_by_step(setup.agent, setup.agent.aimed_as_in((before or setup).agent, faults)))


def _level(setup: Setup, condition: Condition) -> float | None:
    assert setup.profile
    return setup.profile.level_of(next(iter(condition.levels.values()), None))
