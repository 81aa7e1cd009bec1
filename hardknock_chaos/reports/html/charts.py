"""Envelopes as strips of cells, one for each level. Several strips of one agent make a heat map."""

from collections.abc import Mapping

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.reports.wording import envelopes as wording
from hardknock_chaos.reports.wording import spending
from hardknock_chaos.reports.wording.trials import who
from hardknock_chaos.results import Envelope, RunResult


def figures(result: RunResult) -> dict[str, Mapping[str, list[Envelope]]]:
    """The envelopes by profile, each of which has a figure, and then by agent, each of which has a chart."""
    profiles = grouped(result.envelopes, lambda each: each.profile)
    return {profile: grouped(own, lambda each: who(result, each)) for profile, own in profiles.items()}


def level_names(envelope: Envelope) -> list[str]:
    return ["" if at.level is None else wording.level_text(envelope, at.level) for at in envelope.points]


def caption(envelope: Envelope) -> str:
    if envelope.axis is None:
        return wording.condition(envelope)
    kinds = " + ".join(dict.fromkeys(str(fault.get("kind")) for fault in envelope.faults))
    how = "searched" if envelope.method == "search" else "swept"
    return f"{kinds}: {wording.ladder_name(envelope, envelope.axis)}, {how}"


def limit(envelope: Envelope) -> str:
    """An envelope in a few words, for a table's cell."""
    if envelope.axis is None or envelope.is_by_step:
        judged = sum(point.judged for point in envelope.points)
        return f"{sum(point.successes for point in envelope.points)}/{judged} pass" if judged else "unknown"
    ends = {"holds to": envelope.holds_up_to, "breaks at": envelope.breaks_at}
    said = [f"{words} {wording.level_text(envelope, at)}" for words, at in ends.items() if at is not None]
    return ", ".join(said) or "unknown"


def side_by_side(result: RunResult) -> dict[str, dict[str, tuple[str, str, str]]]:
    """Each envelope's outcome, limit and measured times, by profile and then by agent."""
    several_tasks = len({envelope.task for envelope in result.envelopes}) > 1
    rows: dict[str, dict[str, tuple[str, str, str]]] = {}
    for envelope in result.envelopes:
        name = wording.place(envelope) + (f" / {envelope.task}" if several_tasks else "")
        recovery, slowdown = wording.recovery_and_slowdown(envelope)
        took = f"{slowdown[1:]} longer" if slowdown.startswith("+") else slowdown and f"{slowdown} as long"
        hardest = wording.hardest_held(envelope)
        calls, cost = spending.over_the_controls(hardest) if hardest else ("", "")
        spent = (cost and f"{cost} the cost") or (calls and f"{calls} the calls")
        times = filter(None, (recovery and f"recovers in {recovery}", took, spent))
        cell = wording.shown_outcome(envelope), limit(envelope), ", ".join(times)
        rows.setdefault(name, {})[envelope.agent] = cell
    return rows
