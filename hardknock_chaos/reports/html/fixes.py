"""Reflexes and candidates, with the pairs that tested them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hardknock_chaos.reports.html.charts import Chart, chart
from hardknock_chaos.reports.model.rows import who
from hardknock_chaos.reports.wording.fixes import effect, standing
from hardknock_chaos.reports.wording.headlines import standard
from hardknock_chaos.reports.wording.phrases import show_command
from hardknock_chaos.results import Comparison, Reflex, RunResult

_CHECKS = {
    "gain": "Under the fault",
    "steps": "At the other steps",
    "timed": "Under a timed outage",
    "no_fault": "With no fault",
    "permanent": "Under a permanent error",
}
_ORDER = ("supported", "contradicted", "undecided", "candidate")


@dataclass(frozen=True)
class CheckRow:
    name: str
    outcome: str
    pairs: str
    trial: str | None


@dataclass(frozen=True)
class FixSection:
    title: str
    scope: str
    status: str
    standing: str
    notes: list[str]
    checks: list[CheckRow]
    effect: list[tuple[str, str]] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    command: str | None = None


def fixes(result: RunResult) -> list[FixSection]:
    candidates = [
        FixSection(
            f"The candidate {each.name}",
            who(result, each),
            each.status,
            each.status,
            [each.reason],
            _checks(each.comparisons),
        )
        for each in result.candidates
    ]
    reflexes = [_reflex(result, reflex) for reflex in result.reflexes]
    return sorted([*candidates, *reflexes], key=lambda fix: _ORDER.index(fix.status))


def _reflex(result: RunResult, reflex: Reflex) -> FixSection:
    notes = [reflex.reason, reflex.needs and f"Needs {reflex.needs.rstrip('.')}."]
    arms = {"before": reflex.before, "after": reflex.after} if reflex.after else {}
    return FixSection(
        reflex.summary,
        f"{who(result, reflex)}, {reflex.profile}",
        reflex.status,
        standing(reflex),
        list(filter(None, notes)),
        _checks(reflex.comparisons),
        effect(reflex, standard(result.target, result.confidence)),
        [chart(result, title, [envelope]) for title, envelope in arms.items() if envelope],
        show_command(reflex.reflex_id),
    )


def _checks(comparisons: Sequence[Comparison]) -> list[CheckRow]:
    return [
        CheckRow(
            _CHECKS[each.check] + (f" ({each.profile})" if each.profile and each.check == "gain" else ""),
            each.outcome.replace("_", " ") + (f": {each.harm}" if each.harm else ""),
            f"{each.wins} won, {each.losses} lost, {each.ties} tied"
            + f", {each.unjudged} unjudged" * bool(each.unjudged),
            each.harm_in or next((pair.treated for pair in each.pairs), None),
        )
        for each in comparisons
    ]
