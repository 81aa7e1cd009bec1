"""The same conditions over a campaign's earlier runs. A change is observed, not tested."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice

from hardknock_chaos.reports.html.charts import limit
from hardknock_chaos.reports.wording import envelopes as wording
from hardknock_chaos.reports.wording.gate import condition_text
from hardknock_chaos.results import Level, RunResult

_MAX_EARLIER_RUNS = 9
_GATE = {"steady": "held", "cleared": "held", "regressed": "broke", "unknown": "unknown"}
Key = tuple[str, str, str]


@dataclass(frozen=True)
class TrendPoint:
    """What one run measured under one condition."""

    outcome: str
    text: str
    levels: dict[Level | None, str] = field(default_factory=dict)
    """The outcome at each level."""
    setting: object = None
    """Readings of different settings say nothing of each other."""


@dataclass(frozen=True)
class TrendLine:
    """One condition across the runs."""

    condition: str
    agent: str
    readings: list[TrendPoint | None]
    """Newest first."""
    change: str | None
    """`worse` or `better`, against `before`."""
    before: TrendPoint | None


@dataclass(frozen=True)
class Trend:
    """The runs, newest first, and a line for each condition."""

    runs: list[RunResult]
    series: list[TrendLine]

    @property
    def columns(self) -> list[str]:
        return [
            f"{started(run) if at else 'This run'} ({run.run}, "
            f"{'unfinished' if run.exit_code is None else f'exit {run.exit_code}'})"
            for at, run in enumerate(self.runs)
        ]


def started(result: RunResult) -> str:
    return f"{datetime.fromisoformat(result.started_at):%Y-%m-%d %H:%M}"


def trend(result: RunResult, earlier: Iterable[RunResult]) -> Trend | None:
    """This run beside those of `earlier` (newest first) that share a condition with it."""
    now = _readings(result)
    measured = (run for run in earlier if run.kind != "replay")
    related = ((run, then) for run in measured if (then := _readings(run)).keys() & now.keys())
    past = list(islice(related, _MAX_EARLIER_RUNS))
    if not past:
        return None
    several_tasks = len({task for _, _, task in now if task}) > 1
    series = []
    for (condition, agent, task), reading in now.items():
        readings = [each.get((condition, agent, task)) for _, each in past]
        before = next((each for each in readings if each and each.outcome != "unknown"), None)
        who = f"{agent} / {task}" if several_tasks and task else agent
        series.append(TrendLine(condition, who, [reading, *readings], _change(before, reading), before))
    series.sort(key=lambda each: ("worse", "better", None).index(each.change))
    return Trend([result, *(run for run, _ in past)], series)


def _readings(result: RunResult) -> dict[Key, TrendPoint]:
    readings = {}
    for each in result.controls:
        if each.judged:
            size = each.judged + each.unjudged
            surely, possibly = each.successes / size, (size - each.fail) / size
            outcome = (
                "held" if surely >= result.target else "broke" if possibly < result.target else "unknown"
            )
            unjudged = f", {each.unjudged} not judged" if each.unjudged else ""
            text = f"{each.successes}/{each.judged} pass{unjudged}"
            readings["no faults", each.agent, each.task] = TrendPoint(outcome, text, {None: outcome})
    for envelope in result.envelopes:
        readings[wording.place(envelope), envelope.agent, envelope.task] = TrendPoint(
            wording.outcome(envelope),
            limit(envelope),
            {point.level: point.outcome for point in envelope.points},
            (envelope.faults, envelope.axis, envelope.expect, envelope.basis),
        )
    for screened in result.gate.conditions if result.gate else ():
        text = f"{screened.outcome}, {screened.successes}/{screened.trials} pass"
        readings[f"baseline: {condition_text(screened.condition)}", "", ""] = TrendPoint(
            _GATE[screened.outcome], text
        )
    return readings


def _change(before: TrendPoint | None, now: TrendPoint) -> str | None:
    if before is None or before.setting != now.setting:
        return None
    moves = {(before.levels.get(level), outcome) for level, outcome in now.levels.items()}
    return "worse" if ("held", "broke") in moves else "better" if ("broke", "held") in moves else None
