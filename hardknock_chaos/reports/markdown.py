"""A run's summary as Markdown, for a pull request or a CI page."""

import re
from collections.abc import Iterable, Sequence

from hardknock_chaos.reports.scorecard import Board
from hardknock_chaos.reports.summary import Summary, show_command
from hardknock_chaos.reports.text import one_line

# Inline markup, an underscore that is not inside a word, what makes a bare link, and a list's marker.
_MARKUP = re.compile(
    r"[\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+]|(?<=\d)[.)](?= )", re.IGNORECASE
)


def escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text).strip())


def to_markdown(summary: Summary) -> str:
    envelopes = [map(escaped, (row.profile, row.agent, row.headline)) for row in summary.rows]
    counts = [map(escaped, (r.profile, r.agent, r.counts, r.recovery, r.slowdown)) for r in summary.rows]
    failures = [(*map(escaped, (f.profile, f.agent, f.what)), f"`{f.command}`") for f in summary.failures]
    reflexes = [
        map(escaped, (reflex.id, reflex.scope, reflex.profile, reflex.what)) for reflex in summary.reflexes
    ]
    caveats = [f"**{caveat.label}:** {escaped(caveat.text)}" for caveat in summary.caveats]
    boards = [block for board in summary.boards for block in _board(board)]
    blocks = [
        f"# {escaped(summary.campaign)}",
        f"**{summary.status}**" if summary.status else "",
        *(boards if summary.boards_lead else []),
        "## Envelopes" if summary.boards_lead and envelopes else "",
        _table(("Profile", "Agent", "Envelope"), envelopes),
        escaped(summary.facts),
        _section(
            "Counts", _table(("Profile", "Agent", "Successes by level", "Recovery", "Duration"), counts)
        ),
        "Recovery, and duration against the controls, are at the hardest level that held." if counts else "",
        "" if summary.boards_lead else _section("With no faults", _bullets(map(escaped, summary.controls))),
        _section("What went wrong", _table(("Profile", "Agent", "What happened", "Timeline"), failures)),
        *([] if summary.boards_lead else boards),
        _section("Candidate reflexes (unverified)", _table(("Id", "Agent", "Profile", "Reflex"), reflexes)),
        _section("Caveats", _bullets([*caveats, *map(escaped, summary.notes)])),
        *(escaped(line) for line in (summary.total, summary.pins) if line),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _board(board: Board) -> list[str]:
    why = [
        f"**{escaped(score.who)}:** {escaped(score.why)} `{show_command(score.example)}`"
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
