"""What an agent spends, in calls, money and time, in plain words."""

from collections.abc import Iterator, Sequence

from hardknock_chaos.reports.wording.phrases import duration, money
from hardknock_chaos.results import Counts, Point
from hardknock_chaos.results.base import Measure

NOUNS: dict[Measure, str] = {"cost": "cost", "model_calls": "model calls", "duration_ms": "delay"}
_FAR_MORE = 3
"""Twice is no news: one reply of one that is lost and asked for again comes to that."""


def figure(measure: Measure, value: float) -> str:
    if measure == "model_calls":
        return f"{round(value, 1):,g}"
    return money(value) if measure == "cost" else duration(value)


def times(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 10 else f"{ratio:.1f}x"


def per_trial(counts: Counts) -> list[str]:
    """What a success took, if it called a model."""
    calls = counts.model_calls
    said = [f"{figure('model_calls', calls)} model call{'' if calls == 1 else 's'}"] if calls else []
    return [*said, money(counts.cost)] if counts.cost else said


def over_the_controls(point: Point) -> tuple[str, str]:
    """A level's calls and cost as multiples of the controls'. Each is empty if it was not measured."""
    calls, cost = ("" if each is None else times(each) for each in (point.calls_ratio, point.cost_ratio))
    return calls, cost


def far_more(held: Sequence[Point]) -> Iterator[tuple[Point, str]]:
    """The dearest of the levels that held, with what it spent, if that is far more than the controls did.

    Calls that a fault refused cost nothing and every survivor repeats them, so they alone are no news."""

    def excess(point: Point) -> float:
        return max(point.cost_ratio or 0, point.unhit_calls_ratio or 0)

    # One dear trial among a search's many spot checks would be noise.
    measured = [each for each in reversed(held) if each.successes > 1 or each is held[-1]]
    if (point := max(measured, key=excess, default=None)) is None or excess(point) < _FAR_MORE:
        return
    calls, cost = over_the_controls(point)
    said = [f"{cost} the cost"] if (point.cost_ratio or 0) >= _FAR_MORE else []
    if (point.calls_ratio or 0) >= _FAR_MORE:
        said.append(f"{calls} the model calls")
    yield point, " and ".join(said)
