"""Two runs side by side, laid out for the terminal."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text

from hardknock_chaos.analysis.contrast import (
    NOT_FIXED_IN_ADVANCE,
    ConditionChange,
    Contrast,
    EnvelopeChange,
    RequirementChange,
    SuccessCount,
)
from hardknock_chaos.common.units import a_few_of, counted
from hardknock_chaos.reports.model.blocks import Lines
from hardknock_chaos.reports.model.changes import NO_CHANGE, in_full
from hardknock_chaos.reports.terminal.layout import Blocks, Rows, cell, colour, columns
from hardknock_chaos.reports.terminal.problems import labelled_lines
from hardknock_chaos.reports.wording import headlines
from hardknock_chaos.reports.wording.changes import levels_text
from hardknock_chaos.reports.wording.gate import gate_verdict
from hardknock_chaos.reports.wording.scope import abandoned_in
from hardknock_chaos.reports.wording.task_sets import has_a_name
from hardknock_chaos.results import Basis, Envelope, Requirement, RunResult
from hardknock_chaos.results.base import RECORDED
from hardknock_chaos.results.changes import Changes

_WORDS = {
    "worse": ("WORSE", "red"),
    "better": ("BETTER", "green"),
    "not_shown": ("may be chance", ""),
    "untested": ("not tested", "yellow"),
}


def contrast_blocks(found: Contrast, before: RunResult, after: RunResult) -> Blocks:
    moved = [each for each in found.conditions if _has_moved(each)]
    moved.sort(key=lambda each: list(_WORDS).index(each.change))
    conditions: Rows = [
        (cell(*_WORDS[each.change]), _condition(each, [*before.envelopes, *after.envelopes]), _counts(each))
        for each in moved
    ]
    envelopes: Rows = []
    for each in found.envelopes:
        was, now = _headline(each.before, before), _headline(each.after, after)
        envelopes += [(cell(*_WORDS[each.change]), _who(each.after), f"was: {was}"), ("", "", f"now: {now}")]
        if note := each.why_untested or _of_a_recording(each.after.basis):
            envelopes.append(("", "", f"({note})"))
    requirements: Rows = [
        (_who(either), _decision(each.before), "->", _decision(each.after), _remark(each))
        for each in found.requirements
        if (either := each.after or each.before)
    ]
    return [
        _gates(before, after),
        [
            cell(" ".join([_answer(found), *_shortfalls(found, before, after)]), "bold"),
            cell(f"From {_named(before)} to {_named(after)}."),
        ],
        list(_changes(found.changes)),
        _section("Requirements", requirements),
        _section("Envelopes", envelopes),
        _section("Conditions", conditions),
        [cell(note, "dim") for note in _notes(found, len(found.conditions) - len(moved))],
    ]


def _changes(changes: Changes) -> Iterator[RenderableType]:
    yield cell("What changed", "bold") if changes.items else cell(f"{NO_CHANGE}.")
    for block in in_full(changes):
        yield from labelled_lines(block) if isinstance(block, Lines) else [cell(str(block))]


def _gates(before: RunResult, after: RunResult) -> list[RenderableType]:
    gates = {"First": before.gate, "Second": after.gate} if before.gate and after.gate else {}
    return [cell(f"{which} gate: {gate_verdict(gate)[1]}", "bold") for which, gate in gates.items()]


def _answer(found: Contrast) -> str:
    """The headline: what was found, and in the same line what could not be compared."""
    changes: list[ConditionChange | EnvelopeChange | RequirementChange]
    changes = [*found.conditions, *found.envelopes, *found.requirements]
    obstacles = dict.fromkeys(each.why_untested for each in changes if _is_incomparable(each))
    since = "; ".join(filter(None, obstacles))
    others = [each for each in changes if not _is_incomparable(each)]
    if obstacles and not others:
        return f"Not tested, since {since}."
    answer = _finding(found)
    bases = {each.after.basis for each in others if each.after}
    if not bases.isdisjoint(RECORDED):
        extent = "This is" if bases.issubset(RECORDED) else "Some of this is"
        answer += f" {extent} about a recording of the model; how the live model does was not tested."
    return f"{answer} The rest was not tested, since {since}." if obstacles else answer


def _shortfalls(found: Contrast, before: RunResult, after: RunResult) -> Iterator[str]:
    """Why "nothing got worse" may mislead. An agent that fails its controls, for one, meets no fault."""
    if found.only_before and found.conditions:
        yield f"The second run lacks {counted(found.only_before, 'other condition')} of the first."
    if calls := sorted(abandoned_in(after.envelopes) - abandoned_in(before.envelopes)):
        yield f"Only the second run passes without {a_few_of(calls)}, which never succeeded."
    for which, run in (("first", before), ("second", after)):
        if unsound := next((each for each in run.caveats if each.unsound), None):
            yield f"The {which} run gave no sound answer: {unsound.text}"


def _is_incomparable(each: ConditionChange | EnvelopeChange | RequirementChange) -> bool:
    return each.why_untested not in (None, NOT_FIXED_IN_ADVANCE)


def _of_a_recording(basis: Basis | None) -> str | None:
    return "on a recording" if basis in RECORDED else None


def _remark(each: RequirementChange) -> Text | str:
    if each.why_untested:
        return cell(f"not tested: {each.why_untested}", "yellow")
    return _of_a_recording(each.after.basis if each.after else None) or ""


def _finding(found: Contrast) -> str:
    said = []
    for word in ("worse", "better"):
        conditions = sum(each.change == word for each in found.conditions)
        envelopes = sum(each.change == word for each in found.envelopes)
        if conditions or envelopes:
            what = counted(conditions, "condition") if conditions else counted(envelopes, "envelope")
            said.append(f"{what} got {word}")
    if changed := sum(not each.why_untested for each in found.requirements):
        said.append(f"{counted(changed, 'requirement')} changed")
    if said:
        return f"{'; '.join(said)}."
    if not found.conditions:
        return "These runs have no condition in common."
    if moved := sum(each.change == "not_shown" for each in found.envelopes):
        return f"{counted(moved, 'envelope')} moved, on too few trials to rule out chance."
    if tested := sum(each.change != "untested" for each in found.conditions):
        return f"No difference was shown in {counted(tested, 'condition')}, which does not prove them equal."
    return "No condition could be tested for a difference."


def _notes(found: Contrast, unmoved: int) -> list[str]:
    counts = {
        "with the same share of successes": unmoved,
        "only in the first run": found.only_before,
        "only in the second run": found.only_after,
    }
    said = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    return [f"Other conditions: {said}."] if said else []


def _has_moved(each: ConditionChange) -> bool:
    old, new = each.before, each.after
    is_unlike = old.basis != new.basis or bool(old.unjudged or new.unjudged)
    return is_unlike or old.successes * new.trials != new.successes * old.trials


def _named(run: RunResult) -> str:
    facts = [run.campaign, *(word for word in (run.kind, run.status) if word not in ("run", "complete"))]
    facts += [f"{len(run.gate.regressions)} regressed"] if run.gate else []
    return f"{run.run} ({', '.join(facts)})"


def _who(of: Envelope | Requirement | ConditionChange) -> str:
    return f"{f'{of.agent} / {of.task}' if has_a_name(of.task) else of.agent}, {of.profile or 'no fault'}"


def _condition(each: ConditionChange, envelopes: Sequence[Envelope]) -> str:
    levels = levels_text(each.profile, each.levels, envelopes)
    return f"{_who(each)}: {levels}" if levels else _who(each)


def _counts(each: ConditionChange) -> str:
    notes = [each.why_untested]
    if each.p_value is not None:
        notes = [f"p = {each.p_value:.2g}", _of_a_recording(each.after.basis)]
    return f"{_tally(each.before)} -> {_tally(each.after)} ({', '.join(filter(None, notes))})"


def _tally(tally: SuccessCount) -> str:
    unjudged = f" and {tally.unjudged} not judged" if tally.unjudged else ""
    return f"{tally.successes}/{tally.trials}{unjudged}"


def _headline(envelope: Envelope, run: RunResult) -> str:
    return headlines.headline(envelope, headlines.standard(run.target, run.confidence))


def _decision(requirement: Requirement | None) -> Text:
    if requirement is None:
        return cell("not asked")
    level = "" if requirement.level is None else f" (level {requirement.level:g})"
    return cell(requirement.outcome + level, colour(requirement.outcome))


def _section(title: str, rows: Rows) -> list[RenderableType]:
    return [cell(title, "bold"), columns(rows, keep=[0])] if rows else []
