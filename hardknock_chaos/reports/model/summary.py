"""Puts a run into words."""

from hardknock_chaos.common.units import counted
from hardknock_chaos.reports.model import footer, scorecard
from hardknock_chaos.reports.model.gate import gate_view
from hardknock_chaos.reports.model.rows import envelope_row, first_envelope, tally, who
from hardknock_chaos.reports.model.view import Decision, Failure, Fix, Notice, Proposal, Summary
from hardknock_chaos.reports.wording import fixes, headlines
from hardknock_chaos.reports.wording import requirements as decisions
from hardknock_chaos.reports.wording.phrases import duration, show_command
from hardknock_chaos.reports.wording.text import with_fix
from hardknock_chaos.reports.wording.trials import what_happened
from hardknock_chaos.results import (
    Candidate,
    Caveat,
    Controls,
    Reflex,
    Requirement,
    RunResult,
    percentage,
)
from hardknock_chaos.results.base import on_a_recording
from hardknock_chaos.studies.fixes.wording import abandonment

_BASES = {
    "scripted": "The model was scripted: this tests the agent's code, not a model's judgement.",
    "replayed": "Replies were replayed from a recording: this tests the agent's code, "
    "not what the live model or service would do after a fault, nor its speed.",
    "prefix": "Replies were replayed up to the first fault and live after it: "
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
        gate=gate_view(result.gate, result.requirements) if result.gate else None,
        requirements=[_decision(result, each) for each in result.requirements],
        interactions=[
            Failure(each.profile, who(result, each), decisions.interaction_text(each), each.example)
            for each in result.interactions
        ],
        interactions_yaml=decisions.interactions_yaml(result.interactions),
        rows=[envelope_row(result, envelope) for envelope in envelopes],
        controls=[_controls(result, controls) for controls in result.controls if tally(controls) != "?"],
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
        total=footer.total(result),
        pins=footer.pins(result),
    )


def notice(caveat: Caveat) -> Notice:
    return Notice(with_fix(caveat.text, caveat.fix), caveat.unsound)


def _decision(result: RunResult, requirement: Requirement) -> Decision:
    what = decisions.requirement_text(requirement, first_envelope(result, requirement))
    trial = None if requirement.outcome == "met" else requirement.example
    return Decision(
        requirement.outcome, requirement.profile or "no faults", who(result, requirement), what, trial
    )


def _controls(result: RunResult, controls: Controls) -> str:
    took = "" if controls.duration_ms is None else f" in {duration(controls.duration_ms)}"
    return f"{who(result, controls)} {tally(controls)}{took}"


def _failed_control(result: RunResult, controls: Controls) -> Failure | None:
    """A trial that the agent failed goes before one that could not be judged."""
    key = ("control", controls.agent, controls.task)
    ours = (each for each in result.trials if (each.purpose, each.agent, each.task) == key)
    troubled = (each for each in ours if not each.succeeded and not each.cancelled)
    trial = min(troubled, key=lambda each: not each.judged, default=None)
    if trial is None:
        return None
    return Failure("no faults", who(result, controls), what_happened(trial), trial.id, trial.verdict)


def _proposal(result: RunResult, reflex: Reflex) -> Proposal:
    needs = f" (needs {reflex.needs.rstrip('.')})" if reflex.needs else ""
    return Proposal(reflex.reflex_id, who(result, reflex), reflex.profile, reflex.summary.rstrip(".") + needs)


def _verified(result: RunResult, reflex: Reflex) -> Fix:
    effect = fixes.effect(reflex, headlines.standard(result.target, result.confidence))
    what = (
        f"{who(result, reflex)}, {reflex.profile}{on_a_recording(reflex.basis)}: {reflex.summary.rstrip('.')}"
    )
    command = f"hardknock-chaos reflex show {reflex.reflex_id}"
    return Fix(
        reflex.status, reflex.reflex_id, what, reflex.reason or "", fixes.tally(reflex), effect, command
    )


def _candidate(result: RunResult, candidate: Candidate) -> Fix:
    example = fixes.example(candidate.status, candidate.comparisons)
    what = f"{who(result, candidate)}: the candidate {candidate.name}{on_a_recording(candidate.basis)}"
    if candidate.status == "supported" and (how := abandonment(candidate.comparisons)):
        what += f", which helps{how}"
    return Fix(candidate.status, None, what, candidate.reason, None, [], example and show_command(example))


def _notes(result: RunResult) -> list[str]:
    notes = []
    methods = {envelope.method for envelope in result.envelopes}
    if "sweep" in methods:
        holding = f"Holding is {percentage(result.target)} success."
        which = "Without a search it is observed" if "search" in methods else "Observed"
        notes.append(f"{holding} {which}, not certified; other levels are untested.")
    if "search" in methods:
        notes.append(
            "A search chooses its levels and takes harder ones to be no easier: its counts are no rates."
        )
    if result.requirements:
        notes.append(f"A requirement is met by {headlines.standard(result.target, result.confidence)}.")
    if result.gate:
        notes.append(f"Each night draws its faults afresh. To repeat this one, add --seed {result.seed}.")
    if result.exit_code is None:
        notes.append("The counts may lack the last trials, because the run has not reported its end.")
    bases = {trial.basis for trial in result.trials} | {envelope.basis for envelope in result.envelopes}
    return notes + [note for basis, note in _BASES.items() if basis in bases]
