"""What has changed since the baseline or the last run, and what got worse or better since that run."""

from collections.abc import Collection, Iterator, Sequence

from hardknock_chaos.analysis.changes import changes_between
from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.common.units import counted
from hardknock_chaos.reports.model.blocks import (
    Block,
    LabelledLine,
    Lines,
    Paragraph,
    Section,
    Statement,
    Statements,
)
from hardknock_chaos.reports.model.prose import verbatim
from hardknock_chaos.reports.wording import changes as wording
from hardknock_chaos.reports.wording.trials import who
from hardknock_chaos.results import RunResult
from hardknock_chaos.results.changes import ChangedInput, Changes, ScenarioChange, Since

_FIRST_CHANGES = 5
_FIRST_COMMITS = 3
_FIRST_MOVES = 3
_MOST_CHANGES = 200
_LABELS = {"checks": "Task"}
NO_CHANGE = "No change was found in the campaign, its files or the names of its models"


def moves(result: RunResult, explained: Collection[str]) -> Iterator[Section]:
    """`explained` are the trials of the problems that follow."""
    for direction, own in grouped(
        result.since.moves if result.since else [], lambda it: it.direction
    ).items():
        profiles = grouped(own, lambda it: (it.agent, it.task, it.profile)).values()
        items = [_move(result, each, explained) for each in profiles]
        title = f"What got {direction} since the last run"
        blocks: list[Block] = [Statements("Scenario", items[:_FIRST_MOVES])]
        if rest := items[_FIRST_MOVES:]:
            blocks.append(Paragraph(f"And {counted(len(rest), 'more scenario')}, further down."))
        yield Section(direction, title, "answer", blocks)
        more = [Statements("Scenario", rest)] if rest else []
        yield Section(direction, f"More that got {direction}", "evidence", more)


def leading(result: RunResult) -> list[Block]:
    """The changes that are likeliest to matter, for the first screen."""
    if not (since := _since(result)):
        return []
    found, start = since.changes, _start(since)
    notes = [Paragraph(verbatim(f"Not compared with the last run, as {why}.")) for why in since.not_compared]
    if not found.items:
        return (
            [Paragraph(f"{NO_CHANGE} since {start}."), *_first(found), *notes]
            if _matters(result)
            else [*notes]
        )
    if not _matters(result) and all(each.part == "machine" for each in found.items):
        return [*notes]
    return [Paragraph(f"Changed since {start}:"), *_first(found), *notes]


def section(result: RunResult) -> Section:
    """All the changes, unless the first screen has them."""
    since = _since(result)
    blocks = in_full(since.changes) if since and in_full(since.changes) != _first(since.changes) else []
    return Section("changes", f"All changes since {_start(since)}" if since else "", "appendix", blocks)


def in_full(found: Changes) -> list[Block]:
    return _blocks(found, found.items[:_MOST_CHANGES], None)


def _since(result: RunResult) -> Since | None:
    if result.gate and not result.since:  # An older run has only the pins that its gate compared.
        return Since(changes=changes_between(result.gate.changed_pins))
    return result.since


def _start(since: Since) -> str:
    return f"the last run ({since.run})" if since.run else "the baseline"


def _matters(result: RunResult) -> bool:
    """Whether it is news that nothing changed."""
    return bool(result.gate or (result.since and result.since.moves))


def _first(found: Changes) -> list[Block]:
    """Each part that changed is named before any part gets a second line. The machine is named only alone."""
    items = [each for each in found.items if each.part != "machine"] or found.items
    parts = grouped(range(len(items)), lambda at: items[at].part).values()
    firsts = sorted((turn, at) for own in parts for turn, at in enumerate(own))[:_FIRST_CHANGES]
    return _blocks(found, [items[at] for at in sorted(at for _, at in firsts)], _FIRST_COMMITS)


def _blocks(found: Changes, items: Sequence[ChangedInput], most_commits: int | None) -> list[Block]:
    lines = [
        LabelledLine(_LABELS.get(each.part, each.part.capitalize()), verbatim(wording.change_text(each)))
        for each in items
    ]
    if more := len(found.items) - len(items):
        where = ", which the full report lists" if most_commits else ""
        lines.append(LabelledLine("More", f"{counted(more, 'other change')}{where}"))
    said = []
    if commits := found.commits:
        said = [verbatim(wording.commit_text(each)) for each in commits.listed[:most_commits]]
        if more := commits.count - len(said):
            said.append(f"and {counted(more, 'other commit')}")
        if (said or found.items) and (note := wording.history_text(commits)):
            said.append(note)
    if found.uncommitted:
        said.append(verbatim(wording.uncommitted_text(found.uncommitted)))
    lines += [LabelledLine("Commits", each) for each in said]
    return [*([Lines(lines)] if lines else []), *map(Paragraph, wording.limits_of(found))]


def _move(result: RunResult, of_a_profile: Sequence[ScenarioChange], explained: Collection[str]) -> Statement:
    move = of_a_profile[0]
    levels, *others = (wording.levels_text(it.profile, it.levels, result.envelopes) for it in of_a_profile)
    subject = f"{move.profile} ({levels})" if levels else move.profile or "no faults"
    return Statement(
        move.direction,
        subject,
        who(result, move),
        wording.move_text(move, others),
        move.example,
        is_explained=move.example in explained,
    )
