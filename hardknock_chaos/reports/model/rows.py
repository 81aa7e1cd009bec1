"""An envelope as a row of the summary."""

from hardknock_chaos.reports.model.view import Failure, Row
from hardknock_chaos.reports.wording import envelopes as wording
from hardknock_chaos.reports.wording import headlines
from hardknock_chaos.reports.wording.phrases import duration
from hardknock_chaos.reports.wording.trials import what_happened
from hardknock_chaos.results import (
    Candidate,
    Controls,
    Counts,
    Envelope,
    Interaction,
    Point,
    Reflex,
    Requirement,
    RunResult,
)


def envelope_row(result: RunResult, envelope: Envelope) -> Row:
    def labelled(point: Point) -> str:
        level = "" if point.level is None else f"{wording.level_text(envelope, point.level)}:"
        return level + tally(point)

    tried = [each for each in envelope.points if envelope.method == "sweep" or each.example]
    fixed = f"({wording.fixed_text(envelope, envelope.fixed)}) " if envelope.fixed else ""
    held = [point for point in envelope.points if point.outcome == "held" and point.successes]
    slowdown = held[-1].slowdown if held else None
    return Row(
        profile=envelope.profile,
        agent=who(result, envelope),
        place=place(envelope),
        headline=headlines.headline(envelope, headlines.standard(result.target, result.confidence)),
        outcome=wording.outcome(envelope),
        counts=fixed + ("  ".join(map(labelled, tried)) or "?"),
        recovery=duration(held[-1].recovery_ms if held else None),
        slowdown="-" if slowdown is None else f"{slowdown:.1f}x",
        failure=_failure(result, envelope),
        frontier=headlines.frontier(envelope) if envelope is first_envelope(result, envelope) else None,
    )


def place(envelope: Envelope) -> str:
    fixed = wording.fixed_text(envelope, envelope.fixed)
    return f"{envelope.profile} ({fixed})" if fixed else envelope.profile


def first_envelope(result: RunResult, of: Envelope | Requirement) -> Envelope | None:
    key = (of.agent, of.task, of.profile)
    return next((each for each in result.envelopes if (each.agent, each.task, each.profile) == key), None)


def who(
    result: RunResult, subject: Envelope | Controls | Reflex | Requirement | Interaction | Candidate
) -> str:
    tasks = {envelope.task for envelope in result.envelopes} | {controls.task for controls in result.controls}
    return f"{subject.agent} / {subject.task}" if len(tasks) > 1 else subject.agent


def tally(counts: Counts) -> str:
    others = {"slow": counts.degraded, "inconclusive": counts.inconclusive, "in error": counts.error}
    asides = ", ".join(f"{count} {name}" for name, count in others.items() if count)
    return (f"{counts.successes}/{counts.judged}" if counts.judged else "?") + (
        f" ({asides})" if asides else ""
    )


def _failure(result: RunResult, envelope: Envelope) -> Failure | None:
    """The trial that best shows why the agent broke, or else why the answer is unknown."""
    troubled = [point for point in envelope.points if point.fail or point.inconclusive or point.error]
    trials = {trial.id: trial for trial in result.trials}
    for point in sorted(troubled, key=lambda point: (point.outcome != "broke", not point.fail)):
        if trial := trials.get(point.example or ""):
            where = "" if point.level is None else f"at {wording.level_text(envelope, point.level)}: "
            what = where + what_happened(trial)
            return Failure(envelope.profile, who(result, envelope), what, trial.id, trial.verdict)
    return None
