"""The first thing that the page says."""

from collections import Counter
from dataclasses import dataclass

from hardknock_chaos.common.units import counted
from hardknock_chaos.errors import ExitCode
from hardknock_chaos.reports.model.gate import GateView
from hardknock_chaos.reports.model.view import Row, Summary
from hardknock_chaos.reports.wording.trials import what_happened
from hardknock_chaos.results import RunResult

_GRAVEST_FIRST = ("broke", "unknown", "held")


@dataclass(frozen=True)
class Answer:
    tone: str
    """An outcome, or `mapped` if nothing was asked that could pass or fail."""
    title: str
    agents: list[tuple[str, str]]
    rows: list[Row]
    gate: GateView | None
    reasons: dict[str, str]
    """What happened in the trials that the gate names."""


def answer(result: RunResult, summary: Summary) -> Answer:
    outcomes: dict[str, dict[str, set[str]]] = {}
    for row in summary.rows:
        outcomes.setdefault(row.agent, {}).setdefault(row.profile, set()).add(row.outcome)
    worst = {
        agent: {profile: min(seen, key=_GRAVEST_FIRST.index) for profile, seen in profiles.items()}
        for agent, profiles in outcomes.items()
    }
    gate = summary.gate
    named = {row.trial for row in gate.rows} if gate else set()
    return Answer(
        *_verdict(result, gate, worst),
        gate=gate,
        reasons={trial.id: what_happened(trial) for trial in result.trials if trial.id in named},
        agents=[(agent, _record(Counter(profiles.values()))) for agent, profiles in worst.items()],
        rows=sorted(summary.rows, key=lambda row: _GRAVEST_FIRST.index(worst[row.agent][row.profile])),
    )


def _verdict(result: RunResult, gate: GateView | None, worst: dict[str, dict[str, str]]) -> tuple[str, str]:
    if gate and gate.outcome == "regressed":
        return "broke", gate.headline.rstrip(".")
    required = len(result.requirements)
    if missed := sum(each.outcome == "missed" for each in result.requirements):
        return "broke", f"{missed} of {counted(required, 'requirement')} missed"
    if result.exit_code == ExitCode.HARNESS:
        return "unknown", "No sound answer: the harness had trouble"
    if result.exit_code is None or result.status == "interrupted":
        return "unknown", "No sound answer: the run has not finished"
    if result.exit_code != ExitCode.OK:
        return "unknown", "No sound answer"
    if gate:
        return gate.outcome, gate.headline.rstrip(".")
    if required:
        return "held", f"{required} of {counted(required, 'requirement')} met"
    outcomes = [(profile, outcome) for profiles in worst.values() for profile, outcome in profiles.items()]
    profiles = counted(len({profile for profile, _ in outcomes}), "profile")
    if broken := {profile for profile, outcome in outcomes if outcome == "broke"}:
        return "mapped", f"Breaking points found in {len(broken)} of {profiles}"
    if result.interactions:
        return "mapped", "Some faults fail together"
    if undecided := {profile for profile, outcome in outcomes if outcome == "unknown"}:
        return "mapped", f"No breaking point found, but {len(undecided)} of {profiles} undecided"
    if outcomes:
        return "mapped", f"No breaking point found in {profiles}"
    accepted, judged = (
        sum(getattr(card, key) for card in result.scorecards) for key in ("accepted", "judged")
    )
    return "mapped", f"{accepted} of {counted(judged, 'trial')} accepted" if judged else "The run finished"


def _record(outcomes: Counter[str]) -> str:
    words = {"broke": "broke under", "unknown": "is undecided under", "held": "held under"}
    first, *others = (f"{said} {outcomes[outcome]}" for outcome, said in words.items() if outcomes[outcome])
    return ", ".join([f"{first} of {counted(outcomes.total(), 'profile')}", *others])
