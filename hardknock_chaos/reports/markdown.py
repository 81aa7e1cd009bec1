"""A run's summary as Markdown, for a pull request or a CI page."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from hardknock_chaos.reports.markup import MAX_ROWS, bullets, escaped, folded, section, table
from hardknock_chaos.reports.model.gate import GateView
from hardknock_chaos.reports.model.scorecard import Board
from hardknock_chaos.reports.model.view import Failure, Fix, Summary
from hardknock_chaos.reports.wording.phrases import replay_command, show_command

T = TypeVar("T")
_MAX_BYTES = 55_000
"""With the footer, it fits the 65,536 characters of a comment on GitHub."""
_WORDS = {"broke": "broke at some level", "pass": "with every trial accepted", "fail": "with rejected trials"}


def to_markdown(summary: Summary) -> str:
    rows = _worst_first(summary.rows, lambda row: _gravity(row.outcome))
    envelopes = [
        map(escaped, (row.profile, row.agent, words))
        for row in rows
        for words in filter(None, (row.frontier, row.headline))
    ]
    requirements = [
        (
            f"**{r.outcome}**",
            *map(escaped, (r.profile, r.agent, r.what)),
            f"`{replay_command(r.trial)}`" if r.trial else "",
        )
        for r in sorted(summary.requirements, key=lambda each: _gravity(each.outcome))
    ]
    counts = [map(escaped, (r.profile, r.agent, r.counts, r.recovery, r.slowdown)) for r in rows]
    reflexes = [
        map(escaped, (reflex.id, reflex.scope, reflex.profile, reflex.what)) for reflex in summary.reflexes
    ]
    notices = _worst_first(summary.caveats, lambda each: not each.unsound)
    caveats = [f"**{each.label}:** {escaped(each.text)}" for each in notices]
    boards = [block for board in summary.boards for block in _board(board)]
    answer = [
        f"# {escaped(summary.campaign)}",
        f"**{summary.status}**" if summary.status else "",
        f"**{escaped(_answer(summary))}**",
        bullets(caveats),
        *(_gate(summary.gate) if summary.gate else []),
        section(
            "Requirements", table(("Outcome", "Profile", "Agent", "Evidence", "Run again"), requirements)
        ),
        *(boards if summary.boards_lead and not summary.gate else []),
        section("Envelopes", table(("Profile", "Agent", "Envelope"), envelopes)),
        section("Faults that fail together", _failures(summary.interactions)),
    ]
    legend = "Recovery, and duration against the controls, are at the hardest level that held."
    details = [
        folded("What went wrong", _failures(summary.failures)),
        folded("Those faults as a profile", _fenced(summary.interactions_yaml)),
        folded("Fixes tested by pairs of trials", *map(_fix, summary.fixes)),
        folded(
            "Counts",
            table(("Profile", "Agent", "Successes by level", "Recovery", "Duration"), counts),
            legend if counts else "",
            "" if summary.boards_lead else section("With no faults", bullets(map(escaped, summary.controls))),
        ),
        "" if summary.boards_lead and not summary.gate else folded("Scorecards and mutants", *boards),
        folded("Candidate reflexes (unverified)", table(("Id", "Agent", "Profile", "Reflex"), reflexes)),
    ]
    footer = [
        bullets(map(escaped, summary.notes)),
        *(escaped(line) for line in (summary.facts, summary.total, summary.pins) if line),
    ]
    return "\n\n".join(filter(None, [*_within_bounds([*answer, *details]), *footer])) + "\n"


def _answer(summary: Summary) -> str:
    unsound = ["No sound answer."] * any(caveat.unsound for caveat in summary.caveats)
    if summary.gate:
        return " ".join([*unsound * (summary.gate.outcome != "regressed"), summary.gate.headline])
    scores = [] if summary.rows else [score for board in summary.boards for score in board.scores]
    said = [
        *_tally("Requirements", [each.outcome for each in summary.requirements]),
        *_tally("Envelopes", [row.outcome for row in summary.rows]),
        *_tally("Scorecards", [score.outcome for score in scores]),
    ]
    return " ".join([*unsound, *said]) or "No envelope or scorecard was measured."


def _tally(what: str, outcomes: Sequence[str]) -> list[str]:
    counts = Counter(sorted(outcomes, key=_gravity))
    parts = [f"{count} {_WORDS.get(outcome, outcome)}" for outcome, count in counts.items()]
    return [f"{what}: {', '.join(parts)}."] if parts else []


def _worst_first(items: Sequence[T], rank: Callable[[T], int]) -> Sequence[T]:
    """Only if there are too many to show: what is left out must be the good news."""
    return sorted(items, key=rank) if len(items) > MAX_ROWS else items


def _gravity(outcome: str) -> int:
    return 0 if outcome in ("missed", "broke", "fail") else 2 if outcome in ("met", "held", "pass") else 1


def _within_bounds(blocks: Iterable[str]) -> list[str]:
    kept, room, is_cut = [], _MAX_BYTES, False
    for block in blocks:
        if (size := len(block.encode(errors="replace")) + 2) <= room:
            kept.append(block)
            room -= size
        else:
            is_cut = True
    return [*kept, *["Some sections are too long for this page: see report.html."] * is_cut]


def _gate(gate: GateView) -> list[str]:
    rows = [
        (
            f"**{row.outcome}**",
            escaped(row.condition),
            escaped(row.what),
            f"`{replay_command(row.trial)}`" if row.trial else "",
        )
        for row in gate.rows
    ]
    return [
        table(("Outcome", "Condition", "Successes", "Run again"), rows),
        section("Changed since the baseline", bullets(map(escaped, gate.changes))) or "No pin has changed.",
    ]


def _failures(failures: Sequence[Failure]) -> str:
    rows = [
        (
            *map(escaped, (f.profile, f.agent, f.what)),
            f"`{show_command(f.trial)}`",
            f"`{replay_command(f.trial)}`",
        )
        for f in failures
    ]
    return table(("Profile", "Agent", "What happened", "Timeline", "Run again"), rows)


def _fix(fix: Fix) -> str:
    lines = [f"{label.capitalize()}: {escaped(text)}" for label, text in [*fix.effect, ("why", fix.reason)]]
    lines += [f"`{fix.command}`"] * bool(fix.command)
    return f"**{fix.status.capitalize()}:** {escaped(fix.what)}\n\n{bullets(lines)}"


def _fenced(yaml: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", yaml))])
    return f"Ready to go in the campaign:\n\n{fence}yaml\n{yaml}{fence}" if yaml else ""


def _board(board: Board) -> list[str]:
    scores = _worst_first(board.scores, lambda score: _gravity(score.outcome))
    why = [
        f"**{escaped(score.who)}:** {escaped(score.why)} `{show_command(score.example)}`, "
        f"`{replay_command(score.example)}`"
        for score in scores
        if score.why and score.example
    ]
    blocks = [
        bullets(f"**{name}:** {escaped(text)}" for name, text in board.terms),
        table(board.results_header, [map(escaped, (each.who, *each.results)) for each in scores]),
        bullets(why),
        table(board.effort_header, [map(escaped, (each.who, *each.effort)) for each in scores]),
        bullets(map(escaped, board.comparisons)),
    ]
    title = f"Scorecard: {escaped(board.task)}" if board.task else "Scorecard"
    return [section(title, "\n\n".join(filter(None, blocks)))]
