"""Puts a run into words."""

from hardknock_chaos.reports import decisions, findings, fixes, headlines, scorecard, wording
from hardknock_chaos.reports.gate import gate_view
from hardknock_chaos.reports.text import with_fix
from hardknock_chaos.reports.view import Decision, Failure, Fix, Notice, Proposal, Row, Summary
from hardknock_chaos.results import (
    Candidate,
    Caveat,
    Controls,
    Counts,
    Envelope,
    Interaction,
    Point,
    Reflex,
    Requirement,
    RunResult,
    Trial,
)
from hardknock_chaos.units import counted, rough_duration

_BASES = {
    "scripted": "The model was scripted: this tests the agent's code, not a model's judgement.",
    "replayed": "The model's replies were replayed from a recording: this tests the agent's code, "
    "not what a model would do after a fault, nor its speed.",
    "prefix": "The model's replies were replayed up to the first fault and live after it: "
    "other ways to reach that fault are untested, and slowdown is not measured.",
}
_STATUSES = {
    "running": "Still running: these are the trials so far.",
    "stopped": "Stopped early: these results are partial.",
    "interrupted": "Interrupted: these results are partial.",
}


def summarise(result: RunResult) -> Summary:
    took = "" if result.duration_ms is None else f" in {duration(result.duration_ms)}"
    profiles = list(dict.fromkeys(envelope.profile for envelope in result.envelopes))
    envelopes = sorted(result.envelopes, key=lambda envelope: profiles.index(envelope.profile))
    failures = [_failed_control(result, controls) for controls in result.controls]
    boards = scorecard.boards(result)
    return Summary(
        run=result.run,
        campaign=result.campaign,
        facts=f"{counted(len(result.trials), 'trial')}{took}, seed {result.seed}, run {result.run}",
        status=_STATUSES.get(result.status),
        gate=gate_view(result.gate) if result.gate else None,
        requirements=[_decision(result, each) for each in result.requirements],
        interactions=[
            Failure(each.profile, _who(result, each), decisions.interaction_text(each), each.example)
            for each in result.interactions
        ],
        interactions_yaml=decisions.interactions_yaml(result.interactions),
        rows=[_row(result, envelope) for envelope in envelopes],
        controls=[_controls(result, controls) for controls in result.controls],
        failed_controls=[failure for failure in failures if failure],
        reflexes=[_proposal(result, reflex) for reflex in result.reflexes if not reflex.comparisons],
        fixes=[
            *(_verified(result, reflex) for reflex in result.reflexes if reflex.comparisons),
            *(_candidate(result, candidate) for candidate in result.candidates),
        ],
        caveats=[notice(caveat) for caveat in result.caveats],
        notes=_notes(result),
        boards=boards,
        boards_lead=len(boards) > 1 or (bool(boards) and not envelopes),
        total=scorecard.total(result),
        pins=scorecard.pins(result),
    )


def notice(caveat: Caveat) -> Notice:
    return Notice("No sound answer" if caveat.unsound else "Note", with_fix(caveat.text, caveat.fix))


def duration(milliseconds: float | None) -> str:
    return "-" if milliseconds is None else rough_duration(milliseconds / 1000)


def show_command(id: str) -> str:
    return f"hardknock-chaos show {id}"


def replay_command(id: str) -> str:
    return f"hardknock-chaos replay {id}"


def _first_envelope(result: RunResult, of: Envelope | Requirement) -> Envelope | None:
    key = (of.agent, of.task, of.profile)
    return next((each for each in result.envelopes if (each.agent, each.task, each.profile) == key), None)


def _decision(result: RunResult, requirement: Requirement) -> Decision:
    what = decisions.requirement_text(requirement, _first_envelope(result, requirement))
    trial = None if requirement.outcome == "met" else requirement.example
    return Decision(
        requirement.outcome, requirement.profile or "no faults", _who(result, requirement), what, trial
    )


def _who(
    result: RunResult, subject: Envelope | Controls | Reflex | Requirement | Interaction | Candidate
) -> str:
    tasks = {envelope.task for envelope in result.envelopes} | {controls.task for controls in result.controls}
    return f"{subject.agent} / {subject.task}" if len(tasks) > 1 else subject.agent


def _tally(counts: Counts) -> str:
    others = {"slow": counts.degraded, "inconclusive": counts.inconclusive, "in error": counts.error}
    asides = ", ".join(f"{count} {name}" for name, count in others.items() if count)
    return (f"{counts.successes}/{counts.judged}" if counts.judged else "?") + (
        f" ({asides})" if asides else ""
    )


def _controls(result: RunResult, controls: Controls) -> str:
    took = "" if controls.duration_ms is None else f" in {duration(controls.duration_ms)}"
    return f"{_who(result, controls)} {_tally(controls)}{took}"


def _row(result: RunResult, envelope: Envelope) -> Row:
    def labelled(point: Point) -> str:
        level = "" if point.level is None else f"{wording.level_text(envelope, point.level)}:"
        return level + _tally(point)

    tried = [each for each in envelope.points if envelope.method == "sweep" or each.example]
    place = f"({wording.fixed_text(envelope, envelope.fixed)}) " if envelope.fixed else ""
    held = [point for point in envelope.points if point.outcome == "held" and point.successes]
    slowdown = held[-1].slowdown if held else None
    return Row(
        profile=envelope.profile,
        agent=_who(result, envelope),
        headline=headlines.headline(envelope, headlines.standard(result.target, result.confidence)),
        outcome=wording.outcome(envelope),
        counts=place + ("  ".join(map(labelled, tried)) or "?"),
        recovery=duration(held[-1].recovery_ms if held else None),
        slowdown="-" if slowdown is None else f"{slowdown:.1f}x",
        failure=_failure(result, envelope),
        frontier=headlines.frontier(envelope) if envelope is _first_envelope(result, envelope) else None,
    )


def what_happened(trial: Trial) -> str:
    if trial.purpose == "mutant":
        return trial.reason.rstrip(".")
    finding = findings.gravest(trial.findings)
    return findings.in_words(finding) if finding else trial.reason.rstrip(".") or trial.verdict


def _failure(result: RunResult, envelope: Envelope) -> Failure | None:
    """The trial that best shows why the agent broke, or else why the answer is unknown."""
    troubled = [point for point in envelope.points if point.fail or point.inconclusive or point.error]
    trials = {trial.id: trial for trial in result.trials}
    for point in sorted(troubled, key=lambda point: (point.outcome != "broke", not point.fail)):
        if trial := trials.get(point.example or ""):
            where = "" if point.level is None else f"at {wording.level_text(envelope, point.level)}: "
            what = where + what_happened(trial)
            return Failure(envelope.profile, _who(result, envelope), what, trial.id)
    return None


def _failed_control(result: RunResult, controls: Controls) -> Failure | None:
    for trial in result.trials:
        ours = (trial.purpose, trial.agent, trial.task) == ("control", controls.agent, controls.task)
        if ours and not trial.succeeded and not trial.cancelled:
            return Failure("no faults", _who(result, controls), what_happened(trial), trial.id)
    return None


def _proposal(result: RunResult, reflex: Reflex) -> Proposal:
    needs = f" (needs {reflex.needs.rstrip('.')})" if reflex.needs else ""
    return Proposal(
        reflex.reflex_id, _who(result, reflex), reflex.profile, reflex.summary.rstrip(".") + needs
    )


def _verified(result: RunResult, reflex: Reflex) -> Fix:
    effect = fixes.effect(reflex, headlines.standard(result.target, result.confidence))
    what = f"{_who(result, reflex)}, {reflex.profile}: {reflex.summary.rstrip('.')}"
    command = f"hardknock-chaos reflex show {reflex.reflex_id}"
    return Fix(
        reflex.status, reflex.reflex_id, what, reflex.reason or "", fixes.tally(reflex), effect, command
    )


def _candidate(result: RunResult, candidate: Candidate) -> Fix:
    example = fixes.example(candidate.status, candidate.comparisons)
    what = f"{_who(result, candidate)}: the candidate {candidate.name}"
    return Fix(candidate.status, None, what, candidate.reason, None, [], example and show_command(example))


def _notes(result: RunResult) -> list[str]:
    notes = []
    methods = {envelope.method for envelope in result.envelopes}
    if "sweep" in methods:
        holding = f"Holding is {result.target * 100:g}% success."
        which = "Without a search it is observed" if "search" in methods else "Observed"
        notes.append(f"{holding} {which}, not certified; other levels are untested.")
    if "search" in methods:
        notes.append(
            "A search chooses its levels and takes harder ones to be no easier: its counts are no rates."
        )
    if result.requirements:
        notes.append(f"A requirement is met by {headlines.standard(result.target, result.confidence)}.")
    if result.exit_code is None:
        notes.append("The counts may lack the last trials, because the run has not reported its end.")
    bases = {trial.basis for trial in result.trials} | {envelope.basis for envelope in result.envelopes}
    return notes + [note for basis, note in _BASES.items() if basis in bases]
