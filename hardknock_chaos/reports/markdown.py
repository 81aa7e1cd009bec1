"""A run's summary as Markdown, for a pull request or a CI page."""

import re
from collections.abc import Iterable, Sequence

from hardknock_chaos.reports.gate import GateView
from hardknock_chaos.reports.scorecard import Board
from hardknock_chaos.reports.summary import replay_command, show_command
from hardknock_chaos.reports.text import one_line
from hardknock_chaos.reports.view import Failure, Fix, Summary

# Inline markup, an underscore that is not inside a word, what makes a bare link, and a list's marker.
_MARKUP = re.compile(
    r"[\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+]|(?<=\d)[.)](?= )", re.IGNORECASE
)


def escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text).strip())


def to_markdown(summary: Summary) -> str:
    envelopes = [
        map(escaped, (row.profile, row.agent, words))
        for row in summary.rows
        for words in filter(None, (row.frontier, row.headline))
    ]
    requirements = [
        (
            f"**{r.outcome}**",
            *map(escaped, (r.profile, r.agent, r.what)),
            f"`{replay_command(r.trial)}`" if r.trial else "",
        )
        for r in summary.requirements
    ]
    counts = [map(escaped, (r.profile, r.agent, r.counts, r.recovery, r.slowdown)) for r in summary.rows]
    reflexes = [
        map(escaped, (reflex.id, reflex.scope, reflex.profile, reflex.what)) for reflex in summary.reflexes
    ]
    caveats = [f"**{caveat.label}:** {escaped(caveat.text)}" for caveat in summary.caveats]
    boards = [block for board in summary.boards for block in _board(board)]
    blocks = [
        f"# {escaped(summary.campaign)}",
        f"**{summary.status}**" if summary.status else "",
        *(_gate(summary.gate) if summary.gate else []),
        _section(
            "Requirements", _table(("Outcome", "Profile", "Agent", "Evidence", "Run again"), requirements)
        ),
        *(boards if summary.boards_lead else []),
        "## Envelopes" if (summary.boards_lead or requirements) and envelopes else "",
        _table(("Profile", "Agent", "Envelope"), envelopes),
        escaped(summary.facts),
        _section(
            "Counts", _table(("Profile", "Agent", "Successes by level", "Recovery", "Duration"), counts)
        ),
        "Recovery, and duration against the controls, are at the hardest level that held." if counts else "",
        "" if summary.boards_lead else _section("With no faults", _bullets(map(escaped, summary.controls))),
        _section("What went wrong", _failures(summary.failures)),
        _section("Faults that fail together", _failures(summary.interactions)),
        _fenced(summary.interactions_yaml),
        *([] if summary.boards_lead else boards),
        _section("Fixes tested by pairs of trials", "\n\n".join(map(_fix, summary.fixes))),
        _section("Candidate reflexes (unverified)", _table(("Id", "Agent", "Profile", "Reflex"), reflexes)),
        _section("Caveats", _bullets([*caveats, *map(escaped, summary.notes)])),
        *(escaped(line) for line in (summary.total, summary.pins) if line),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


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
        f"**{escaped(gate.headline)}**",
        _table(("Outcome", "Condition", "Successes", "Run again"), rows),
        _section("Changed since the baseline", _bullets(map(escaped, gate.changes))),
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
    return _table(("Profile", "Agent", "What happened", "Timeline", "Run again"), rows)


def _fix(fix: Fix) -> str:
    lines = [f"{label.capitalize()}: {escaped(text)}" for label, text in [*fix.effect, ("why", fix.reason)]]
    lines += [f"`{fix.command}`"] * bool(fix.command)
    return f"**{fix.status.capitalize()}:** {escaped(fix.what)}\n\n{_bullets(lines)}"


def _fenced(yaml: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", yaml))])
    return f"Ready to go in the campaign:\n\n{fence}yaml\n{yaml}{fence}" if yaml else ""


def _board(board: Board) -> list[str]:
    why = [
        f"**{escaped(score.who)}:** {escaped(score.why)} `{show_command(score.example)}`, "
        f"`{replay_command(score.example)}`"
        for score in board.scores
        if score.why and score.example
    ]
    blocks = [
        _bullets(f"**{name}:** {escaped(text)}" for name, text in board.terms),
        _table(board.results_header, [map(escaped, (each.who, *each.results)) for each in board.scores]),
        _bullets(why),
        _table(board.effort_header, [map(escaped, (each.who, *each.effort)) for each in board.scores]),
        _bullets(map(escaped, board.verdicts)),
    ]
    title = f"Scorecard: {escaped(board.task)}" if board.task else "Scorecard"
    return [_section(title, "\n\n".join(filter(None, blocks)))]


def _section(title: str, body: str) -> str:
    return f"## {title}\n\n{body}" if body else ""


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _table(header: Sequence[str], rows: Sequence[Iterable[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows] if rows else []
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
