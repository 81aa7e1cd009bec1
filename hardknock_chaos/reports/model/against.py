"""The answer of `run --against`, and the sections that show what the working tree changes."""

from collections.abc import Collection, Iterator, Sequence

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.common.units import a_few_of, counted
from hardknock_chaos.reports.model import fixes
from hardknock_chaos.reports.model.blocks import (
    Block,
    Paragraph,
    Rank,
    Section,
    Statement,
    Statements,
    Table,
    TableRow,
)
from hardknock_chaos.reports.wording import envelopes, headlines
from hardknock_chaos.reports.wording import fixes as wording
from hardknock_chaos.reports.wording.phrases import SHORT_HASH, gravity
from hardknock_chaos.reports.wording.trials import what_and_why, who
from hardknock_chaos.results import Candidate, Envelope, RunResult
from hardknock_chaos.results.base import on_a_recording
from hardknock_chaos.results.fixes import Against

_OUTCOMES = {
    "contradicted": "harmful",
    "undecided": "undecided",
    "supported": "supported",
    "no_worse": "no worse",
}
_HEADLINES = {
    "contradicted": ("broke", "Do not ship the change.", "HARMFUL: the working tree does worse than {}"),
    "undecided": (
        "unknown",
        "Cannot tell whether to ship the change.",
        "UNDECIDED: the working tree could not be shown to be no worse than {}",
    ),
    "supported": ("held", "The change helps.", "SUPPORTED: the working tree is better than {}"),
    "no_worse": (
        "held",
        "Nothing here blocks the change.",
        "NO WORSE: no harm and no gain was shown against {}",
    ),
}
"""The first that applies to any agent and task leads."""


def verdict(result: RunResult) -> tuple[str, str, str] | None:
    """The outcome, the decision and the headline. None for any other run."""
    found = {each.status: (each, against) for each, against in _compared(result)}
    for status, (outcome, decision, headline) in _HEADLINES.items():
        if status in found:
            candidate, against = found[status]
            commit = "" if against.commit.startswith(against.ref) else f" ({against.commit[:SHORT_HASH]})"
            return (
                outcome,
                decision,
                f"{headline.format(against.ref + commit)}{on_a_recording(candidate.basis)}.",
            )
    return None


def sections(result: RunResult, explained: Collection[str]) -> Iterator[Section]:
    compared = sorted(_compared(result), key=lambda each: gravity(_OUTCOMES[each[0].status]))
    items = [_statement(result, each, explained) for each, _ in compared]
    yield Section(
        "against",
        "What the change does",
        "answer",
        [Statements("Change", items)] if items else [],
        decides=True,
    )
    for candidate, against in compared:
        name = who(result, candidate) if compared[1:] else ""
        changed, alike = _envelopes(result, candidate)
        sides = against.ref, "Working tree"
        parts: list[tuple[str, Rank, Sequence[Block]]] = [
            ("Where the two sides differed", "evidence", _shifts(against)),
            ("Envelopes that moved", "evidence", _table(("Profile", *sides), changed)),
            ("Cost and delay", "evidence", [Paragraph(text, label) for label, text in _spend(candidate)]),
            ("Envelopes that did not move", "appendix", _table(("Profile", *sides), alike)),
            (
                "Fresh trials",
                "appendix",
                [fixes.pairs(candidate.comparisons)] if candidate.comparisons else [],
            ),
        ]
        yield from (Section("changes", title, rank, blocks, name) for title, rank, blocks in parts)


def _compared(result: RunResult) -> list[tuple[Candidate, Against]]:
    return [(each, each.against) for each in result.candidates if each.against]


def _statement(result: RunResult, candidate: Candidate, explained: Collection[str]) -> Statement:
    trial = (
        None if candidate.status == "no_worse" else wording.example(candidate.status, candidate.comparisons)
    )
    agent, outcome = who(result, candidate), _OUTCOMES[candidate.status]
    # A win may be an honest stop, whose error would read as something wrong with the change.
    shown = (each for each in result.trials if each.id == trial and candidate.status != "supported")
    why = next(map(what_and_why, shown), "")
    return Statement(
        outcome,
        "working tree",
        agent,
        candidate.reason,
        trial,
        why,
        case=f"{agent}: working tree",
        is_explained=trial in explained,
    )


def _spend(candidate: Candidate) -> list[tuple[str, str]]:
    return [(label.capitalize(), text) for label, text in wording.spend(candidate)]


def _table(header: Sequence[str], rows: Sequence[TableRow]) -> list[Block]:
    return [Table(header, rows)] if rows else []


def _shifts(against: Against) -> list[Block]:
    rows = []
    alike = grouped(against.shifts, lambda each: (each.direction, each.profile, each.before, each.after))
    for (direction, profile, before, after), own in sorted(
        alike.items(), key=lambda each: gravity(each[0][0])
    ):
        where = a_few_of([each.where for each in own if each.where] or ["-"])
        rows.append(TableRow((profile or "no fault", where, before, after), direction, own[0].trial))
    note = f"The two sides differed in {counted(len(against.shifts), 'scenario')} when first tried."
    table = Table(("Profile", "Where", against.ref, "Working tree"), rows)
    return [Paragraph(f"{note} Only those that the answer names were confirmed."), table] if rows else []


def _envelopes(result: RunResult, candidate: Candidate) -> tuple[list[TableRow], list[TableRow]]:
    """The rows of the envelopes that differ between the sides, and of those that do not."""
    standard = headlines.standard(result.target, result.confidence)
    before, after = (
        {envelopes.place(each): each for each in side} for side in (candidate.before, candidate.after)
    )
    changed: list[TableRow] = []
    alike: list[TableRow] = []
    for place in before | after:
        sides = before.get(place), after.get(place)
        texts = (headlines.headline(each, standard) if each else "not measured" for each in sides)
        (alike if _extent(sides[0]) == _extent(sides[1]) else changed).append(TableRow((place, *texts)))
    return changed, alike


def _extent(envelope: Envelope | None) -> object:
    if envelope is None:
        return None
    points = envelope.points if envelope.method == "sweep" else []
    return envelope.holds_up_to, envelope.breaks_at, [each.outcome for each in points]
