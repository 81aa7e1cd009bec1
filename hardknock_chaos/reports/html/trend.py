"""The same conditions over a campaign's earlier runs."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from hardknock_chaos.reports.html.charts import limit
from hardknock_chaos.reports.wording import envelopes as wording
from hardknock_chaos.reports.wording.gate import condition_text
from hardknock_chaos.results import RunResult

_MAX_EARLIER_RUNS = 9
_GATE = {"steady": "held", "cleared": "held", "regressed": "broke", "unknown": "unknown"}
Key = tuple[str, str, str]


@dataclass(frozen=True)
class TrendPoint:
    """What one run measured under one condition."""

    outcome: str
    text: str


@dataclass(frozen=True)
class TrendLine:
    """One condition across the runs."""

    condition: str
    agent: str
    readings: list[TrendPoint | None]
    """Newest first."""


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
        who = f"{agent} / {task}" if several_tasks and task else agent
        series.append(TrendLine(condition, who, [reading, *readings]))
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
            readings["no faults", each.agent, each.task] = TrendPoint(outcome, text)
    for envelope in result.envelopes:
        readings[wording.place(envelope), envelope.agent, envelope.task] = TrendPoint(
            wording.outcome(envelope), limit(envelope)
        )
    for screened in result.gate.conditions if result.gate else ():
        text = f"{screened.outcome}, {screened.successes}/{screened.trials} pass"
        readings[f"baseline: {condition_text(screened.condition)}", "", ""] = TrendPoint(
            _GATE[screened.outcome], text
        )
    return readings
