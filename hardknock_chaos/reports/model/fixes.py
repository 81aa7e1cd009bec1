"""The sections on reflexes and candidates."""

from collections.abc import Sequence

from hardknock_chaos.common.units import counted
from hardknock_chaos.reports.model.blocks import Answer, Paragraph, Section, Table, TableRow, TestedFix
from hardknock_chaos.reports.wording import fixes as wording
from hardknock_chaos.reports.wording import task_sets
from hardknock_chaos.reports.wording.headlines import standard
from hardknock_chaos.reports.wording.phrases import show_command
from hardknock_chaos.reports.wording.recipes import how_to_use
from hardknock_chaos.reports.wording.trials import who
from hardknock_chaos.results import Candidate, Comparison, Reflex, RunResult
from hardknock_chaos.results.base import on_a_recording
from hardknock_chaos.studies.fixes.wording import abandonment

_CHECKS = {"gain": "Under the fault", **wording.WHERE}
CANNOT_TELL = "Cannot tell whether the fix helps."
_VERDICTS = {
    "supported": ("held", "The fix helps.", "SUPPORTED"),
    "contradicted": ("broke", "Do not use the fix.", "CONTRADICTED"),
    "undecided": ("unknown", CANNOT_TELL, "UNDECIDED"),
}
_ORDER = ("supported", "contradicted", "undecided", "candidate")


def answer(result: RunResult) -> Answer | None:
    """The verdict of a run whose purpose was to test one fix. None for any other run."""
    fixes: list[Reflex | Candidate] = [*result.reflexes, *result.candidates]
    if result.kind == "verify" and not fixes:
        return Answer("unknown", CANNOT_TELL, "The fix was not tested.")
    if result.kind not in ("verify", "experiment") or not fixes:
        return None
    fix = fixes[0]
    is_cut_short = fix.status == "supported" and result.status != "complete"
    outcome, decision, verb = _VERDICTS.get("" if is_cut_short else fix.status, _VERDICTS["undecided"])
    name = wording.proposal(fix) if isinstance(fix, Reflex) else f"the candidate {fix.name}"
    support = [Paragraph(said) for said in wording.in_plain_counts(fix.comparisons)]
    return Answer(outcome, decision, f"{verb}{on_a_recording(fix.basis)}: {name}.", support)


def tested(result: RunResult) -> Section:
    fixes = [_reflex(result, each) for each in result.reflexes if each.comparisons]
    fixes += [_candidate(result, each) for each in result.candidates if not each.against]
    fixes.sort(key=lambda fix: _ORDER.index(fix.outcome))
    return Section("fixes", "Tested fixes", "evidence", fixes)


def untested(result: RunResult) -> Section:
    rows = []
    for each in result.reflexes:
        if not each.comparisons:
            text = wording.proposal(each) + (f". {each.reason}" if each.reason else "")
            rows.append(TableRow((each.reflex_id, who(result, each), each.profile, text)))
    blocks = [Table(("Id", "Agent", "Profile", "Reflex"), rows)] if rows else []
    return Section("reflexes", "Candidate reflexes (unverified)", "appendix", blocks)


def hint(result: RunResult) -> str | None:
    total = len(result.reflexes)
    if count := sum(bool(each.comparisons) for each in result.reflexes):
        return f"Reflexes: {count} tested, {total - count} untested -> hardknock-chaos reflex list"
    reflexes = counted(total, "candidate reflex", "candidate reflexes")
    return f"{reflexes} (unverified) -> {show_command(result.run)}" if total else None


def _reflex(result: RunResult, reflex: Reflex) -> TestedFix:
    where = f"{who(result, reflex)}, {reflex.profile}{on_a_recording(reflex.basis)}"
    arms = {"before": reflex.before, "after": reflex.after} if reflex.after else {}
    use = [("to use", how_to_use(reflex))] if reflex.status == "supported" and not reflex.stale else []
    return TestedFix(
        outcome=reflex.status,
        standing=wording.standing(reflex),
        title=f"{where}: {wording.proposal(reflex)}{task_sets.of_fix(result, reflex)}",
        reason=reflex.reason or "",
        pairs=pairs(reflex.comparisons),
        command=f"hardknock-chaos reflex show {reflex.reflex_id}",
        short_reason=wording.short_reason(reflex),
        effect=[*wording.effect(reflex, standard(result.target, result.confidence)), *use],
        envelopes={arm: envelope for arm, envelope in arms.items() if envelope},
    )


def _candidate(result: RunResult, candidate: Candidate) -> TestedFix:
    status, comparisons = candidate.status, candidate.comparisons
    title = f"{who(result, candidate)}: the candidate {candidate.name}{on_a_recording(candidate.basis)}"
    if status == "supported" and (how := abandonment(comparisons)):
        title += f", which helps{how}"
    title += task_sets.of_fix(result, candidate)
    trial = wording.example(status, comparisons)
    arms = {"before": candidate.before[0], "after": candidate.after[0]} if candidate.after else {}
    return TestedFix(
        outcome=status,
        standing=status,
        title=title,
        reason=candidate.reason,
        pairs=pairs(comparisons),
        command=trial and show_command(trial),
        effect=wording.effect_of_candidate(candidate, standard(result.target, result.confidence)),
        envelopes=arms,
    )


def pairs(comparisons: Sequence[Comparison]) -> Table:
    rows = []
    for each in comparisons:
        check = _CHECKS[each.check] + (f" ({each.profile})" if each.profile and each.check == "gain" else "")
        outcome = each.outcome.replace("_", " ") + (f": {each.harm}" if each.harm else "")
        unjudged = f", {each.unjudged} unjudged" if each.unjudged else ""
        counts = f"{each.wins} won, {each.losses} lost, {each.ties} tied{unjudged}"
        trial = each.harm_in or next((pair.treated for pair in each.pairs), None)
        rows.append(TableRow((check, outcome, counts), trial=trial))
    return Table(("Check", "Outcome", "Pairs"), rows)
